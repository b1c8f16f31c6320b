package promql

import (
	"maps"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/farscale/farscale/scaler/fault"
)

// confinement is what every selector of a query must match.
type confinement struct {
	label, namespace string
	// matchers are the administrator's.
	matchers map[string]string
}

// confine returns the query with the confinement's matchers added to every selector.
// The user's own matchers stay, so they can only narrow what is read.
func confine(text string, c confinement) (parser.Expr, error) {
	if c.namespace == "" {
		return nil, fault.Invalid("there is no namespace to confine the query to: set namespace")
	}
	expr, err := parseExpr(text)
	if err != nil {
		return nil, fault.Invalid("query: %w", syntaxError(text, err))
	}
	required := []*labels.Matcher{labels.MustNewMatcher(labels.MatchEqual, c.label, c.namespace)}
	for _, label := range slices.Sorted(maps.Keys(c.matchers)) {
		required = append(required, labels.MustNewMatcher(labels.MatchEqual, label, c.matchers[label]))
	}

	var selectors []*parser.VectorSelector
	parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
		switch node := node.(type) {
		case *parser.VectorSelector:
			selectors = append(selectors, node)
		case *parser.NumberLiteral:
			node.Duration = false // Printed as a duration, it could lose a millisecond.
		}
		return nil
	})
	for _, selector := range selectors {
		for _, matcher := range required {
			if err := c.require(selector, matcher); err != nil {
				return nil, err
			}
		}
	}
	return expr, nil
}

// require refuses a selector that contradicts the matcher. It would match nothing,
// which "or vector(0)" and onMissing would turn into a wrong number.
func (c confinement) require(selector *parser.VectorSelector, required *labels.Matcher) error {
	present := false
	for _, own := range selector.LabelMatchers {
		switch {
		case own.Name != required.Name:
		case own.Matches(required.Value):
			present = present || own.Type == labels.MatchEqual
		case own.Name == c.label:
			return fault.Invalid("the query has %s, but is confined to %s: remove that matcher, and set the trigger's namespace or namespaceLabel to read elsewhere",
				fault.Clip(own.String(), 100), required)
		default:
			return fault.Invalid("the query has %s, but this server is confined to %s: remove that matcher, or name another server", fault.Clip(own.String(), 100), required)
		}
	}
	if !present {
		selector.LabelMatchers = append(selector.LabelMatchers, required)
	}
	return nil
}
