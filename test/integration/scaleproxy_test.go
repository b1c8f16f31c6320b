package integration

import (
	"errors"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
	"github.com/farscale/farscale/test/cluster"
)

func TestScaleProxyScalesOnlyWhenAsked(t *testing.T) {
	r := newProxyRig(t)
	r.start("")
	for _, k := range []proxiedKind{bareKind(), cacheKind()} {
		run := func(story string, test func(name string)) {
			r.run(k.kind+"/"+story, func() { test(strings.ToLower(k.kind) + "-" + strings.ReplaceAll(story, " ", "-")) })
		}
		run("asked", func(name string) {
			r.pair(k, name, 3)
			for i, count := range []int{5, 0, 1} {
				r.ask(name, count)
				r.settles(name, count, int64(i+1))
			}
			shared.Patch(r, r.ns, "scaleproxy/"+name, "spec: {replicas: 2}")
			r.settles(name, 2, 4)
			shared.WaitEvent(r, r.ns, "scaleproxy/"+name, "from 5 to 0")
		})
		run("created and applied again with a count", func(name string) {
			r.apply(k.target(name, 3), k.proxy(name, name, "replicas: 0"))
			r.settles(name, 3, 0)
			r.apply(k.proxy(name, name, "replicas: 0"))
			r.settles(name, 3, 0)
			shared.Patch(r, r.ns, "scaleproxy/"+name, "spec: {replicas: null}")
			r.settles(name, 3, 0)
			r.ask(name, 4)
			r.settles(name, 4, 1)
		})
		run("deleted", func(name string) {
			r.pair(k, name, 3)
			shared.Delete(r, r.ns, "scaleproxy/"+name)
			r.apply(k.proxy(name, name, ""))
			r.settles(name, 3, 0)
		})
		run("target edited", func(name string) {
			r.pair(k, name, 3)
			r.edit(k, name, 0)
			r.settles(name, 0, 1)
			r.ask(name, 3)
			r.settles(name, 3, 2)
		})
		run("target recreated", func(name string) {
			r.pair(k, name, 3)
			shared.Delete(r, r.ns, k.kind+"/"+name)
			r.refuses(name, v1alpha1.ReasonTargetNotFound, "create it")
			r.ask(name, 9)
			r.apply(k.target(name, 3))
			r.settles(name, 3, 0)
		})
		run("target without a count", func(name string) {
			r.apply(strings.Replace(k.target(name, 0), k.field+": 0", "", 1), k.proxy(name, name, ""))
			r.refuses(name, v1alpha1.ReasonNoReplicaCount, "once")
			path := "/apis/farscale.dev/v1alpha1/namespaces/" + r.ns + "/scaleproxies/" + name + "/scale"
			if scale, err := shared.Client.Discovery().RESTClient().Get().AbsPath(path).DoRaw(r.Context()); err == nil {
				r.Fatalf("a proxy with no count has the scale %s", scale)
			}
			r.ask(name, 0)
			r.edit(k, name, 2)
			r.settles(name, 2, 1)
		})
		run("two proxies", func(name string) {
			r.pair(k, name, 3)
			younger := "a-" + name // First by name, and most likely made in the same second.
			r.apply(k.proxy(younger, name, ""))
			r.refuses(younger, v1alpha1.ReasonDuplicate, name)
			r.ask(younger, 9)
			r.ask(name, 4)
			r.settles(name, 4, 1)
			shared.Delete(r, r.ns, "scaleproxy/"+name)
			r.settles(younger, 4, 1)
			r.ask(younger, 5)
			r.settles(younger, 5, 2)
		})
	}
	r.run("kubectl apply with a count", func() {
		file := filepath.Join(r.TempDir(), "proxy.yaml")
		cluster.Must(r, os.WriteFile(file, []byte("---\n"+bareKind().proxy("applied", "applied", "replicas: 1")), 0o600))
		r.apply(bareKind().target("applied", 3))
		for range 2 {
			shared.Kubectl(r, "apply", "--validate=false", "--openapi-patch=false", "-n", r.ns, "-f", file)
			r.settles("applied", 3, 0)
		}
		shared.WaitEvent(r, r.ns, "scaleproxy/applied", "in a manifest never scales")
	})
	r.run("kind not listed", func() {
		k := proxiedKind{"MyKind", "replicas"}
		r.apply(k.target("unlisted", 3), k.proxy("unlisted", "unlisted", ""))
		r.ask("unlisted", 9)
		r.refuses("unlisted", v1alpha1.ReasonKindNotListed, `add {group: "testcrds.group.test", kind: MyKind} to scaleProxy.kinds`)
		r.targetHas("MyKind/unlisted", 3, 0)
		shared.WaitEvent(r, r.ns, "scaleproxy/unlisted", "KindNotListed")
	})
	r.run("target in another namespace", func() {
		elsewhere := shared.Namespace(r)
		shared.Apply(r, elsewhere, bareKind().target("far", 3))
		r.apply(bareKind().proxy("far", "far", ""))
		r.refuses("far", v1alpha1.ReasonTargetNotFound, "in this namespace")
	})
}

// A count goes from 3 to 5 in three writes: the intent, the target, the record.
func TestScaleProxySurvivesAKillBetweenWrites(t *testing.T) {
	cases := map[string]struct {
		// writes happen before the kill; then come ask and edit, unless they are 0.
		writes, ask, edit, want int
		changes                 int64
	}{
		"before-alone":  {writes: 1, want: 5, changes: 1},
		"before-newer":  {writes: 1, ask: 7, want: 7, changes: 1},
		"before-edited": {writes: 1, edit: 8, want: 8, changes: 1},
		"after-alone":   {writes: 2, want: 5, changes: 1},
		"after-newer":   {writes: 2, ask: 7, want: 7, changes: 2},
		"after-back":    {writes: 2, ask: 3, want: 3, changes: 2},
		"after-edited":  {writes: 2, edit: 8, want: 8, changes: 2},
		"after-undone":  {writes: 2, edit: 3, want: 3, changes: 2},
	}
	r, k := newProxyRig(t), bareKind()
	stop := r.start("")
	r.pair(k, "swapped", 3)
	left, cut := map[string]*atomic.Int64{}, map[string]chan struct{}{}
	for name, test := range cases {
		r.pair(k, name, 3)
		left[name], cut[name] = &atomic.Int64{}, make(chan struct{})
		left[name].Store(int64(test.writes))
	}
	// To each proxy, the controller is dead from the first write that is dropped.
	r.beforeWrite.Store(new(func(request *http.Request) error {
		name := path.Base(strings.TrimSuffix(request.URL.Path, "/scale"))
		if left[name] != nil {
			if n := left[name].Add(-1); n >= 0 {
				return nil
			} else if n == -1 {
				close(cut[name])
			}
		}
		return errors.New("killed")
	}))
	for name := range cases {
		r.ask(name, 5)
		r.await(cut[name])
	}
	stop()
	r.beforeWrite.Store(nil)

	for name, test := range cases {
		r.targetHas("BareKind/"+name, map[int]int{1: 3, 2: 5}[test.writes], int64(test.writes-1))
		if test.ask != 0 {
			r.ask(name, test.ask)
		}
		if test.edit != 0 {
			r.edit(k, name, test.edit)
		}
	}
	// With no controller to see the gap, only the UID tells these two targets apart.
	r.ask("swapped", 5)
	shared.Delete(r, r.ns, "BareKind/swapped")
	r.apply(k.target("swapped", 3))

	r.start("")
	for name, test := range cases {
		r.settles(name, test.want, test.changes)
	}
	r.settles("swapped", 3, 0)
}

func TestScaleProxyWritesOnlyOverWhatItRead(t *testing.T) {
	r := newProxyRig(t)
	r.start("")
	for _, k := range []proxiedKind{bareKind(), cacheKind()} {
		interrupt := func(story string, meanwhile func(name string), want int, changes int64) {
			r.run(k.kind+"/"+story, func() {
				name := strings.ToLower(k.kind) + "-" + story
				r.pair(k, name, 3)
				reached, release := r.holdWrite(1)
				r.ask(name, 5)
				r.await(reached)
				meanwhile(name)
				release()
				r.settles(name, want, changes)
			})
		}
		interrupt("edited", func(name string) { r.edit(k, name, 8) }, 8, 1)
		interrupt("labelled", func(name string) { shared.Patch(r, r.ns, k.kind+"/"+name, "metadata: {labels: {a: b}}") }, 5, 1)
		interrupt("recreated", func(name string) {
			shared.Delete(r, r.ns, k.kind+"/"+name)
			r.apply(k.target(name, 3))
		}, 3, 0)
	}

	r.run("stale cache", func() {
		k := bareKind()
		r.pair(k, "stale", 3)
		reached, release := r.holdWrite(0)
		r.ask("stale", 5)
		r.await(reached)
		// The cache keeps a request for 5 that has been withdrawn.
		r.watchGate.Lock()
		open := sync.OnceFunc(r.watchGate.Unlock)
		defer open()
		r.ask("stale", 3)
		release()
		retried, release := r.holdWrite(2)
		r.await(retried)
		r.targetHas("BareKind/stale", 3, 0)
		release()
		open()
		r.settles("stale", 3, 0)
	})
}
