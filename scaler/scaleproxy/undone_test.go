package scaleproxy

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

func TestOnlyRepeatedUndoingIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, proxy := &undone{byProxy: map[types.NamespacedName]writes{}}, &v1alpha1.ScaleProxy{}
		proxy.UID = "first"
		fight := func(rounds int, lasts time.Duration) {
			for range rounds {
				u.wrote(proxy)
				time.Sleep(lasts)
				u.sawEdit(proxy)
			}
		}
		want := func(when string, reported bool) {
			t.Helper()
			if u.report(proxy); meta.IsStatusConditionTrue(proxy.Status.Conditions, v1alpha1.ConditionWritesUndone) != reported {
				t.Fatalf("%s: the conditions are %v", when, proxy.Status.Conditions)
			}
		}
		for range 5 {
			u.sawEdit(proxy)
		}
		want("edits with no write", false)
		fight(5, undoneWindow+time.Second)
		want("writes that last", false)
		fight(2, 3*time.Minute)
		want("twice", false)
		fight(1, 3*time.Minute)
		want("three times", true)
		time.Sleep(undoneWindow + time.Second)
		want("once it has stopped", false)
		fight(3, 0)
		proxy.UID = "second"
		want("a new proxy of the same name", false)
	})
}
