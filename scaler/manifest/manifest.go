// Package manifest reads Kubernetes manifests as kubectl writes them and as
// people type and save them: YAML or JSON, in any common encoding, with Lists
// and several documents to a file.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is one manifest, or one item of a List.
type Object struct {
	*unstructured.Unstructured
	// Origin names the file and the place in it, for errors.
	Origin string
}

// Into fills a typed object. Fields that the type lacks are dropped.
func (o Object) Into(typed any) error {
	if err := Convert(o.Unstructured, typed); err != nil {
		return fmt.Errorf("%s: %s %q: %w", o.Origin, o.GetKind(), o.GetName(), err)
	}
	return nil
}

// File is a manifest file, with its size and time as of the listing.
type File struct {
	Path string
	fs.FileInfo
}

// Files lists path itself, or the YAML and JSON files below a folder. It skips
// hidden entries, where a mounted ConfigMap keeps a second copy of each file.
func Files(path string) ([]File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []File{{path, info}}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name())))
		if strings.HasPrefix(entry.Name(), ".") || (!entry.IsDir() && !isManifest) {
			continue
		}
		below, err := Files(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		files = append(files, below...)
	}
	return files, nil
}

// Load reads a file or a folder of at most limit bytes in all.
func Load(path string, limit int64) ([]Object, error) {
	files, err := Files(path)
	if err != nil {
		return nil, err
	}
	var size int64
	for _, file := range files {
		if size += file.Size(); size > limit {
			return nil, tooLarge(path, limit)
		}
	}
	var objects []Object
	for _, file := range files {
		text, err := ReadText(file.Path, limit)
		if err != nil {
			return nil, err
		}
		parsed, err := parse(file.Path, text)
		if err != nil {
			return nil, err
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

// Read reads a stream of at most limit bytes. Errors refer to the stream by name.
func Read(name string, r io.Reader, limit int64) ([]Object, error) {
	text, err := readText(name, r, limit)
	if err != nil {
		return nil, err
	}
	return parse(name, text)
}

func parse(name string, text []byte) ([]Object, error) {
	documents, err := decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var objects []Object
	for _, document := range documents {
		origin := fmt.Sprintf("%s:%d", name, document.Line)
		if objects, err = flatten(objects, document.Value, origin, nil); err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
	}
	return objects, nil
}

// flatten appends the objects in tree. The items of a typed list, such as a
// PodMetricsList, take their kind from it.
func flatten(objects []Object, tree any, origin string, list *unstructured.Unstructured) ([]Object, error) {
	switch tree := tree.(type) {
	case nil:
		return objects, nil
	case []any:
		for _, item := range tree {
			var err error
			if objects, err = flatten(objects, item, origin, list); err != nil {
				return nil, err
			}
		}
		return objects, nil
	case map[string]any:
		object := &unstructured.Unstructured{Object: tree}
		if list != nil && object.GetKind() == "" {
			object.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
		}
		if list != nil && object.GetAPIVersion() == "" {
			object.SetAPIVersion(list.GetAPIVersion())
		}
		if items, isList := tree["items"]; object.GetKind() == "List" || (isList && strings.HasSuffix(object.GetKind(), "List")) {
			return flatten(objects, items, origin, object)
		}
		if object.GetKind() == "" || object.GetAPIVersion() == "" {
			return nil, errors.New("an object has no apiVersion or no kind: add both, spelt in that letter case")
		}
		return append(objects, Object{object, origin}), nil
	default:
		return nil, errors.New("this is not a Kubernetes object: it needs apiVersion, kind and metadata")
	}
}
