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

// maxNamespaces bounds those of one answer. Kubernetes supports 10,000.
const maxNamespaces = 50_000

var errMalformed = errors.New("the answer is not a well-formed PodMetricsList")

// sampleDecoder reads the items of a PodMetricsList straight into samples. The
// generated protobuf decoder makes two maps a container, which at 150,000 pods were half
// of all that farscale allocated. The numbers are those of k8s.io/metrics' fields.
type sampleDecoder struct {
	usageBuilder
	malformed bool
	sampled   int
}

// parseSamples reads a PodMetricsList, in protobuf or JSON, as it arrives. It shares memory with last, which may be nil.
func parseSamples(body io.Reader, last map[string]*Usage) (map[string]*Usage, error) {
	d := &sampleDecoder{usageBuilder: usageBuilder{last: last}}
	head, err := wire.Each(body, d.pod, d.podInJSON)
	if err != nil || head.Kind != "PodMetricsList" {
		return nil, cmp.Or(err, errMalformed)
	}
	return d.build(), nil
}

func (d *sampleDecoder) err() error {
	if d.malformed || d.sampled > maxSampled || len(d.namespaces) > maxNamespaces {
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
	d.add(&metricsv1beta1.PodMetrics{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Metadata.Namespace, Name: pod.Metadata.Name},
		Timestamp:  pod.Timestamp, Window: pod.Window, Containers: pod.Containers,
	})
	return d.err()
}

func (d *sampleDecoder) pod(message []byte) error {
	d.sampled++
	metadata := d.bytesAt(message, 1)
	u := d.in(d.bytesAt(metadata, 3))
	var at time.Time
	var window time.Duration
	d.each(message, func(f field) {
		switch f.number {
		case 2:
			at = time.Unix(d.integerAt(d.bytes(f), 1), 0)
		case 3:
			window = time.Duration(d.integerAt(d.bytes(f), 1))
		case 4:
			d.container(u, d.bytes(f))
		}
	})
	u.addPod(d.bytesAt(metadata, 1), at, window)
	return d.err()
}

func (d *sampleDecoder) container(u *usageInProgress, message []byte) {
	if d.sampled++; d.sampled > maxSampled {
		return
	}
	amounts := Amounts{-1, -1}
	var name []byte
	d.each(message, func(f field) {
		switch f.number {
		case 1:
			name = d.bytes(f)
		case 2:
			switch usage := d.bytes(f); string(d.bytesAt(usage, 1)) {
			case "cpu":
				amounts.CPU = d.quantity(d.bytesAt(usage, 2))
			case "memory":
				amounts.Memory = d.quantity(d.bytesAt(usage, 2))
			}
		}
	})
	u.addContainer(name, amounts)
}

func (d *sampleDecoder) quantity(message []byte) float64 {
	amount, err := quantity.Approximate(d.bytesAt(message, 1))
	d.malformed = d.malformed || err != nil
	return amount
}

// field is a field of a message. Its value lacks the length that some types start with.
type field struct {
	number   int
	wireType protowire.Type
	value    []byte
}

func (d *sampleDecoder) each(message []byte, visit func(field)) {
	for len(message) > 0 {
		number, wireType, length := protowire.ConsumeTag(message)
		var value []byte
		if length >= 0 {
			if message = message[length:]; wireType == protowire.BytesType {
				value, length = protowire.ConsumeBytes(message)
			} else {
				value, length = message, protowire.ConsumeFieldValue(number, wireType, message)
			}
		}
		if length < 0 {
			d.malformed = true
			return
		}
		visit(field{int(number), wireType, value})
		message = message[length:]
	}
}

func (d *sampleDecoder) bytes(f field) []byte {
	if f.wireType != protowire.BytesType {
		d.malformed = true
		return nil
	}
	return f.value
}

func (d *sampleDecoder) bytesAt(message []byte, number int) (last []byte) {
	d.each(message, func(f field) {
		if f.number == number {
			last = d.bytes(f)
		}
	})
	return last
}

func (d *sampleDecoder) integerAt(message []byte, number int) (last int64) {
	d.each(message, func(f field) {
		if f.number == number {
			value, _ := protowire.ConsumeVarint(f.value)
			last = int64(value) //nolint:gosec // That is how protobuf writes a negative number.
			d.malformed = d.malformed || f.wireType != protowire.VarintType
		}
	})
	return last
}
