package yamljson

import (
	"bytes"
	"fmt"
	"regexp"
)

const (
	noBreakSpace = "\u00a0"

	noBreakSpaceAdvice = "replace the no-break spaces with plain ones"
	templateAdvice     = "if this is a template, render it first, as with helm template"
)

// usualCauses are tried in order. The later signs also occur in correct files.
var usualCauses = []struct {
	sign     *regexp.Regexp
	advice   string
	yamlOnly bool
}{
	{sign: regexp.MustCompile("(?m)^ *```"), advice: "remove the ``` lines of Markdown"},
	{sign: regexp.MustCompile(`(?m)^ *\t`), advice: "indent with spaces, not tabs", yamlOnly: true},
	{sign: regexp.MustCompile(`(?m)(^|[\s,])(//|/\*\s)`), advice: "start comments with #, not // or /*"},
	{sign: regexp.MustCompile(`\{\{`), advice: templateAdvice},
	{sign: regexp.MustCompile(noBreakSpace), advice: noBreakSpaceAdvice},
	{sign: regexp.MustCompile("[\u201c\u201d]"), advice: "replace the curly quotes with plain ones"},
}

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// syntaxError returns the error of the format that text was meant to be, with advice.
// jsonErr is nil if text does not start as JSON does.
func syntaxError(text []byte, yamlErr, jsonErr error) error {
	if name := unknownAnchor.FindStringSubmatch(yamlErr.Error()); name != nil {
		// The library's message quotes the name, which may be a password.
		before, _, _ := bytes.Cut(text, []byte("*"+name[1]))
		return fmt.Errorf("line %d: a value starts with * but names no anchor: put it in quotes", 1+countLineEnds(before))
	}
	err, isJSON := yamlErr, jsonErr != nil && !bytes.Contains(text, []byte("\n---"))
	if isJSON {
		err = jsonErr
	}
	for _, cause := range usualCauses {
		if (!isJSON || !cause.yamlOnly) && cause.sign.Match(text) {
			return fmt.Errorf("%w: %s", err, cause.advice)
		}
	}
	return err
}
