package watch

import (
	"cmp"
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/store"
	"github.com/farscale/farscale/scaler/kube/internal/wire"
)

// client reads the objects of one watch from the API server.
type client interface {
	// list passes on the objects of one page as they arrive, with their size in the answer.
	list(ctx context.Context, options metav1.ListOptions, add func(object metav1.Object, bytes int)) (wire.Head, error)
	watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error)
	// version returns the resource version that the server has reached.
	version(ctx context.Context) (string, error)
}

type restClient struct {
	rest    *rest.RESTClient
	kind    kinds.Kind
	only    types.NamespacedName
	objects *wire.Objects
	// These are Accept headers.
	lists, events string
}

// newClient reads a kind in every namespace, or only one object: as Kubernetes' own
// types over protobuf if the shape takes those, and otherwise as unstructured JSON.
func newClient(cluster *rest.Config, httpClient *http.Client, kind kinds.Kind, only types.NamespacedName, shape store.AnyShape) (client, error) {
	c := &restClient{kind: kind, only: only, lists: runtime.ContentTypeJSON, events: runtime.ContentTypeJSON}
	versioned := kind.WithVersion(kind.Version)
	var example wire.Message
	if shape.Partial() {
		const as = runtime.ContentTypeProtobuf + ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
		example, c.lists, c.events = &metav1.PartialObjectMetadata{}, as+"List,"+c.lists, as+","+c.events
	} else if typed, err := scheme.Scheme.New(versioned); err == nil && shape.Typed() {
		example, _ = typed.(wire.Message)
		c.lists = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
		c.events = c.lists
	}
	c.objects = wire.NewObjects(versioned, example)

	cluster = rest.CopyConfig(cluster)
	cluster.GroupVersion = new(versioned.GroupVersion())
	cluster.APIPath = "/apis"
	if kind.Group == "" {
		cluster.APIPath = "/api"
	}
	cluster.NegotiatedSerializer = codecs{scheme.Codecs.WithoutConversion(), c.objects}
	var err error
	c.rest, err = rest.RESTClientForConfigAndClient(cluster, httpClient)
	return c, err
}

// codecs leaves the framing of events to client-go, and decodes their objects itself.
type codecs struct {
	runtime.NegotiatedSerializer
	objects runtime.Decoder
}

func (c codecs) DecoderToVersion(runtime.Decoder, runtime.GroupVersioner) runtime.Decoder {
	return c.objects
}

func (c *restClient) request(only types.NamespacedName, options metav1.ListOptions) *rest.Request {
	if only.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, only.Name).String()
	}
	return c.rest.Get().NamespaceIfScoped(only.Namespace, only.Namespace != "").Resource(c.kind.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (c *restClient) list(ctx context.Context, options metav1.ListOptions, add func(metav1.Object, int)) (wire.Head, error) {
	return c.read(ctx, c.request(c.only, options), add)
}

func (c *restClient) read(ctx context.Context, request *rest.Request, add func(metav1.Object, int)) (wire.Head, error) {
	body, err := request.SetHeader("Accept", c.lists).Stream(ctx)
	if err != nil {
		return wire.Head{}, err
	}
	defer func() { _ = body.Close() }()
	return c.objects.List(body, add)
}

func (c *restClient) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	options.Watch = true
	return c.request(c.only, options).SetHeader("Accept", c.events).Watch(ctx)
}

// version lists one name in one namespace, which costs the server a single look-up.
func (c *restClient) version(ctx context.Context) (string, error) {
	one := types.NamespacedName{Name: cmp.Or(c.only.Name, "farscale")}
	if c.kind.Namespaced {
		one.Namespace = cmp.Or(c.only.Namespace, metav1.NamespaceDefault)
	}
	head, err := c.read(ctx, c.request(one, metav1.ListOptions{}), func(metav1.Object, int) {})
	return head.Version, err
}
