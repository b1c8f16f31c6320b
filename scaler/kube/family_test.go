package kube

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/wake"
)

// checkedView fails the kinds in errs, and fails the test for a read that the ScaleProxy controller must not make.
type checkedView struct {
	View
	t    *testing.T
	errs map[string]error
}

func (v checkedView) kind(ctx context.Context, asker backend.Asker, name kinds.Name, optional bool) (Kind, error) {
	if !optional {
		v.t.Errorf("a missing %s would speed up discovery", name)
	}
	if name.Exact == RolloutKind && asker.Waiter != nil {
		v.t.Error("without Rollouts, every discovery would wake the reader")
	}
	return v.View.kind(ctx, asker, name, optional)
}

func (v checkedView) open(ctx context.Context, asker backend.Asker, request tableRequest) (opened, error) {
	if slices.Contains([]string{"Pod", "ReplicaSet", "CustomResourceDefinition", "ConfigMap"}, request.kind.Kind) {
		v.t.Errorf("%s was opened", request.kind.Kind)
	}
	if err := v.errs[request.kind.Kind]; err != nil {
		return opened{}, err
	}
	return v.View.open(ctx, asker, request)
}

func TestFamilyWithoutPods(t *testing.T) {
	snapshot, err := snapshotOf(
		"{apiVersion: a.io/v1, kind: Database, metadata: {name: db, uid: db}}",
		"{apiVersion: a.io/v1, kind: Shard, metadata: {name: s, uid: s, ownerReferences: [{apiVersion: a.io/v1, kind: Database, name: db, uid: db}]}}",
		"{apiVersion: b.io/v1, kind: Other, metadata: {name: o, uid: o}}",
		fixture.Deployment{Name: "web", Metadata: "ownerReferences: [{apiVersion: a.io/v1, kind: Shard, name: s, uid: s}]"}.String(),
		fixture.Deployment{Name: "other", Metadata: "ownerReferences: [{apiVersion: b.io/v1, kind: Other, name: o, uid: o}, " +
			"{apiVersion: v1, kind: ConfigMap, name: c, uid: c}, {apiVersion: apps/v1, kind: ReplicaSet, name: r, uid: r}]"}.String())
	if err != nil {
		t.Fatal(err)
	}
	root, err := snapshot.Object(t.Context(), "default", Reference{Kind: kinds.VersionedReference{APIVersion: "a.io/v1", Kind: "Database"}.GroupKind(), Name: "db"})
	if err != nil {
		t.Fatal(err)
	}
	forbidden := ProxyControllerAccount.Forbidden("a.io", "shards", "list")
	alsoForbidden := ProxyControllerAccount.Forbidden("apps", "daemonsets", "list")
	loading, down := fault.Down("%w", ErrLoading), fault.Down("down")

	for name, test := range map[string]struct {
		errs  map[string]error
		child *Ref
		// want is the error, or nil for Deployment/web.
		want error
	}{
		"through a kind in between":        {},
		"by child":                         {child: &Ref{Kind: "Deploy", Name: "web"}},
		"by a child in between":            {child: &Ref{Kind: "shards.a.io", Name: "s"}},
		"another workload kind forbidden":  {errs: map[string]error{"DaemonSet": alsoForbidden}},
		"another operator's kind is down":  {errs: map[string]error{"Other": down}},
		"a kind is still loading":          {errs: map[string]error{"Other": loading}, want: ErrLoading},
		"a workload kind is down":          {errs: map[string]error{"DaemonSet": down}, want: down},
		"the second of two missing rights": {errs: map[string]error{"DaemonSet": alsoForbidden, "Shard": forbidden}, want: forbidden},
		"an outage after a missing right":  {errs: map[string]error{"DaemonSet": alsoForbidden, "Shard": down}, want: down},
	} {
		t.Run(name, func(t *testing.T) {
			r := Reader{View: checkedView{snapshot.View, t, test.errs}, Asker: backend.Asker{Waiter: wake.NewWaiter()}}
			var workload *Object
			family, err := r.FamilyWithoutPods(t.Context(), root)
			if err == nil {
				workload, err = r.Workload(t.Context(), family, test.child, "pick one")
			}
			if !errors.Is(err, test.want) || fault.ClassOf(err) != fault.ClassOf(test.want) {
				t.Fatalf("got the error %v, want %v", err, test.want)
			}
			if err == nil && (workload == nil || workload.Name != "web") {
				t.Errorf("got %v, want Deployment/web", workload)
			}
		})
	}
}
