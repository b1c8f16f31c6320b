package wire

import (
	"errors"
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farscale/farscale/scaler/internal/quantity"
)

var errWireType = errors.New("a field has the wrong wire type")

// quantities says where a protobuf message has quantities. The generated decoders
// parse each one, so its text has to be checked before they run.
type quantities struct {
	// here marks the text of a quantity.
	here bool
	// entry marks a message of a map's key and value.
	entry bool
	below map[protowire.Number]*quantities
}

// quantitiesIn returns nil for a type that has none. Kubernetes' kinds do not contain themselves.
func quantitiesIn(t reflect.Type) *quantities {
	below := map[protowire.Number]*quantities{}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[resource.Quantity]():
		below[1] = &quantities{here: true}
	case kind == reflect.Pointer || kind == reflect.Slice:
		return quantitiesIn(t.Elem())
	case kind == reflect.Map:
		if values := quantitiesIn(t.Elem()); values != nil {
			return &quantities{entry: true, below: map[protowire.Number]*quantities{2: values}}
		}
	case kind == reflect.Struct:
		for field := range t.Fields() {
			// A tag reads like "bytes,2,opt,name=spec".
			if tag := strings.Split(field.Tag.Get("protobuf"), ","); len(tag) > 1 {
				if number, err := strconv.ParseInt(tag[1], 10, 32); err == nil {
					if found := quantitiesIn(field.Type); found != nil {
						below[protowire.Number(number)] = found
					}
				}
			}
		}
	}
	if len(below) == 0 {
		return nil
	}
	return &quantities{below: below}
}

// check also refuses a malformed message, of which a more lenient decoder could read unchecked parts.
func (q *quantities) check(message []byte) error {
	if q == nil {
		return nil
	}
	if q.here {
		if quantity.Oversized(string(message)) {
			return quantity.ErrOversized
		}
		return nil
	}
	for len(message) > 0 {
		number, wireType, length := protowire.ConsumeField(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		below := q.below[number]
		// The generated decoders take a map's key and value to have a length, whatever their tags say.
		if wireType != protowire.BytesType && (below != nil || q.entry) {
			return errWireType
		}
		if below != nil {
			_, _, tagLength := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagLength:])
			if err := below.check(value); err != nil {
				return err
			}
		}
		message = message[length:]
	}
	return nil
}
