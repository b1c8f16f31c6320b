package promql

import (
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// What the server stores is unknown, so work is measured on usual data.
const (
	// usualInterval is the time between samples, and the step of a subquery that names none.
	usualInterval   = 15 * time.Second
	usualLabelBytes = 128
)

// work is what a query asks of the server if each selector matches one series. It is
// counted in floats, which cannot overflow into a small number.
type work struct {
	// steps counts the values that all parts of the query compute.
	steps float64
	// samples counts the stored samples that its ranges read.
	samples float64
	// labelBytes is the most text that it writes into the labels of any part's result.
	labelBytes float64
	// patterns are the regular expressions of label_replace, which only the server compiles.
	patterns []string

	// longestLabel is the longest value that a selector is known to match.
	longestLabel float64
}

// evaluation says how often a part of a query is evaluated.
type evaluation struct {
	times float64
	// span is the sum of the subqueries' ranges around it.
	span time.Duration
}

// result bounds what a part of a query returns at one step.
type result struct {
	series float64
	// copies is how many series it has made out of one.
	copies float64
	// written has the length of each label that it has written.
	written map[string]float64
}

// workOf needs a tree whose depth has been checked.
func workOf(expr parser.Expr) work {
	w := work{longestLabel: usualLabelBytes}
	w.evaluate(expr, evaluation{times: 1})
	return w
}

func (w *work) evaluate(node parser.Node, at evaluation) result {
	times := at.times
	switch node := node.(type) {
	case *parser.StringLiteral:
		return result{}
	case *parser.SubqueryExpr:
		// Each step around a subquery reads all of its steps, so nested ones multiply. What is
		// inside runs over the whole outer range, even where the outer steps skip most of it.
		step := stepOf(node)
		at.span = add(at.span, node.Range)
		at.times = stepsIn(at.span, step)
		times = max(times*stepsIn(node.Range, step), at.times)
	case *parser.MatrixSelector:
		w.samples += at.times * stepsIn(node.Range, usualInterval)
	case *parser.VectorSelector:
		for _, matcher := range node.LabelMatchers {
			if matcher.Type == labels.MatchEqual { // absent() returns these as labels.
				w.longestLabel = max(w.longestLabel, float64(len(matcher.Value)))
			}
		}
	}

	r := w.evaluateChildren(node, at)
	switch node := node.(type) {
	case *parser.AggregateExpr:
		if node.Op == parser.COUNT_VALUES { // Each step's value may become a new series.
			r.multiply(at.times)
			r.write(stringOf(node.Param), 0)
		}
	case *parser.Call:
		w.call(node, &r)
	}

	w.steps += times * r.series
	bytes := 0.0
	for name, length := range r.written {
		bytes += float64(len(name)) + length
	}
	w.labelBytes = max(w.labelBytes, bytes*r.copies)
	return r
}

func (w *work) evaluateChildren(node parser.Node, at evaluation) result {
	binary, _ := node.(*parser.BinaryExpr)
	r := result{copies: 1}
	for child := range parser.ChildrenIter(node) {
		from := w.evaluate(child, at)
		if binary != nil && binary.Op == parser.LOR {
			from.series += r.series
		}
		r.series, r.copies = max(r.series, from.series), max(r.copies, from.copies)
		if r.written == nil {
			r.written = from.written
			continue
		}
		for name, length := range from.written {
			r.write(name, length)
		}
	}
	r.series = max(r.series, 1)
	return r
}

// call follows the functions that make labels or series. The parser has checked their arguments.
func (w *work) call(call *parser.Call, r *result) {
	argument := func(i int) string { return stringOf(call.Args[i]) }
	lengthOf := func(label string) float64 { return max(w.longestLabel, r.written[label]) }
	switch call.Func.Name {
	case "label_replace":
		replacement := argument(2)
		length := float64(len(replacement))
		if references := strings.Count(replacement, "$"); references > 0 {
			length += float64(references) * lengthOf(argument(3))
		}
		r.write(argument(1), length)
		w.patterns = append(w.patterns, argument(4))
	case "label_join":
		length := 0.0
		for i := 3; i < len(call.Args); i++ {
			length += float64(len(argument(2))) + lengthOf(argument(i))
		}
		r.write(argument(1), length)
	case "histogram_quantiles":
		r.multiply(float64(len(call.Args) - 2))
		r.write(argument(1), 0)
	}
}

func stepOf(subquery *parser.SubqueryExpr) time.Duration {
	if subquery.Step <= 0 {
		return usualInterval
	}
	return max(subquery.Step, time.Millisecond)
}

func stepsIn(span, step time.Duration) float64 { return float64(max(1, span/step)) }

func (r *result) multiply(by float64) { r.series, r.copies = r.series*by, r.copies*by }

// write keeps the longer length, because a replacement that does not match changes nothing.
func (r *result) write(label string, length float64) {
	if r.written == nil {
		r.written = map[string]float64{}
	}
	r.written[label] = max(r.written[label], length)
}

func stringOf(expr parser.Expr) string {
	switch expr := expr.(type) {
	case *parser.ParenExpr:
		return stringOf(expr.Expr)
	case *parser.StringLiteral:
		return expr.Val
	}
	return ""
}
