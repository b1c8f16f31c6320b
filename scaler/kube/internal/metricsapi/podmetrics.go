package metricsapi

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
)

// Parser reads a PodMetricsList, in protobuf or JSON, into samples by namespace and pod.
type Parser[S any] func(body []byte) (map[string]map[string]S, error)

// PodCounts says how many pods there are, which decides the cheaper way to read their samples.
type PodCounts interface {
	Size() int
	SizeOf(namespace string) int
}

// PodSamples returns a namespace's latest samples by pod name, however old.
func PodSamples[S any](ctx context.Context, c *Client, asker backend.Asker, namespace string, pods PodCounts, parse Parser[S]) (map[string]S, error) {
	wide := c.scope.choose(namespace, pods, c.freshness, c.limits)
	from := namespace
	if wide {
		from = ""
	}
	revoked := asker.Revoked
	asker.Revoked = func() bool { return c.scope.wide.Load() != wide || (revoked != nil && revoked()) }

	answer, err := backend.Get(ctx, c.reads, asker, backend.Read[map[string]map[string]S]{
		Backend: "metrics-server", Key: from, Refresh: c.freshness.Metrics.Refresh, MaxAge: c.freshness.Metrics.MaxAge,
		Fetch: func(ctx context.Context) (map[string]map[string]S, error) {
			return fetchPodSamples(ctx, c, from, parse)
		},
	})
	if wide && fault.ClassOf(err) == fault.ResourceExhausted {
		// The answer for the whole cluster is too large, which must not fail this namespace.
		c.scope.avoidWide(c.freshness.Idle)
		asker.Revoked = revoked
		return PodSamples(ctx, c, asker, namespace, pods, parse)
	}
	return answer.Value[namespace], err
}

func fetchPodSamples[S any](ctx context.Context, c *Client, namespace string, parse Parser[S]) (map[string]map[string]S, error) {
	api := metricsv1beta1.SchemeGroupVersion
	request := c.rest.Get().AbsPath("/apis", api.Group, api.Version).Namespace(namespace).Resource("pods").
		SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON)
	var samples map[string]map[string]S
	body, err := c.read(ctx, request)
	if err == nil {
		samples, err = parse(body)
	}
	if err != nil {
		return nil, c.faultOf(err, api.Group, "pods", "metrics-server")
	}
	return samples, nil
}
