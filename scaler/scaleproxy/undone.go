package scaleproxy

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

const (
	// undoneWindow outlasts the usual resync of an operator or a GitOps tool.
	undoneWindow = 10 * time.Minute
	// undoneOften is how many writes in a row must be undone, so that one edit by hand is not reported.
	undoneOften = 3
)

// undone counts, for each proxy, the writes in a row that somebody else soon changed.
// It is kept in memory only: after a restart, the fight has to show itself again.
type undone struct {
	mu      sync.Mutex
	byProxy map[types.NamespacedName]writes
}

type writes struct {
	proxy types.UID
	// standing is the time of the last write, until that is undone.
	standing   time.Time
	undone     int
	lastUndone time.Time
}

// update starts the count anew for a recreated proxy, and once the last undoing is long past.
func (u *undone) update(proxy *v1alpha1.ScaleProxy, change func(*writes)) writes {
	u.mu.Lock()
	defer u.mu.Unlock()
	key := client.ObjectKeyFromObject(proxy)
	w := u.byProxy[key]
	if w.proxy != proxy.UID {
		w = writes{proxy: proxy.UID}
	}
	if time.Since(w.lastUndone) > undoneWindow {
		w.undone = 0
	}
	change(&w)
	u.byProxy[key] = w
	return w
}

func (u *undone) wrote(proxy *v1alpha1.ScaleProxy) {
	u.update(proxy, func(w *writes) { w.standing = time.Now() })
}

func (u *undone) sawEdit(proxy *v1alpha1.ScaleProxy) {
	u.update(proxy, func(w *writes) {
		if time.Since(w.standing) <= undoneWindow {
			w.undone, w.lastUndone = w.undone+1, time.Now()
		}
		w.standing = time.Time{}
	})
}

func (u *undone) forget(proxy types.NamespacedName) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.byProxy, proxy)
}

// report sets or removes the condition. Its message has no count, so that the status settles.
func (u *undone) report(proxy *v1alpha1.ScaleProxy) {
	if u.update(proxy, func(*writes) {}).undone < undoneOften {
		meta.RemoveStatusCondition(&proxy.Status.Conditions, v1alpha1.ConditionWritesUndone)
		return
	}
	meta.SetStatusCondition(&proxy.Status.Conditions, condition(proxy, v1alpha1.ConditionWritesUndone, nil, v1alpha1.ReasonOtherWriter, fmt.Sprintf(
		"something else keeps changing the count of %s after the proxy has written it: take the count out of its manifest, stop its other autoscaler, or scale its owner",
		proxy.Spec.TargetRef)))
}
