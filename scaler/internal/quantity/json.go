package quantity

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Placeholder stands in for oversized text, in a trial that shows whether the text would be
// parsed as a quantity. It is not a quantity, but is valid as a string and as base64.
const Placeholder = "too+many+digits+"

// UnmarshalJSON is json.Unmarshal for a type that may hold quantities. Oversized text is
// an error only where a quantity belongs: as a name or a label, 123e4567 is harmless.
func UnmarshalJSON(data []byte, into any) error {
	if err := CheckJSON(data, into); err != nil {
		return err
	}
	return json.Unmarshal(data, into) //nolint:forbidigo // This is the guard.
}

// CheckJSON returns nil only if it is safe to decode data into a value like the one that like points to.
func CheckJSON(data []byte, like any) error {
	var trial []byte
	copied := 0
	for start, end := range scalars(data) {
		// A quantity takes the text between the quotes as it is, with no escapes.
		if text := bytes.Trim(data[start:end], `"`); Oversized(string(text)) {
			trial = append(append(trial, data[copied:start]...), `"`+Placeholder+`"`...)
			copied = end
		}
	}
	if trial == nil {
		return nil
	}
	err := json.Unmarshal(append(trial, data[copied:]...), reflect.New(reflect.TypeOf(like).Elem()).Interface()) //nolint:forbidigo // No oversized text is left.
	if errors.Is(err, resource.ErrFormatWrong) {
		return ErrOversized
	}
	return err
}

// scalars yields where each string and each number of a JSON text starts and ends.
func scalars(data []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for end := 0; end < len(data); {
			start := end
			end++
			switch c := data[start]; {
			case c == '"':
				for ; end < len(data) && data[end] != '"'; end++ {
					if data[end] == '\\' {
						end++
					}
				}
				end = min(end+1, len(data))
			case isNumeric(c):
				for end < len(data) && (isNumeric(data[end]) || data[end] == 'e' || data[end] == 'E') {
					end++
				}
			default:
				continue
			}
			if !yield(start, end) {
				return
			}
		}
	}
}
