package yamljson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Value is a JSON document, and the line that it starts on.
type Value[T any] struct {
	Value T
	Line  int
}

// JSONValues decodes text if it is strict JSON, with numbers as json.Number. On a large
// file it takes a fraction of the time and memory of Documents, which reads everything else.
func JSONValues(text []byte) (values []Value[any], ok bool) {
	values, _ = decodeJSON[any](text)
	return values, values != nil
}

var jsonStart = regexp.MustCompile(`^\s*(\[|\{\s*["}])`)

// decodeJSON returns no values and no error if text does not start as JSON does.
func decodeJSON[T any](text []byte) ([]Value[T], error) {
	if !jsonStart.Match(text) {
		return nil, nil
	}
	var values []Value[T]
	for decoder := newJSONDecoder(text, 1); ; {
		decoder.More() // Skips to the start of the document.
		value := Value[T]{Line: decoder.line()}
		err := decoder.Decode(&value.Value)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return nil, jsonError(text[decoder.counted:], text)
		}
		values = append(values, value)
	}
}

// jsonError describes the mistake in rest, which is the end of text. The library's
// own message quotes a character.
func jsonError(rest, text []byte) error {
	syntax, ok := errors.AsType[*json.SyntaxError](json.NewDecoder(bytes.NewReader(rest)).Decode(new(json.RawMessage)))
	if !ok {
		return errors.New("json: unexpected end: is the file cut short?")
	}
	before := text[:len(text)-len(rest)+max(0, int(syntax.Offset)-1)]
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("json: line %d, column %d: unexpected character", 1+countLineEnds(before), column)
}

// jsonReader returns nil unless text is strict JSON. The YAML library cannot read
// all JSON: it refuses \/, surrogate pairs, some tabs, and documents with no --- between them.
func jsonReader(text []byte) (reader, error) {
	documents, err := decodeJSON[json.RawMessage](text)
	if documents == nil {
		return nil, err
	}
	return func() (*yaml.Node, error) {
		if len(documents) == 0 {
			return nil, io.EOF
		}
		first := documents[0]
		documents = documents[1:]
		return newJSONDecoder(first.Value, first.Line).node()
	}, nil
}

// jsonDecoder is a decoder that knows its line.
type jsonDecoder struct {
	*json.Decoder
	text        []byte
	counted     int64
	countedLine int
}

func newJSONDecoder(text []byte, firstLine int) *jsonDecoder {
	d := &jsonDecoder{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, countedLine: firstLine}
	d.UseNumber()
	return d
}

func (d *jsonDecoder) line() int {
	d.countedLine += countLineEnds(d.text[d.counted:d.InputOffset()])
	d.counted = d.InputOffset()
	return d.countedLine
}

// node reads the next value, as the node that YAML would make of it.
func (d *jsonDecoder) node() (*yaml.Node, error) {
	token, err := d.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: d.line()}
	switch token := token.(type) {
	case string:
		node.Tag, node.Style, node.Value = "!!str", yaml.DoubleQuotedStyle, token
	case nil:
		node.Value = "null"
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for d.More() {
			child, err := d.node()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = d.Token() // The closing bracket.
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}
