package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube/internal/store"
)

// Message is one of Kubernetes' own Go types.
type Message interface {
	metav1.Object
	runtime.Object
	Unmarshal([]byte) error
}

type object interface {
	metav1.Object
	runtime.Object
}

// Objects decodes the objects of one kind: protobuf into its Go type, and JSON into Unstructured.
type Objects struct {
	kind       schema.GroupVersionKind
	goType     reflect.Type
	quantities *quantities
}

// NewObjects takes an example of the kind's Go type, or nil for a kind that comes only as JSON.
func NewObjects(kind schema.GroupVersionKind, example Message) *Objects {
	o := &Objects{kind: kind}
	if example != nil {
		o.goType = reflect.TypeOf(example).Elem()
		o.quantities = quantitiesIn(o.goType)
	}
	return o
}

// List passes on each object of a list with its size in the answer, as it arrives.
func (o *Objects) List(body io.Reader, add func(object metav1.Object, bytes int)) (Head, error) {
	visit := func(decode func([]byte) (object, error)) func([]byte) error {
		return func(item []byte) error {
			decoded, err := decode(item)
			if err == nil {
				add(decoded, len(item))
			}
			return err
		}
	}
	head, err := Each(body, visit(o.fromProtobuf), visit(o.fromJSON))
	if err == nil && head.Version == "" && !strings.HasSuffix(head.Kind, "List") {
		err = errNoList // Such as a proxy's {}, which must not read as no objects.
	}
	return head, err
}

// Decode implements runtime.Decoder, for the object of a watch's event and for the Status of an error.
func (o *Objects) Decode(data []byte, _ *schema.GroupVersionKind, _ runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	status := &metav1.Status{}
	if wrapped, isProtobuf := bytes.CutPrefix(data, []byte(magic)); isProtobuf {
		var envelope runtime.Unknown
		if err := envelope.Unmarshal(wrapped); err != nil {
			return nil, nil, err
		}
		if envelope.APIVersion == "v1" && envelope.Kind == "Status" {
			return status, nil, status.Unmarshal(envelope.Raw)
		}
		decoded, err := o.fromProtobuf(envelope.Raw)
		return decoded, nil, err
	}
	decoded, err := o.fromJSON(data)
	if err == nil && decoded.GetObjectKind().GroupVersionKind() == (schema.GroupVersionKind{Version: "v1", Kind: "Status"}) {
		return status, nil, json.Unmarshal(data, status) //nolint:forbidigo // A Status has no quantity.
	}
	return decoded, nil, err
}

// fromProtobuf keeps the metadata of an object that does not decode, so that it fails only the readings that need it.
func (o *Objects) fromProtobuf(message []byte) (object, error) {
	if o.goType == nil {
		return nil, errors.New("the answer is protobuf, which was not asked for")
	}
	typed, _ := reflect.TypeAssert[Message](reflect.New(o.goType))
	err := o.quantities.check(message)
	if err == nil {
		err = typed.Unmarshal(message)
	}
	if err != nil {
		undecoded := &store.Undecoded{Err: fault.Invalid("%w", err)}
		return undecoded, undecoded.Unmarshal(message)
	}
	return typed, nil
}

func (o *Objects) fromJSON(text []byte) (object, error) {
	u := &unstructured.Unstructured{}
	if err := json.Unmarshal(text, &u.Object); err != nil { //nolint:forbidigo // An untyped object keeps a quantity as text.
		return nil, err
	}
	if u.GetKind() == "" { // The items of a built-in kind's list do not repeat it.
		u.SetGroupVersionKind(o.kind)
	}
	return u, nil
}
