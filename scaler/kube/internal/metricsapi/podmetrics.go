package metricsapi

import (
	"bytes"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube/internal/store"
)

// PodSample is a pod's usage over the Window that ended At.
type PodSample struct {
	At         time.Time
	Window     time.Duration
	Containers []Container
}

// SamplesByNamespace holds samples by namespace, then by pod.
type SamplesByNamespace map[string]map[string]PodSample

// Add keeps a pod's sample, unless it has a newer one.
func (s SamplesByNamespace) Add(metrics *metricsv1beta1.PodMetrics) {
	sample := PodSample{At: metrics.Timestamp.Time, Window: metrics.Window.Duration, Containers: make([]Container, len(metrics.Containers))}
	for i, container := range metrics.Containers {
		sample.Containers[i] = Container{store.Intern(container.Name), AmountsOf(container.Usage, nil)}
	}
	s.put(metrics.Namespace, metrics.Name, sample)
}

// put keeps a pod's newest sample.
func (s SamplesByNamespace) put(namespace, name string, sample PodSample) {
	if s[namespace] == nil {
		s[namespace] = map[string]PodSample{}
	}
	if known, found := s[namespace][name]; !found || !sample.At.Before(known.At) {
		s[namespace][name] = sample
	}
}

// PodCounts says how many pods there are, which decides the cheaper way to read their samples.
type PodCounts interface {
	Size() int
	SizeOf(namespace string) int
}

// PodSamples returns a namespace's latest samples by pod name, however old.
func (c *Client) PodSamples(ctx context.Context, asker backend.Asker, namespace string, pods PodCounts) (map[string]PodSample, error) {
	wide := c.scope.choose(namespace, pods, c.freshness, c.limits)
	from := namespace
	if wide {
		from = ""
	}
	revoked := asker.Revoked
	asker.Revoked = func() bool { return c.scope.wide.Load() != wide || (revoked != nil && revoked()) }

	answer, err := backend.Get(ctx, c.reads, asker, backend.Read[SamplesByNamespace]{
		Backend: "metrics-server", Key: from, Refresh: c.freshness.Metrics.Refresh, MaxAge: c.freshness.Metrics.MaxAge,
		Fetch: func(ctx context.Context) (SamplesByNamespace, error) { return c.fetchPodSamples(ctx, from) },
	})
	if wide && fault.ClassOf(err) == fault.ResourceExhausted {
		// The answer for the whole cluster is too large, which must not fail this namespace.
		c.scope.avoidWide(c.freshness.Idle)
		asker.Revoked = revoked
		return c.PodSamples(ctx, asker, namespace, pods)
	}
	return answer.Value[namespace], err
}

func (c *Client) fetchPodSamples(ctx context.Context, namespace string) (SamplesByNamespace, error) {
	api := metricsv1beta1.SchemeGroupVersion
	request := c.rest.Get().AbsPath("/apis", api.Group, api.Version).Namespace(namespace).Resource("pods").
		SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON)
	var samples SamplesByNamespace
	body, err := c.read(ctx, request)
	if err == nil {
		samples, err = c.parseSamples(body)
	}
	if err != nil {
		return nil, c.faultOf(err, api.Group, "pods", "metrics-server")
	}
	return samples, nil
}

func (c *Client) parseSamples(body []byte) (SamplesByNamespace, error) {
	if bytes.HasPrefix(body, []byte(protobufMagic)) {
		return decodeSamples(body)
	}
	var list metricsv1beta1.PodMetricsList
	if _, _, err := c.codecs.UniversalDeserializer().Decode(body, nil, &list); err != nil {
		return nil, err
	}
	samples := SamplesByNamespace{}
	for i := range list.Items {
		samples.Add(&list.Items[i])
	}
	return samples, nil
}
