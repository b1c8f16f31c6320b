package watch

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/farscale/farscale/scaler/internal/kinds"
)

// newResourceClient lists and watches a kind in every namespace: as Kubernetes'
// own types over protobuf if typed, and otherwise as unstructured JSON.
func newResourceClient(cluster *rest.Config, httpClient *http.Client, kind kinds.Kind, typed bool) (cache.ListerWatcherWithContext, error) {
	resource := kind.GroupVersionResource()
	if !typed || !scheme.Scheme.Recognizes(resource.GroupVersion().WithKind(kind.Kind)) {
		client, err := dynamic.NewForConfigAndClient(cluster, httpClient)
		if err != nil {
			return nil, err
		}
		return &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return client.Resource(resource).List(ctx, options)
			},
			WatchFuncWithContext: client.Resource(resource).Watch,
		}, nil
	}

	cluster = rest.CopyConfig(cluster)
	cluster.GroupVersion = new(resource.GroupVersion())
	cluster.APIPath = "/apis"
	if kind.Group == "" {
		cluster.APIPath = "/api"
	}
	cluster.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	cluster.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(cluster, httpClient)
	if err != nil {
		return nil, err
	}
	return cache.NewFilteredListWatchFromClient(client, kind.Resource, metav1.NamespaceAll, func(*metav1.ListOptions) {}), nil
}
