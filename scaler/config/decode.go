package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	promconfig "github.com/prometheus/common/config"
	"go.yaml.in/yaml/v3"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/yamljson"
)

// decodeInto fills cfg by its yaml tags. It does not use the library's decoder, which is
// case-sensitive, forgets where a key was, and quotes values in its errors.
func (f *file) decodeInto(cfg *Config, root *yaml.Node) {
	f.lines[""], f.config = root.Line, cfg
	f.decode("", root, reflect.ValueOf(cfg).Elem())
}

func (f *file) decode(key string, node *yaml.Node, into reflect.Value) {
	node = yamljson.Resolve(node)
	if !strings.HasPrefix(node.ShortTag(), "!!") || (yamljson.IsNull(node) && node.Anchor != "") {
		f.problemf(key, "YAML reads a leading ! or & as markup: put the value in quotes")
		return
	}
	// A template prints an unset value as "" or {}, so both keep the default.
	if yamljson.IsNull(node) || (node.Kind != yaml.SequenceNode && len(node.Content) == 0 && strings.TrimSpace(node.Value) == "") {
		return
	}
	if isScalar, err := decodeScalar(node, into); isScalar {
		if err != nil {
			f.problemf(key, "%v", err)
		}
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		f.decode(key, node, into.Elem())
	case reflect.Slice:
		f.decodeList(key, node, into)
	case reflect.Map:
		f.decodeMap(key, node, into)
	default:
		f.decodeStruct(key, node, into)
	}
}

func (f *file) decodeList(key string, node *yaml.Node, into reflect.Value) {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node} // One item needs no brackets.
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, child := range items {
		f.lines[item(key, i)] = child.Line
		if server, ok := reflect.TypeAssert[*Prometheus](into.Index(i).Addr()); ok {
			server.HTTPConfig.EnableHTTP2 = promconfig.DefaultHTTPClientConfig.EnableHTTP2
		}
		f.decode(item(key, i), child, into.Index(i))
	}
}

func (f *file) decodeMap(key string, node *yaml.Node, into reflect.Value) {
	normalize := strings.TrimSpace
	if key == "traffic" || key == "yandex.allow" { // Controllers and namespaces have no capitals.
		normalize = func(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, entry := range f.entries(key, node, normalize) {
		name, value := normalize(entry.Key.Value), reflect.New(into.Type().Elem()).Elem()
		f.lines[below(key, shown(name))] = entry.Key.Line
		if below(key, name) == controllersKey { // It stands among the controllers' names.
			f.decode(controllersKey, entry.Value, reflect.ValueOf(&f.config.TrafficControllers).Elem())
			continue
		}
		if yamljson.IsNull(entry.Value) && value.Kind() == reflect.String {
			f.problemf(below(key, shown(name)), `has no value: give it one, or write "" for an empty one`)
		}
		f.decode(below(key, shown(name)), entry.Value, value)
		into.SetMapIndex(reflect.ValueOf(name), value)
	}
}

func (f *file) decodeStruct(key string, node *yaml.Node, into reflect.Value) {
	if headers, ok := reflect.TypeAssert[*promconfig.Headers](into.Addr()); ok {
		f.decodeMap(key, node, reflect.ValueOf(&headers.Headers).Elem())
		return
	}
	names, fields := fieldsOf(into)
	for _, entry := range f.entries(key, node, normalizeKey) {
		i := slices.IndexFunc(names, func(name string) bool { return normalizeKey(name) == normalizeKey(entry.Key.Value) })
		if i < 0 && node.Style == yaml.FlowStyle && yamljson.IsNull(entry.Value) && !strings.Contains(entry.Key.Value, ":") {
			// YAML reads the cd of {password: ab,cd} as a key, which must not be shown.
			f.problemAt(entry.Key.Line, key, "unknown key with no value: put a value that has a comma in quotes")
			continue
		}
		if i < 0 {
			typed := shown(entry.Key.Value)
			f.problemAt(entry.Key.Line, key, fmt.Sprintf("unknown key %s: %s", fault.Quote(typed), fault.Hint(typed, names)))
			continue
		}
		f.lines[below(key, names[i])] = entry.Key.Line
		if strings.HasSuffix(names[i], "_ref") {
			f.problemf(below(key, names[i]), "farscale has no secret manager: use %s_file", strings.TrimSuffix(names[i], "_ref"))
		}
		f.decode(below(key, names[i]), entry.Value, fields[i])
	}
}

func fieldsOf(value reflect.Value) (names []string, fields []reflect.Value) {
	for i := range value.NumField() {
		switch name, option, _ := strings.Cut(value.Type().Field(i).Tag.Get("yaml"), ","); {
		case option == "inline":
			inlineNames, inlineFields := fieldsOf(value.Field(i))
			names, fields = append(names, inlineNames...), append(fields, inlineFields...)
		case name != "":
			names, fields = append(names, name), append(fields, value.Field(i))
		}
	}
	return names, fields
}

// normalizeKey makes bearerTokenFile equal to bearer_token_file, because the file
// mixes Kubernetes' style with Prometheus's.
func normalizeKey(key string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(strings.TrimSpace(key)))
}

var afterKey = regexp.MustCompile(`(?s)([:= ]).+`)

// shown returns a key for an error message. YAML reads {password:hunter2}
// as one key, so everything after a separator is hidden.
func shown(key string) string { return afterKey.ReplaceAllString(strings.TrimSpace(key), "$1...") }

// entries returns a mapping's entries, and reports a key that is set twice.
// Two keys are the same if normalize makes them equal.
func (f *file) entries(key string, node *yaml.Node, normalize func(string) string) []yamljson.Entry {
	if node.Kind != yaml.MappingNode {
		f.problemf(key, "expected keys and values here, each written like key: value")
		return nil
	}
	var entries []yamljson.Entry
	lines := map[string]int{}
	for _, entry := range yamljson.Entries(node, normalize) {
		name := normalize(entry.Key.Value)
		if first := lines[name]; first != 0 {
			f.problemAt(entry.Key.Line, below(key, shown(entry.Key.Value)), fmt.Sprintf("already set on line %d: keep one", first))
			continue
		}
		lines[name] = entry.Key.Line
		entries = append(entries, entry)
	}
	return entries
}
