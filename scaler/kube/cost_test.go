package kube_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/farscale/farscale/internal/costtest"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/kube/internal/wire"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func TestTheKindsOfOwnersAreBounded(t *testing.T) {
	for count, want := range map[int]fault.Class{60: "", 61: fault.ResourceExhausted, 6000: fault.ResourceExhausted} {
		owners := make([]string, count)
		for i := range owners {
			owners[i] = fmt.Sprintf("{apiVersion: made.up/v1, kind: K%d, name: o, uid: u%[1]d}", i)
		}
		r := kube.Reader{View: kube.Receiving{View: sourcetest.View(t), Objects: []*unstructured.Unstructured{parse[*unstructured.Unstructured](t,
			"{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: noisy, ownerReferences: ["+strings.Join(owners, ",")+"]}}")}}}
		if _, err := r.Family(t.Context(), &kube.Object{Meta: kube.Meta{Namespace: "shop"}}); err != nil {
			t.Errorf("%d kinds in another namespace give %v", count, err)
		}
		if _, err := r.Family(t.Context(), &kube.Object{Meta: kube.Meta{Namespace: "noisy"}}); fault.ClassOf(err) != want {
			t.Errorf("%d kinds give %v, want %q", count, err, want)
		}
		if r.OwnerKinds = 65; count == 61 {
			if _, err := r.Family(t.Context(), &kube.Object{Meta: kube.Meta{Namespace: "noisy"}}); err != nil {
				t.Errorf("with the limit raised: %v", err)
			}
		}
	}
}

// slowSelector takes a tenth of a second to match anything.
type slowSelector struct{ labels.Selector }

func (slowSelector) Matches(labels.Labels) bool {
	time.Sleep(100 * time.Millisecond)
	return true
}

// running passes a snapshot off as a cluster.
type running struct{ kube.View }

func (running) Recorded() bool { return false }

func TestAReadingStopsAtItsDeadline(t *testing.T) {
	manifests := make([]string, 100)
	for i := range manifests {
		manifests[i] = fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p%d, namespace: shop, labels: {pod: p%[1]d}}}", i)
	}
	for name, count := range map[string]func(kube.Table[*kube.Pod]) int{
		"a selection": func(pods kube.Table[*kube.Pod]) int {
			return len(pods.Select("shop", slowSelector{labels.Everything()}))
		},
		"a memo": func(pods kube.Table[*kube.Pod]) int {
			return kube.Memo(pods, "count", func() (count int) {
				for ; count < len(pods.All()); count++ {
					time.Sleep(100 * time.Millisecond)
				}
				return count
			})
		},
	} {
		snapshot := sourcetest.View(t, manifests...)
		view := running{sourcetest.View(t, manifests...)}
		synctest.Test(t, func(t *testing.T) {
			read := func(view kube.View, timeout time.Duration) (int, error) {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				scope := kube.NewScope(view, "shop", kube.Grant{Everything: true})
				pods, err := kube.Reader{View: scope}.Pods(ctx)
				if err != nil {
					t.Fatal(err)
				}
				return count(pods), scope.Err()
			}
			started := time.Now()
			if _, err := read(view, 2*time.Second); fault.ClassOf(err) != fault.Unavailable || time.Since(started) > 2200*time.Millisecond {
				t.Errorf("%s took %v, and gives %v", name, time.Since(started), err)
			}
			if got, err := read(view, time.Minute); got != len(manifests) || err != nil {
				t.Errorf("with time enough, %s gives %d and %v", name, got, err)
			}
			if got, err := read(snapshot, 2*time.Second); got != len(manifests) || err != nil {
				t.Errorf("on a snapshot, %s gives %d and %v", name, got, err)
			}
		})
	}
}

func TestAWatchByNameNeedsItsGrant(t *testing.T) {
	trace := kube.NewTrace(sourcetest.View(t))
	r := kube.Reader{View: kube.NewScope(trace, "shop", kube.Grant{})}
	_, err := r.Object(t.Context(), "bank", kube.Reference{Kind: kube.ConfigMaps.GroupKind, Name: "rule"})
	if opened := trace.Touched().Kinds; fault.ClassOf(err) != fault.PermissionDenied || len(opened) > 0 {
		t.Errorf("got %v, and opened %v", err, opened)
	}
}

// FuzzWatchedObjects gives one answer, as a list and as an event, to the store of every kind.
func FuzzWatchedObjects(f *testing.F) {
	const harmless, hanging = "123456789012", "1e-999999999"
	amounts := corev1.ResourceList{"cpu": resource.MustParse(harmless)}
	var packed bytes.Buffer
	if err := protobuf.NewSerializer(nil, nil).Encode(&corev1.PodList{TypeMeta: metav1.TypeMeta{Kind: "PodList"}, Items: []corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "a", OwnerReferences: []metav1.OwnerReference{{Kind: "K", UID: "u"}}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts}}}},
	}}}, &packed); err != nil {
		f.Fatal(err)
	}
	const object = `{"metadata":{"namespace":"shop","name":"a","labels":{"a":"b"}},"data":{"linear":"{\"nodesPerReplica\":1}"},"status":{"allocatable":{"cpu":"123456789012"}},
		"spec":{"containers":[{"resources":{"requests":{"cpu":"123456789012"}}}],"selector":{"matchLabels":{"a":"b"}},"template":{"spec":{"tolerations":[{}]}},
		"behavior":{"scaleUp":{"tolerance":"123456789012"}},"triggers":[{"type":"external","metadata":{"source":"cluster"}}],"rules":[{"host":"a"}],
		"advanced":{"horizontalPodAutoscalerConfig":{"behavior":{"scaleUp":{"tolerance":"123456789012"}}}}}}`
	for _, seed := range []string{packed.String(), object, `{"kind":"List","items":[` + object + "]}"} {
		f.Add([]byte(seed))
		f.Add([]byte(strings.ReplaceAll(seed, harmless, hanging)))
	}

	shapes, decoders := kube.Declared(), map[schema.GroupKind]*wire.Objects{}
	for kind, shape := range shapes {
		var example wire.Message
		for _, builtin := range kinds.Builtin.Lookup(kinds.Name{Exact: kind}) {
			if typed, _ := scheme.Scheme.New(kind.WithVersion(builtin.Version)); shape.Typed() {
				example, _ = typed.(wire.Message)
			}
		}
		decoders[kind] = wire.NewObjects(kind.WithVersion("v1"), example)
	}
	f.Fuzz(func(t *testing.T, answer []byte) {
		costtest.Within(t, len(shapes)*(1<<20+2000*len(answer)), func() {
			for kind, shape := range shapes {
				s := shape.NewStore(kinds.Kind{GroupKind: kind})
				s.SetShare(1 << 10)
				_, _ = decoders[kind].List(bytes.NewReader(answer), func(object metav1.Object, _ int) { s.Put(object) })
				decoded, _, err := decoders[kind].Decode(answer, nil, nil)
				if object, ok := decoded.(metav1.Object); ok && err == nil {
					s.Put(object)
				}
				if err := s.Unreadable(); fault.ReasonOf(err) == fault.Panic {
					t.Errorf("%s: %v", kind, err)
				}
			}
		})
	})
}
