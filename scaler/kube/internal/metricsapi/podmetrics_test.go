package metricsapi

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube/internal/account"
	"github.com/farscale/farscale/scaler/kube/internal/overload"
)

const wholeCluster = ""

// metricsRig is a view of some pods, before a metrics-server that has a sample
// for one pod of each namespace.
type metricsRig struct {
	*testing.T
	client *Client
	pods   podCounts
	// sizes pads the answer for a namespace to that many bytes.
	sizes map[string]int
	// delays hold the answer for a namespace back.
	delays map[string]time.Duration
	// retryAfter, if set, makes every answer a 429 with that header.
	retryAfter string

	mu    sync.Mutex
	reads map[string]int
}

func newMetricsRig(t *testing.T, podsIn, sizes map[string]int) *metricsRig {
	t.Helper()
	r := &metricsRig{T: t, pods: podCounts{}, sizes: sizes, reads: map[string]int{}}
	for namespace, count := range podsIn {
		r.addPods(namespace, count)
	}
	cfg := config.Default()
	cfg.Limits.Answer = 4 << 20
	var err error
	r.client, err = New(&rest.Config{Host: "http://127.0.0.1"}, &http.Client{Transport: overload.Transport(r, cfg.Limits.RetryAfter)}, account.Server, cfg,
		backend.NewReader(t.Context(), cfg.Freshness, cfg.Limits))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *metricsRig) addPods(namespace string, count int) { r.pods[namespace] += count }

type podCounts map[string]int

func (p podCounts) SizeOf(namespace string) int { return p[namespace] }

func (p podCounts) Size() (all int) {
	for _, count := range p {
		all += count
	}
	return all
}

func wantClass(t *testing.T, when string, err error, want fault.Class) {
	t.Helper()
	if fault.ClassOf(err) != want {
		t.Fatalf("%s: got %v, want %q", when, err, want)
	}
}

func (r *metricsRig) RoundTrip(request *http.Request) (*http.Response, error) {
	_, path, _ := strings.Cut(request.URL.Path, "/namespaces/")
	from := strings.TrimSuffix(path, "/pods")
	r.mu.Lock()
	r.reads[from]++
	r.mu.Unlock()

	select {
	case <-request.Context().Done():
		return nil, request.Context().Err()
	case <-time.After(r.delays[from]):
	}
	if r.retryAfter != "" {
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {r.retryAfter}}, Body: http.NoBody}, nil
	}
	var items []string
	for _, namespace := range []string{"a", "b"} {
		if from == namespace || from == wholeCluster {
			items = append(items, fmt.Sprintf(`{"metadata":{"namespace":%q,"name":"in-%[1]s"}}`, namespace))
		}
	}
	body := `{"apiVersion":"metrics.k8s.io/v1beta1","kind":"PodMetricsList","items":[` + strings.Join(items, ",") + "]}"
	body += strings.Repeat(" ", max(0, r.sizes[from]-len(body)))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

type podNames map[string]bool

func (n podNames) Len() int { return len(n) }

func parseNames(body io.Reader, _ map[string]podNames) (map[string]podNames, error) {
	var list metav1.PartialObjectMetadataList
	err := json.NewDecoder(body).Decode(&list)
	names := map[string]podNames{}
	for _, pod := range list.Items {
		names[pod.Namespace] = podNames{pod.Name: true}
	}
	return names, err
}

func (r *metricsRig) read(namespace string) error {
	r.Helper()
	samples, err := PodSamples(r.Context(), r.client, backend.Asker{Namespace: namespace}, namespace, r.pods, parseNames)
	if _, found := samples["in-"+namespace]; err == nil && (!found || len(samples) != 1) {
		r.Fatalf("namespace %s got the samples %v", namespace, samples)
	}
	return err
}

// poll asks for both namespaces every second, for four refreshes, and returns the reads that this caused.
func (r *metricsRig) poll() map[string]int {
	r.Helper()
	r.mu.Lock()
	clear(r.reads)
	r.mu.Unlock()
	for range 60 {
		wantClass(r.T, "a", r.read("a"), "")
		wantClass(r.T, "b", r.read("b"), "")
		time.Sleep(time.Second)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.reads)
}

func (r *metricsRig) wantReadsOf(scopes ...string) {
	r.Helper()
	reads := r.poll()
	for _, scope := range scopes {
		if len(reads) != len(scopes) || reads[scope] < 3 || reads[scope] > 4 {
			r.Fatalf("a minute's reads are %v, want one every 15 s of each of %q", reads, scopes)
		}
	}
}

func TestPodMetricsAreReadTheCheaperWay(t *testing.T) {
	for name, c := range map[string]struct {
		pods, sizes map[string]int
		want        []string
	}{
		"few other pods":         {map[string]int{"a": 5, "b": 5, "other": podsPerRequest - 1}, nil, []string{wholeCluster}},
		"many other pods":        {map[string]int{"a": 5, "b": 5, "other": podsPerRequest}, nil, []string{"a", "b"}},
		"too many for an answer": {map[string]int{"a": 1025, "b": 1024}, nil, []string{"a", "b"}},
		"samples that are large": {map[string]int{"a": 5, "b": 5}, map[string]int{wholeCluster: 4<<20 + 1}, []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newMetricsRig(t, c.pods, c.sizes)
				r.poll()
				r.wantReadsOf(c.want...)
			})
		})
	}
}

func TestOnePodDoesNotSwitchTheWayBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMetricsRig(t, map[string]int{"other": podsPerRequest - 1}, nil)
		r.poll()
		r.addPods("other", 1)
		r.wantReadsOf(wholeCluster)
		r.addPods("other", podsPerRequest)
		r.poll()
		r.wantReadsOf("a", "b")
	})
}

func TestMetricsAnswerLimit(t *testing.T) {
	for size, want := range map[int]fault.Class{4 << 20: "", 4<<20 + 1: fault.ResourceExhausted} {
		synctest.Test(t, func(t *testing.T) {
			wantClass(t, fmt.Sprint(size, " bytes"), newMetricsRig(t, nil, map[string]int{"a": size}).read("a"), want)
		})
	}
}

func TestNoReadingFailsWhileTheWayChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newMetricsRig(t, nil, nil)
		r.delays = map[string]time.Duration{wholeCluster: 6 * time.Second}
		wantClass(t, "alone", r.read("a"), "")
		started := time.Now()
		if r.poll(); time.Since(started) != time.Minute {
			t.Errorf("the readings waited %v", time.Since(started)-time.Minute)
		}
		r.wantReadsOf(wholeCluster)
	})
	synctest.Test(t, func(t *testing.T) {
		r := newMetricsRig(t, nil, nil)
		r.delays = map[string]time.Duration{"a": 6 * time.Second}
		_, _ = r.read("b"), r.read("a")
		r.poll()
		r.addPods("other", 10*podsPerRequest)
		r.poll()
		r.wantReadsOf("a", "b")
	})
}

func TestPodMetricsHonourRetryAfter(t *testing.T) {
	for header, want := range map[string]int{"120": 1, "1": 3} {
		synctest.Test(t, func(t *testing.T) {
			r := newMetricsRig(t, nil, nil)
			r.retryAfter = header
			for range 100 {
				wantClass(t, "while it is busy", r.read("a"), fault.Unavailable)
				time.Sleep(time.Second)
			}
			if synctest.Wait(); r.reads["a"] != want {
				t.Errorf("Retry-After: %s gives %d reads in 100 s, want %d", header, r.reads["a"], want)
			}
		})
	}
}
