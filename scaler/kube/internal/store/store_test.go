package store

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/wake"
)

// app is a label set with one label.
type app string

func (a app) Has(key string) bool              { return key == "app" }
func (a app) Get(string) string                { return string(a) }
func (a app) Lookup(key string) (string, bool) { return string(a), a.Has(key) }

type record struct {
	Keys
	text string
}

func newStore() *Store[*record] {
	return New(kinds.Pods, &Shape[*record]{
		KeysOf: func(r *record) Keys { return r.Keys },
		Trim: func(object metav1.Object) (*record, error) {
			r := &record{Keys{Namespace: object.GetNamespace(), Name: object.GetName(), Labels: app(object.GetLabels()["app"])}, object.GetAnnotations()["text"]}
			for _, owner := range object.GetOwnerReferences() {
				r.Owners = append(r.Owners, Owner{schema.GroupKind{Kind: owner.Kind}, owner.UID})
			}
			return r, nil
		},
	})
}

func pod(namespace, name string, owners, bytes int) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name, Labels: map[string]string{"app": name}, Annotations: map[string]string{"text": strings.Repeat("x", bytes)},
	}}
	for i := range owners {
		p.OwnerReferences = append(p.OwnerReferences, metav1.OwnerReference{Kind: fmt.Sprint(name, i), UID: types.UID(fmt.Sprint(name, i))})
	}
	return p
}

func never() bool { return false }

func selecting(s *Store[*record], namespace string, selector labels.Selector) ([]*record, error) {
	return s.Select(nil, Selection{namespace, selector, namespace}, never)
}

func TestAnEmptyStoreKeepsNothing(t *testing.T) {
	s := newStore()
	for _, p := range []*corev1.Pod{pod("shop", "a", 1, 0), pod("shop", "a", 6000, 0)} {
		s.Put(p)
		if s.Remove(p); len(s.namespaces) != 0 || s.count != 0 || s.unreadable != 0 {
			t.Errorf("an empty store keeps %+v", s.contents)
		}
	}
}

func TestTooManyOwnersFailOnlyTheirNamespace(t *testing.T) {
	s, stream := newStore(), wake.NewWaiter()
	s.Put(pod("shop", "web", 1, 0))
	s.Put(pod("noisy", "web", 1, 0))
	_, _ = s.OwnedBy(stream, "noisy", "web0")
	s.Put(pod("noisy", "big", 6000, 0))
	if p := s.in("noisy"); len(p.ownerKinds) != 1 || len(p.byOwner) != 1 || len(stream.Woken()) != 1 {
		t.Errorf("%d kinds and %d owners are indexed, with %d streams woken", len(p.ownerKinds), len(p.byOwner), len(stream.Woken()))
	}

	wantLists := func(namespace string, want fault.Class) {
		t.Helper()
		_, byOwner := s.OwnedBy(nil, namespace, "web0")
		_, byLabels := selecting(s, namespace, labels.Set{"app": "web"}.AsSelector())
		_, ownerKinds := s.OwnerKinds(nil, namespace, 10)
		for _, err := range []error{byOwner, byLabels, ownerKinds} {
			if fault.ClassOf(err) != want {
				t.Errorf("a list in %s gives %v, want %q", namespace, err, want)
			}
		}
	}
	wantLists("noisy", fault.ResourceExhausted) // The pod may belong in any of them.
	wantLists("shop", "")
	s.Put(pod("noisy", "big", 200, 0))
	wantLists("noisy", "")
}

func TestAnEditDoesNotChangeTheKindsOfOwners(t *testing.T) {
	s, stream := newStore(), wake.NewWaiter()
	s.Put(pod("shop", "a", 300, 0))
	if found, _ := s.OwnerKinds(stream, "shop", 10); len(found) != 11 {
		t.Errorf("got %d kinds, want one past the limit", len(found))
	}
	if s.Put(pod("shop", "a", 300, 1)); len(stream.Woken()) > 0 {
		t.Error("an edit woke the stream")
	}
	if s.Put(pod("shop", "a", 299, 1)); len(stream.Woken()) == 0 {
		t.Error("a lost kind did not wake the stream")
	}
}

func TestLargeRecordsHaveAShareForEachNamespace(t *testing.T) {
	const share, large = 1 << 20, 100 << 10
	fill := func(add func(metav1.Object)) error {
		for i := range 100 {
			add(pod("noisy", fmt.Sprint("large", i), 1, large))
			add(pod("noisy", fmt.Sprint("small", i), 1, 100))
		}
		add(pod("shop", "large", 1, large))
		return nil
	}
	watched, listed := newStore(), newStore()
	watched.SetShare(share)
	listed.SetShare(share)
	_, _ = fill(watched.Put), listed.Replace(fill)

	for _, s := range []*Store[*record]{watched, listed} {
		if kept := sizeOf(s.copyEntries(), 1<<30); kept > share+large+share/2 {
			t.Errorf("%d bytes are kept", kept)
		}
		for _, c := range []struct {
			namespace, name string
			want            fault.Class
		}{{"noisy", "large0", ""}, {"noisy", "large99", fault.ResourceExhausted}, {"noisy", "small99", ""}, {"shop", "large", ""}} {
			_, byName := s.Get(nil, c.namespace, c.name)
			_, byOwner := s.OwnedBy(nil, c.namespace, types.UID(c.name+"0"))
			if fault.ClassOf(byName) != c.want || fault.ClassOf(byOwner) != c.want {
				t.Errorf("%s/%s gives %v and %v, want %q", c.namespace, c.name, byName, byOwner, c.want)
			}
		}
		s.Remove(pod("noisy", "large0", 0, 0))
		s.Put(pod("noisy", "large99", 1, large))
		if _, err := s.Get(nil, "noisy", "large99"); err != nil {
			t.Errorf("with room for it: %v", err)
		}
	}
}

// meddling is a selector of everything that runs a function at its first match.
type meddling struct {
	labels.Selector
	once *func()
}

func (m meddling) Matches(labels.Labels) bool {
	if run := *m.once; run != nil {
		*m.once = nil
		run()
	}
	return true
}

func TestMatchingHoldsNoLockAndMissesNoPod(t *testing.T) {
	s := newStore()
	s.Put(pod("shop", "a", 0, 0))
	relabelled := pod("shop", "a", 0, 0)
	relabelled.Labels["app"] = "b"
	if got, err := selecting(s, "shop", meddling{labels.Everything(), new(func() { s.Put(relabelled) })}); len(got) != 1 || err != nil {
		t.Errorf("got %d pods and %v", len(got), err)
	}
}

func TestMemosAreBoundedAndGoAway(t *testing.T) {
	s, derived := newStore(), 0
	s.Put(pod("shop", "a", 0, 0))
	ask := func(payer, text string, bytes int) {
		Memo(s, nil, Key{text, payer}, func() (string, bool) { derived++; return strings.Repeat("x", bytes), true })
	}
	long := strings.Repeat("x", 63<<10)
	for i := range 200 {
		ask("long keys", fmt.Sprint(i, long), 0)
		ask("large values", fmt.Sprint(i), len(long))
		_, _ = selecting(s, "shop", labels.SelectorFromValidatedSet(labels.Set{"app": fmt.Sprint(i, long)}))
	}
	if kept := sizeOf(s.memos, 1<<30) + sizeOf(s.in("shop").selections, 1<<30); kept > memoShare+256<<10 {
		t.Errorf("%d bytes are kept", kept)
	}

	derived = 0
	for range 2 {
		ask("shop", "count", 0)
		s.Sweep()
	}
	if left := len(s.memos.values) + len(s.in("shop").selections.values); derived != 1 || left != 1 {
		t.Errorf("another namespace's memo was derived %d times, and %d memos are left; want only that one", derived, left)
	}
}

func TestAMemoThatIsNotWholeIsDerivedAgain(t *testing.T) {
	s, derived := newStore(), 0
	for _, want := range []int{1, 2, 2} {
		if got := Memo(s, nil, Key{}, func() (int, bool) { derived++; return derived, derived > 1 }); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
