// Package wire decodes the API server's answers one object at a time, so that the memory
// that an answer takes depends on its largest object, and not on its length.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxItem is far more than etcd stores of one object. client-go has the same bound on a watch's event.
const maxItem = 16 << 20

var errLargeItem = fmt.Errorf("an item of the answer is over %d bytes", maxItem)

// Head is a list without its items.
type Head struct{ Kind, Version, Continue string }

// EachJSON visits the items of a list in JSON. An item's bytes are valid only during its visit.
func EachJSON(body io.Reader, visit func(item []byte) error) (head Head, err error) {
	limited := &io.LimitedReader{R: body, N: maxItem}
	list := json.NewDecoder(limited) //nolint:forbidigo // It decodes only text and raw items.
	defer func() {
		if err != nil && limited.N <= 0 {
			err = errLargeItem
		}
	}()
	if err := expect(list, '{'); err != nil {
		return head, err
	}
	var raw json.RawMessage
	var metadata struct {
		Version  string `json:"resourceVersion"`
		Continue string `json:"continue"`
	}
	for list.More() {
		key, err := list.Token()
		switch {
		case err != nil:
		case key == "kind":
			err = list.Decode(&head.Kind)
		case key == "metadata":
			err = list.Decode(&metadata)
		case key == "items":
			err = eachElement(list, func() error {
				limited.N = maxItem
				if err := list.Decode(&raw); err != nil {
					return err
				}
				return visit(raw)
			})
		default:
			err = list.Decode(&raw)
		}
		if err != nil {
			return head, err
		}
	}
	head.Version, head.Continue = metadata.Version, metadata.Continue
	return head, expect(list, '}')
}

// eachElement takes null for an empty array, as Go writes it.
func eachElement(list *json.Decoder, decode func() error) error {
	if first, err := list.Token(); err != nil || first == nil {
		return err
	} else if first != json.Delim('[') {
		return errNoList
	}
	for list.More() {
		if err := decode(); err != nil {
			return err
		}
	}
	return expect(list, ']')
}

var errNoList = errors.New("the answer is not a list")

func expect(list *json.Decoder, want json.Delim) error {
	found, err := list.Token()
	if err == nil && found != want {
		return errNoList
	}
	return err
}
