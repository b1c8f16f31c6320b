package kube

import (
	"cmp"
	"errors"
	"io"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/farscale/farscale/scaler/internal/quantity"
	"github.com/farscale/farscale/scaler/kube/internal/wire"
)

// maxSampled bounds the pods and containers of one answer. Kubernetes supports 450,000 of the two together.
const maxSampled = 500_000

var errMalformed = errors.New("the answer is not a well-formed PodMetricsList")

// sampleDecoder reads the items of a PodMetricsList straight into samples. The
// generated protobuf decoder makes two maps a container, which at 150,000 pods were half
// of all that farscale allocated. The numbers are those of k8s.io/metrics' fields.
type sampleDecoder struct {
	samples   samplesByNamespace
	malformed bool
	sampled   int

	// Most pods have the namespace and the containers of the one before.
	namespace string
	previous  []Container
	scratch   []Container
}

// parseSamples reads a PodMetricsList, in protobuf or JSON, as it arrives.
func parseSamples(body io.Reader) (map[string]map[string]PodSample, error) {
	d := &sampleDecoder{samples: samplesByNamespace{}}
	head, err := wire.Each(body, d.pod, d.podInJSON)
	if err != nil || head.Kind != "PodMetricsList" {
		return nil, cmp.Or(err, errMalformed)
	}
	return d.samples, nil
}

func (d *sampleDecoder) err() error {
	if d.malformed || d.sampled > maxSampled {
		return errMalformed
	}
	return nil
}

func (d *sampleDecoder) podInJSON(text []byte) error {
	var pod struct {
		Metadata   struct{ Namespace, Name string }
		Timestamp  metav1.Time
		Window     metav1.Duration
		Containers []metricsv1beta1.ContainerMetrics
	}
	if err := quantity.UnmarshalJSON(text, &pod); err != nil {
		return err
	}
	d.sampled += 1 + len(pod.Containers)
	d.samples.add(&metricsv1beta1.PodMetrics{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Metadata.Namespace, Name: pod.Metadata.Name},
		Timestamp:  pod.Timestamp, Window: pod.Window, Containers: pod.Containers,
	})
	return d.err()
}

func (d *sampleDecoder) pod(message []byte) error {
	d.sampled++
	metadata := d.field(message, 1)
	if namespace := d.field(metadata, 3); string(namespace) != d.namespace {
		d.namespace = string(namespace)
	}
	d.scratch = d.scratch[:0]
	d.each(message, 4, d.container)
	d.previous = append([]Container(nil), d.scratch...)

	sample := PodSample{Window: time.Duration(d.integer(d.field(message, 3), 1)), Containers: d.previous}
	if timestamp := d.field(message, 2); len(timestamp) > 0 {
		sample.At = time.Unix(d.integer(timestamp, 1), 0)
	}
	d.samples.put(d.namespace, string(d.field(metadata, 1)), sample)
	return d.err()
}

func (d *sampleDecoder) container(message []byte) {
	if d.sampled++; d.sampled > maxSampled {
		return
	}
	c := Container{Amounts: amountsOf(nil, nil)}
	if name, i := d.field(message, 1), len(d.scratch); i < len(d.previous) && d.previous[i].Name == string(name) {
		c.Name = d.previous[i].Name
	} else {
		c.Name = string(name)
	}
	d.each(message, 2, func(usage []byte) {
		switch string(d.field(usage, 1)) {
		case "cpu":
			c.CPU = d.quantity(d.field(usage, 2))
		case "memory":
			c.Memory = d.quantity(d.field(usage, 2))
		}
	})
	d.scratch = append(d.scratch, c)
}

func (d *sampleDecoder) quantity(message []byte) float64 {
	amount, err := quantity.Parse(string(d.field(message, 1)))
	d.malformed = d.malformed || err != nil
	return amount.AsApproximateFloat64()
}

// scan visits the encoded value of each field with that number, which must be of that type.
func (d *sampleDecoder) scan(message []byte, number protowire.Number, wireType protowire.Type, visit func([]byte)) {
	for len(message) > 0 {
		found, foundType, length := protowire.ConsumeField(message)
		if length < 0 || (found == number && foundType != wireType) {
			d.malformed = true
			return
		}
		if found == number {
			_, _, tagLength := protowire.ConsumeTag(message)
			visit(message[tagLength:length])
		}
		message = message[length:]
	}
}

func (d *sampleDecoder) each(message []byte, number protowire.Number, visit func([]byte)) {
	d.scan(message, number, protowire.BytesType, func(encoded []byte) {
		value, _ := protowire.ConsumeBytes(encoded)
		visit(value)
	})
}

func (d *sampleDecoder) field(message []byte, number protowire.Number) (last []byte) {
	d.each(message, number, func(value []byte) { last = value })
	return last
}

func (d *sampleDecoder) integer(message []byte, number protowire.Number) (last int64) {
	d.scan(message, number, protowire.VarintType, func(encoded []byte) {
		value, _ := protowire.ConsumeVarint(encoded)
		last = int64(value) //nolint:gosec // That is how protobuf writes a negative number.
	})
	return last
}
