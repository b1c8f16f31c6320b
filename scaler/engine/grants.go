package engine

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
)

const (
	// GrantPrefix begins the annotations with which a Namespace lets others read it.
	GrantPrefix = "readable-by.farscale.dev/"
	// everyReader cannot be a namespace's name, which has no underscore.
	everyReader = "all_namespaces"
)

// namespace is a Namespace's grants: globs, by reader.
type namespace struct {
	kube.Meta
	grants map[string][]string
}

var namespaceShape = kube.Declare(kube.Saved{
	Annotations: regexp.MustCompile("^" + regexp.QuoteMeta(GrantPrefix)), Edit: saveGrants,
}, func(ns *corev1.Namespace) *namespace {
	grants := map[string][]string{}
	for key, globs := range ns.Annotations {
		if reader, isGrant := strings.CutPrefix(key, GrantPrefix); isGrant {
			grants[reader] = splitGlobs(globs)
		}
	}
	return &namespace{grants: grants}
}, kube.Namespaces.GroupKind)

// saveGrants keeps only the grants to the snapshot's own namespaces. A Namespace
// that grants them nothing is left out.
func saveGrants(kept, _ *unstructured.Unstructured, in kube.Saving) bool {
	grants := kept.GetAnnotations()
	maps.DeleteFunc(grants, func(key, _ string) bool {
		reader := strings.TrimPrefix(key, GrantPrefix)
		return reader != everyReader && !in.HasCaller(reader)
	})
	kept.SetLabels(nil)
	kept.SetAnnotations(grants)
	return len(grants) > 0
}

// splitGlobs drops spaces, but never splits at them: "metric/ *" is not a lone star.
func splitGlobs(list string) []string {
	var globs []string
	for glob := range strings.SplitSeq(list, ",") {
		if glob = strings.Join(strings.Fields(glob), ""); glob != "" {
			globs = append(globs, glob)
		}
	}
	return globs
}

// authorise returns the reader that a source gets. It reaches the caller's
// namespace, and of another only what was both claimed and granted.
func (e *Engine) authorise(ctx context.Context, t *trigger, in interest) (kube.Reader, *kube.Scope, error) {
	cluster := e.readerFor(t.caller.Namespace, in)
	var grant kube.Grant
	claimless := false
	switch {
	case e.config.Access == config.AccessOpen:
		grant = kube.Grant{Namespace: t.namespace, Everything: true}
	case t.namespace == t.caller.Namespace:
	case len(t.claims) == 0:
		claimless = true
	default:
		var err error
		if grant, err = granted(ctx, cluster, t); err != nil {
			return kube.Reader{}, nil, err
		}
		cluster.Asker.Revoked = func() bool { return e.revoked(t) }
	}
	scope := kube.NewScope(e.view, t.caller.Namespace, grant)
	if cluster.View = scope; claimless {
		cluster.Asker.Denied = scope.DenyBackend
	}
	return cluster, scope, nil
}

// revoked runs in the background, and so never waits.
func (e *Engine) revoked(t *trigger) bool {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := granted(ctx, e.readerFor(t.caller.Namespace, interest{}), t)
	return fault.ClassOf(err) == fault.PermissionDenied
}

// granted fails unless the trigger's namespace grants all its claims. A
// namespace that does not exist is denied like one that grants nothing.
func granted(ctx context.Context, cluster kube.Reader, t *trigger) (grant kube.Grant, err error) {
	defer fault.Recover(&err)
	namespaces, err := kube.Open(ctx, cluster, kube.Namespaces, namespaceShape)
	if err != nil {
		return grant, err
	}
	var grants map[string][]string
	if owner, err := namespaces.Get("", t.namespace); err == nil {
		grants = owner.grants
	}
	own, annotated := grants[t.caller.Namespace]

	var missing []string
	for _, claim := range t.claims {
		wanted, err := resolve(ctx, cluster, claim)
		if err != nil {
			return grant, err
		}
		if !slices.ContainsFunc(own, wanted.coveredBy) && !slices.ContainsFunc(grants[everyReader], wanted.coveredBy) {
			missing = append(missing, wanted.glob())
		} else if claim.Metric != "" {
			grant.Metrics = append(grant.Metrics, claim.Metric)
		} else {
			grant.Objects = append(grant.Objects, kube.Reference{Kind: wanted.groupKind, Name: wanted.name})
		}
	}
	if len(missing) == 0 {
		grant.Namespace = t.namespace
		return grant, nil
	}
	slices.Sort(missing)
	return grant, denial(t, slices.Compact(missing), own, annotated)
}

// denial ends in the command that grants what is missing, so that it can be pasted.
// The command repeats what the reader was already granted.
func denial(t *trigger, missing, own []string, annotated bool) error {
	const (
		format = "namespace %s has not granted namespace %s %s. Its owner can run: kubectl annotate namespace %s %s%s=%s%s"
		room   = 450
	)
	overwrite := ""
	if annotated {
		overwrite = " --overwrite"
	}
	value := fault.ShellQuote(strings.Join(slices.Concat(own, missing), ","))
	wanted := fault.Clip(fault.List(missing), 90)
	if len(value) > room {
		return fault.Denied("namespace %s has not granted namespace %s %s. Its owner can add that to its annotation %s%s, by running: kubectl edit namespace %s",
			t.namespace, t.caller.Namespace, fault.Clip(fault.List(missing), room), GrantPrefix, t.caller.Namespace, t.namespace)
	}
	return fault.Denied(format, t.namespace, t.caller.Namespace, wanted, t.namespace, GrantPrefix, t.caller.Namespace, value, overwrite)
}
