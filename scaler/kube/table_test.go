package kube

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/store"
	"github.com/farscale/farscale/scaler/wake"
)

func pod(name, owner string) *corev1.Pod {
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("100m")}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: types.UID(fmt.Sprintf("%36s", name)),
			Labels:          map[string]string{"app": owner, "pod-template-hash": "5d59d67564", "app.kubernetes.io/part-of": "shop"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: owner, UID: types.UID(fmt.Sprintf("%36s", owner))}},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: requests}, {Name: "sidecar", Resources: requests}}},
	}
}

func ownerMeta(name string) *Meta {
	return &Meta{Namespace: "shop", UID: types.UID(fmt.Sprintf("%36s", name))}
}

func newPodStore() *store.Store[*Pod] { return store.New(kinds.Pods, &podShape.records) }

func TestIndexesAgreeWithAPlainMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s, owners := newPodStore(), map[string]string{}
	for range 5000 {
		name, owner := fmt.Sprint("pod", random.IntN(30)), fmt.Sprint("rs", random.IntN(4))
		if random.IntN(3) == 0 {
			s.Remove(pod(name, owner))
			delete(owners, name)
		} else {
			s.Put(pod(name, owner))
			owners[name] = owner
		}

		want := slices.DeleteFunc(slices.Sorted(maps.Keys(owners)), func(name string) bool { return owners[name] != owner })
		table := Table[*Pod]{store: s}
		for index, pods := range map[string][]*Pod{
			"owner": table.OwnedBy(ownerMeta(owner)), "labels": table.Select("shop", labels.Set{"app": owner}.AsSelector()),
		} {
			var got []string
			for _, p := range pods {
				got = append(got, p.Name)
			}
			if slices.Sort(got); !slices.Equal(got, want) || s.Size() != len(owners) {
				t.Fatalf("by %s: %v of %d, want %v of %d", index, got, s.Size(), want, len(owners))
			}
		}
	}
	for name, owner := range owners {
		s.Remove(pod(name, owner))
	}
	if s.Size() != 0 {
		t.Errorf("an empty store has %d pods", s.Size())
	}
}

func TestStreamsWakeOnlyForWhatTheyRead(t *testing.T) {
	s := newPodStore()
	s.Put(pod("a", "mine"))
	heartbeat := pod("a", "mine")
	heartbeat.ResourceVersion, heartbeat.Status.Message = "2", "nothing that we keep"

	for _, c := range []struct {
		name   string
		change func()
		wakes  bool
	}{
		{"another's pod", func() { s.Put(pod("b", "other")) }, false},
		{"a heartbeat", func() { s.Put(heartbeat) }, false},
		{"a new pod", func() { s.Put(pod("c", "mine")) }, true},
		{"a pod adopted away", func() { s.Put(pod("c", "other")) }, true},
		{"a deletion", func() { s.Remove(pod("a", "mine")) }, true},
	} {
		stream := wake.NewWaiter()
		Table[*Pod]{store: s, waiter: stream}.OwnedBy(ownerMeta("mine"))
		if c.change(); (len(stream.Woken()) == 1) != c.wakes {
			t.Errorf("%s: want woken = %v", c.name, c.wakes)
		}
	}
}

func TestMemoIsComputedOncePerChange(t *testing.T) {
	s, computed := newPodStore(), 0
	table := Table[*Pod]{store: s}
	for want := 1; want <= 3; want++ {
		for range 10 {
			s.Put(pod(fmt.Sprint(want), "rs"))
			if got := Memo(table, "count", func() int { computed++; return len(table.All()) }); got != want || computed != want {
				t.Fatalf("counted %d pods in %d passes, want %d in %[3]d", got, computed, want)
			}
		}
	}
}

func TestSiblingsShareOnlyWhatIsEqual(t *testing.T) {
	first, same, resized := podOf(pod("a", "rs")), podOf(pod("b", "rs")), podOf(pod("c", "rs"))
	resized.Containers[0].CPU++
	want := resized.Containers[0]
	share(same, first)
	share(resized, first)
	if &same.Containers[0] != &first.Containers[0] || resized.Containers[0] != want {
		t.Errorf("beside %v, the pods have %v and %v", first.Containers, same.Containers, resized.Containers)
	}
}

func BenchmarkHeapPerPod(b *testing.B) {
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	const pods = 30_000
	for b.Loop() {
		before, s := heap(), newPodStore()
		for i := range pods {
			s.Put(pod(fmt.Sprintf("web-%d-5d59d67564-%05d", i/10, i), fmt.Sprintf("web-%d-5d59d67564", i/10)))
		}
		b.ReportMetric(float64(heap()-before)/float64(s.Size()), "heap-B/pod")
		runtime.KeepAlive(s)
	}
}
