package yamljson

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// describe returns each document as its line and its JSON.
func describe(data string) (string, error) {
	text, err := Text([]byte(data))
	if err != nil {
		return "", err
	}
	var documents []string
	for node, err := range Documents(text) {
		if err != nil {
			return "", err
		}
		var tree any
		if err := node.Decode(&tree); err != nil {
			return "", err
		}
		encoded, err := json.Marshal(tree)
		if err != nil {
			return "", err
		}
		documents = append(documents, fmt.Sprintf("%d:%s", node.Line, encoded))
	}
	return strings.Join(documents, " "), nil
}

func TestDocuments(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "",
		"# nothing\n---\nnull\n":            "",
		"\ufeffa: 1\r\n---\r\n\ufeffb: 2\r": `1:{"a":1} 3:{"b":2}`,
		"\xff\xfea\x00:\x00 \x001\x00":      `1:{"a":1}`,
		"\n\t{\n\t\"a\"\n\t:\t[1.5, true, null, \"1\"]\n}": `2:{"a":[1.5,true,null,"1"]}`,
		`{"a": "\/\ud83d\ude00"}`:                          `1:{"a":"/😀"}`,
		"{\"a\": 1}{}\n\nnull\n[\n2]":                      `1:{"a":1} 1:{} 4:[2]`,
		"{\"a\": 1}\n---\n{\"b\": 2}":                      `1:{"a":1} 3:{"b":2}`,
		"{\"a\": 1, # why\n\tb: [2,],}":                    `1:{"a":1,"b":[2]}`,
		"a: &x {b: 1}\nc: {<<: *x}":                        `1:{"a":{"b":1},"c":{"b":1}}`,
	} {
		if got, err := describe(text); err != nil || got != want {
			t.Errorf("%q gives %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestErrorsGiveAdviceAndRepeatNoText(t *testing.T) {
	manyAliases := "a0: &a0 [Z, Z]\n"
	for i := range 80 {
		manyAliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		"```yaml\na: Z\n```":                 "remove the ``` lines",
		"a: '{{ Z }}'\nb:\n\tc: Z":           "line 3: found character that cannot start any token: indent with spaces",
		"// Z\n{}":                           "start comments with #",
		"{\n\t\"a\": 1, // Z\n\t\"b\": 2\n}": "json: line 2, column 10: unexpected character: start comments with #",
		"a: {{ .Values.Z }}":                 "line 1: a key is not plain text: if this is a template",
		"a:\u00a0Z\nb: 1\n":                  "no-break spaces",
		"{\"a\": \u201cZ\", \"b\": [\u201d}": "curly quotes",
		"spec:\n\u00a0 replicas: Z":          "line 2: this line is not indented with spaces: replace the no-break spaces",
		"a: 1\nb: *Z":                        "line 2: a value starts with *",
		"{}\n{\"a\": \"b\" Z}":               "json: line 2, column 11: unexpected character",
		`{"a": "Z`:                           "cut short",
		"{a: 1}\n{b: Z}":                     "yaml: line",
		"{\"a\": 1}\n---\na: b: Z":           "yaml: line 3",
		"<<: Z":                              "line 1: << merges only keys and values",
		"&Z [*Z]":                            "use fewer aliases",
		manyAliases:                          "use fewer aliases",
		"Z\xfcrich":                          "save it as UTF-8",
	} {
		if _, err := describe(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Z") {
			t.Errorf("%.60q gives %v, want %q and none of the text", text, err, want)
		}
	}
}

func TestEntries(t *testing.T) {
	document, err := OnlyDocument([]byte("- &a {x: 1, y: 1, z: &one 1}\n- &b {<<: *a, Y: 2}\n- {<<: [*b, {z: 4, w: 4}], X: 3, x: *one}"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, entry := range Entries(document.Content[2], strings.ToLower) {
		got = append(got, entry.Key.Value+"="+entry.Value.Value)
	}
	if want := []string{"X=3", "x=1", "Y=2", "z=1", "w=4"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// FuzzDocuments checks that both ways of reading JSON agree, and that a walk through every alias ends.
func FuzzDocuments(f *testing.F) {
	f.Add("{\"a\": [1, \"\\/\"]}\n\n[{}]")
	f.Add("a: &x {b: [1]}\nc: {<<: [*x]}")
	f.Add("[1]]")
	var walk func(node *yaml.Node)
	walk = func(node *yaml.Node) {
		if node = Resolve(node); node.Kind == yaml.MappingNode {
			Entries(node, strings.ToLower)
		}
		for _, child := range node.Content {
			walk(child)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got, want []int
		values, isJSON := JSONValues([]byte(text))
		for _, value := range values {
			if value.Value != nil {
				want = append(want, value.Line)
			}
		}
		for node, err := range Documents([]byte(text)) {
			if err == nil {
				walk(node)
				got = append(got, node.Line)
			}
		}
		if isJSON && !reflect.DeepEqual(got, want) {
			t.Errorf("%q has documents on lines %v, but JSON values on %v", text, got, want)
		}
	})
}
