package kube

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/farscale/farscale/internal/costtest"
	"github.com/farscale/farscale/scaler/internal/quantity"
)

type samplesByNamespace map[string]map[string]PodSample

// add keeps a pod's sample, unless it has a newer one.
func (s samplesByNamespace) add(pod *metricsv1beta1.PodMetrics) {
	sample := PodSample{At: pod.Timestamp.Time, Window: pod.Window.Duration}
	for _, container := range pod.Containers {
		sample.Containers = append(sample.Containers, Container{container.Name, amountsOf(container.Usage, nil)})
	}
	if s[pod.Namespace] == nil {
		s[pod.Namespace] = map[string]PodSample{}
	}
	if known, found := s[pod.Namespace][pod.Name]; !found || !sample.At.Before(known.At) {
		s[pod.Namespace][pod.Name] = sample
	}
}

// randomSamples returns a list as Kubernetes encodes it, and the samples in it.
func randomSamples(tb testing.TB, seed, mostPods uint64) ([]byte, samplesByNamespace) {
	tb.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	list, want := &metricsv1beta1.PodMetricsList{TypeMeta: metav1.TypeMeta{Kind: "PodMetricsList"}}, samplesByNamespace{}
	for range min(random.Uint64N(12), mostPods) {
		pod := metricsv1beta1.PodMetrics{
			ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("ns", random.IntN(3)), Name: fmt.Sprint("pod", random.IntN(9)), Labels: map[string]string{"cpu": "1"}},
			Window:     metav1.Duration{Duration: time.Duration(random.Int64N(int64(time.Minute)))},
		}
		if random.IntN(9) > 0 {
			pod.Timestamp = metav1.Unix(random.Int64N(2e9), 0)
		}
		for range random.IntN(4) {
			usage := corev1.ResourceList{}
			for _, name := range []corev1.ResourceName{"cpu", "memory", "swap"} {
				if random.IntN(5) > 0 {
					usage[name] = resource.MustParse(fmt.Sprint(random.IntN(1e6), []string{"", "n", "m", "Ki"}[random.IntN(4)]))
				}
			}
			pod.Containers = append(pod.Containers, metricsv1beta1.ContainerMetrics{Name: fmt.Sprint("c", random.IntN(2)), Usage: usage})
		}
		list.Items = append(list.Items, pod)
		want.add(&pod)
	}
	var body bytes.Buffer
	if err := protobuf.NewSerializer(nil, nil).Encode(list, &body); err != nil {
		tb.Fatal(err)
	}
	return body.Bytes(), want
}

func decodeSamples(body []byte) (samplesByNamespace, error) {
	namespaces, err := parseSamples(bytes.NewReader(body), nil)
	if err != nil {
		return nil, err
	}
	return unpacked(namespaces), nil
}

func unpacked(namespaces map[string]*Usage) samplesByNamespace {
	samples := samplesByNamespace{}
	for namespace, usage := range namespaces {
		samples[namespace] = usage.byName()
	}
	return samples
}

var sameSamples = cmp.Options{cmpopts.EquateEmpty(), cmpopts.EquateApprox(1e-12, 0)}

func TestSampleDecoderReadsWhatKubernetesWrites(t *testing.T) {
	for seed := range uint64(300) {
		body, want := randomSamples(t, seed, 12)
		if got, err := decodeSamples(body); err != nil || !cmp.Equal(got, want, sameSamples) {
			t.Fatalf("seed %d: %v\n%s", seed, err, cmp.Diff(want, got, sameSamples))
		}
	}
}

func TestAnAnswerNeverChangesTheOneThatItSharesMemoryWith(t *testing.T) {
	var last map[string]*Usage
	var wantOfLast samplesByNamespace
	for step := range uint64(900) {
		// Each list comes twice, and then with only some of its pods.
		body, want := randomSamples(t, step/3, 12-step%3/2*(step%12))
		got, err := parseSamples(bytes.NewReader(body), last)
		if err != nil || !cmp.Equal(unpacked(got), want, sameSamples) || !cmp.Equal(unpacked(last), wantOfLast, sameSamples) {
			t.Fatalf("step %d: %v\n%s", step, err, cmp.Diff(want, unpacked(got), sameSamples)+cmp.Diff(wantOfLast, unpacked(last), sameSamples))
		}
		last, wantOfLast = got, want
	}
}

func TestAnAnswerWithNothingNewTakesNoMemoryForItsPods(t *testing.T) {
	list := &metricsv1beta1.PodMetricsList{TypeMeta: metav1.TypeMeta{Kind: "PodMetricsList"}}
	usage := corev1.ResourceList{"cpu": resource.MustParse("1234567n"), "memory": resource.MustParse("54321Ki")}
	for i := range 3000 {
		list.Items = append(list.Items, metricsv1beta1.PodMetrics{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("web-", i)},
			Containers: []metricsv1beta1.ContainerMetrics{{Name: "app", Usage: usage}, {Name: "sidecar", Usage: usage}},
		})
	}
	var body bytes.Buffer
	if err := protobuf.NewSerializer(nil, nil).Encode(list, &body); err != nil {
		t.Fatal(err)
	}
	got, err := parseSamples(bytes.NewReader(body.Bytes()), nil)
	if err != nil || got["shop"].Len() != 3000 {
		t.Fatalf("got %d samples, and %v", got["shop"].Len(), err)
	}
	costtest.Within(t, 20_000, func() { got, _ = parseSamples(bytes.NewReader(body.Bytes()), got) })
	if _, found := got["shop"].Of("web-3000", nil); found {
		t.Error("a pod that is not in the answer has a sample")
	}
}

func FuzzSampleDecoder(f *testing.F) {
	f.Add(uint64(1), uint16(200), uint16(0), byte(0))
	f.Add(uint64(2), uint16(9999), uint16(40), byte(0x80))
	f.Fuzz(func(t *testing.T, seed uint64, cut, at uint16, flip byte) {
		body, want := randomSamples(t, seed, 12)
		if got, err := decodeSamples(body[:min(int(cut), len(body))]); err == nil && len(got) > 0 && !cmp.Equal(got, want, sameSamples) {
			t.Errorf("an answer cut at %d reads as part of the list", cut)
		}
		body[int(at)%len(body)] ^= flip
		if got, err := decodeSamples(body); (got == nil) == (err == nil) {
			t.Errorf("a damaged answer gives %v and %v", got, err)
		}
	})
}

const hangingSample = `{"kind":"PodMetricsList","items":[{"metadata":{"name":"a"},"containers":[{"usage":{"cpu":"1e-999999999"}}]}]}`

func TestSamplesInJSON(t *testing.T) {
	got, err := decodeSamples([]byte(`{"kind":"PodMetricsList","items":[{"metadata":{"namespace":"shop","name":"123e4567"},
		"timestamp":"2026-01-01T00:00:00Z","window":"15s","containers":[{"name":"app","usage":{"cpu":"250m"}}]}]}`))
	want := samplesByNamespace{"shop": {"123e4567": {time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), 15 * time.Second, []Container{{"app", Amounts{0.25, -1}}}}}}
	if err != nil || !cmp.Equal(got, want, sameSamples) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := decodeSamples([]byte(hangingSample)); !errors.Is(err, quantity.ErrOversized) {
		t.Errorf("1e-999999999 gives %v", err)
	}
}

func FuzzPodSamples(f *testing.F) {
	body, _ := randomSamples(f, 1, 12)
	f.Add(body)
	f.Add([]byte(hangingSample))
	f.Fuzz(func(t *testing.T, body []byte) {
		costtest.Within(t, 1<<20+1000*len(body), func() { _, _ = decodeSamples(body) })
	})
}
