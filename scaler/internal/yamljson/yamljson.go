// Package yamljson reads YAML and JSON as people type and save them. Manifests,
// the configuration and scaling rules all go through it.
//
// Its errors say where the mistake is, and never repeat the text, which may hold a secret.
package yamljson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v3"
)

// ErrSecondDocument is OnlyDocument's error for text with more than one document.
var ErrSecondDocument = errors.New("a second document starts here: merge the two")

// OnlyDocument returns the one document of text, or nil if there is none.
func OnlyDocument(text []byte) (only *yaml.Node, err error) {
	for document, err := range Documents(text) {
		if err != nil {
			return nil, err
		}
		if only != nil {
			return nil, fmt.Errorf("line %d: %w", document.Line, ErrSecondDocument)
		}
		only = document
	}
	return only, nil
}

// Documents yields the top node of each document that is not empty, and ends at the first error.
// Every key is a scalar, and it is safe to follow every alias.
func Documents(text []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		if bytes.HasPrefix(bytes.TrimSpace(text), []byte("//")) {
			// YAML would read this line as the start of a key or a value.
			yield(nil, errors.New("the first line is a // comment: start comments with #"))
			return
		}
		// YAML also reads JSON that has comments, trailing commas or unquoted keys.
		next, jsonErr := jsonReader(text)
		if next == nil {
			next = yamlReader(text, jsonErr)
		}
		for {
			document, err := next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !IsNull(document) && !yield(document, nil) {
				return
			}
		}
	}
}

// A reader returns the next document, or io.EOF.
type reader func() (*yaml.Node, error)

func yamlReader(text []byte, jsonErr error) reader {
	decoder, checker := yaml.NewDecoder(bytes.NewReader(text)), newChecker(text)
	return func() (*yaml.Node, error) {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil, err
		} else if err != nil {
			return nil, syntaxError(text, err, jsonErr)
		}
		_, err := checker.check(document.Content[0])
		return document.Content[0], err
	}
}
