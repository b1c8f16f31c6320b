package scaleproxy

import (
	"context"
	"errors"
	"math"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

// errConflict means that an object changed after it was read. Nothing was written.
var errConflict = errors.New("the object changed after it was read")

// targets reads the objects of the listed kinds.
type targets struct {
	listed []config.ProxiedKind
	client dynamic.Interface
}

// liveTarget is a proxy's target as the API server just returned it, and the only way to write to it.
type liveTarget struct {
	*kube.Object
	resourceVersion string
	replicas        int32

	resource schema.GroupResource
	client   dynamic.ResourceInterface
	// The count is at replicasPath, or else in scale.
	replicasPath string
	scale        *unstructured.Unstructured
	// item is set when replicasPath goes through a list. A write then needs the whole object.
	item  string
	whole *unstructured.Unstructured
}

func (t *liveTarget) state() targetState { return targetState{t.UID, t.Generation, t.replicas} }

// read asks the API server, because a cached count could miss the latest edit.
// It checks the administrator's list before it makes any request.
func (ts *targets) read(ctx context.Context, cluster kube.Reader, proxy *v1alpha1.ScaleProxy) (*liveTarget, error) {
	namespace, ref := proxy.Namespace, proxy.Spec.TargetRef
	listed, err := ts.entry(ref.GroupKind())
	if err != nil {
		return nil, err
	}
	kind, err := cluster.Kind(ctx, ref.GroupKind())
	switch {
	case fault.ClassOf(err) == fault.NotFound:
		return nil, notInstalled(ref.GroupKind())
	case err != nil:
		return nil, err
	case !kind.Namespaced:
		return nil, problemf(v1alpha1.ReasonKindNotScalable, "%s is cluster-scoped, and a proxy writes only in its own namespace: target a namespaced kind", kind.GroupKind)
	}
	resource := kind.GroupVersionResource()
	t := &liveTarget{resource: resource.GroupResource(), client: ts.client.Resource(resource).Namespace(namespace), replicasPath: listed.ReplicasPath}
	if t.replicasPath == "" && !kind.Scalable {
		// Discovery can be a minute old, and the CRD may have gained /scale since.
		if _, err := t.client.Get(ctx, ref.Name, metav1.GetOptions{}, "scale"); err != nil {
			return nil, problemf(v1alpha1.ReasonKindNotScalable,
				"%s has no /scale: ask the administrator to give its entry in scaleProxy.kinds a replicasPath, such as .spec.size", kind.GroupKind)
		}
	}
	if err := watchTarget(ctx, cluster, kind, namespace, ref.Name); err != nil {
		return nil, err
	}

	object, err := t.client.Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, problemf(v1alpha1.ReasonTargetNotFound, "%s does not exist in this namespace: create it, or make a proxy with the right targetRef", ref)
	case err != nil:
		return nil, explainDenial(err, t.resource, "get")
	case object.GetDeletionTimestamp() != nil:
		return nil, problemf(v1alpha1.ReasonTargetNotFound, "%s is being deleted: create it again, or delete this proxy", ref)
	}
	paths, _ := kinds.KnownScalePaths(kind.GroupKind)
	if t.Object, err = kube.ObjectOf(object, paths); err != nil {
		return nil, err
	}
	t.resourceVersion = object.GetResourceVersion()
	if _, inList := fields.ParseItemPath(t.replicasPath); !inList && proxy.Spec.Item != "" {
		return nil, problemf(v1alpha1.ReasonNoReplicaCount,
			"spec.item is set, but the count of %s is in no list: make a proxy without it, or ask the administrator for a replicasPath like .spec.nodeSets[name].count", ref)
	}
	if t.replicasPath != "" {
		t.item, t.whole = proxy.Spec.Item, object
		return t, t.readField()
	}
	return t, t.readScale(ctx)
}

// watchTarget makes any later change of the target wake the proxy. A watch that is
// loading or interrupted does not stop scaling: it wakes the proxy when it has caught up.
func watchTarget(ctx context.Context, cluster kube.Reader, kind kube.Kind, namespace, name string) error {
	objects, err := cluster.ObjectsWithoutDefinition(ctx, kind)
	switch {
	case err == nil:
		_, _ = objects.Get(namespace, name) // This subscribes the waiter. The cached record is not used.
	case fault.ReasonOf(err) == fault.Forbidden:
		return missingRule(kind.GroupVersionResource().GroupResource(), "list", "watch", "get")
	case fault.ClassOf(err) == fault.NotFound:
		return notInstalled(kind.GroupKind)
	case fault.ClassOf(err) != fault.Unavailable:
		return problem{v1alpha1.ReasonKindNotScalable, err}
	}
	return nil
}

func notInstalled(kind schema.GroupKind) error {
	return problemf(v1alpha1.ReasonKindNotInstalled, "the cluster has no kind %s: install its CRD", kind)
}

func (ts *targets) entry(name schema.GroupKind) (config.ProxiedKind, error) {
	var known []string
	for _, listed := range ts.listed {
		listedName := schema.GroupKind{Group: listed.Group, Kind: listed.Kind}
		if listedName == name {
			return listed, nil
		}
		known = append(known, listedName.String())
	}
	var hint string
	if nearest := fault.Nearest(name.String(), known); nearest != "" {
		hint = ", or did you mean " + nearest + "?"
	}
	return config.ProxiedKind{}, problemf(v1alpha1.ReasonKindNotListed,
		"proxies may not scale %s: ask the administrator to add {group: %q, kind: %s} to scaleProxy.kinds%s", name, name.Group, name.Kind, hint)
}

func (t *liveTarget) scaleResource() schema.GroupResource {
	return schema.GroupResource{Group: t.resource.Group, Resource: t.resource.Resource + "/scale"}
}

func (t *liveTarget) readScale(ctx context.Context) (err error) {
	t.scale, err = t.client.Get(ctx, t.Name, metav1.GetOptions{}, "scale")
	switch {
	case statusSays(err, metav1.StatusReasonInternalError, "spec replicas field"):
		return t.noScaleCount()
	case err != nil:
		return explainDenial(err, t.scaleResource(), "get", "update")
	case t.scale.GetUID() != t.UID || t.scale.GetResourceVersion() != t.resourceVersion:
		return errConflict
	}
	// A Scale omits a count of 0. A count that is unset gives the error above.
	written := fields.At(t.scale.Object, kinds.SpecReplicas)
	count, isInteger := written.(int64)
	if written != nil && !isInteger || count < 0 || count > math.MaxInt32 {
		return t.noScaleCount()
	}
	t.replicas = int32(count)
	return nil
}

func (t *liveTarget) noScaleCount() error {
	return problemf(v1alpha1.ReasonNoReplicaCount, "%s states no count: set it once, with kubectl scale -n %s %s/%s --replicas=N", t, t.Namespace, t.resource, t.Name)
}

// write sets the count, unless the target's UID or resourceVersion has changed since it was read.
func (t *liveTarget) write(ctx context.Context, replicas int32) error {
	write := t.writeScale
	if t.replicasPath != "" {
		write = t.writeField
	}
	err := write(ctx, int64(replicas))
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return errConflict
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err):
		return problemf(v1alpha1.ReasonWriteRejected, "%s refuses a count of %d, so keep the autoscaler's minimum and maximum within what it accepts: %w", t, replicas, err)
	}
	return err
}

func (t *liveTarget) writeScale(ctx context.Context, replicas int64) error {
	scale := t.scale.DeepCopy()
	if err := fields.Set(scale.Object, kinds.SpecReplicas, replicas); err != nil {
		return err
	}
	_, err := t.client.Update(ctx, scale, metav1.UpdateOptions{FieldManager: controllerName}, "scale")
	return explainDenial(err, t.scaleResource(), "update")
}
