package promql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
)

const (
	// maxDepth bounds the syntax tree, which the server and the printer walk recursively.
	maxDepth = 128
	// maxOperators is checked before parsing, whose time grows with their square:
	// 16 KiB of minus signs take over a second.
	maxOperators = 1024
)

// query is a user's PromQL, with what it reads and costs.
type query struct {
	text   string
	claims []source.Claim
	depth  int
	// operators counts opening parentheses too.
	operators int
	// reach is how far from now the query reads: the most that ranges and offsets
	// add up to on the way to any selector.
	reach time.Duration
	// oldest is the earliest time that it reads through a fixed @, if any.
	oldest *time.Time
}

func parseExpr(text string) (parser.Expr, error) {
	return parser.NewParser(parser.Options{EnableExperimentalFunctions: true}).ParseExpr(text)
}

// parseQuery skips a query that is too large to parse, and returns no error for it. The
// limits come from the configuration, so withinLimits reports them when the trigger is read.
func parseQuery(text string, limits config.Limits) (query, error) {
	q := query{text: text}
	if len(text) > int(limits.Query) {
		return q, nil
	}
	if q.operators = countOperators(text); q.operators > maxOperators {
		return q, nil
	}
	expr, err := parseExpr(text)
	if err != nil {
		return q, syntaxError(text, err)
	}
	if kind := expr.Type(); kind != parser.ValueTypeVector && kind != parser.ValueTypeScalar {
		return q, fmt.Errorf("it returns a %s, not a number: write it like sum(rate(http_requests_total[2m]))", parser.DocumentedType(kind))
	}
	return q, q.survey(expr, 1, 0, nil)
}

func countOperators(text string) (count int) {
	var item parser.Item
	for lexer := parser.Lex(text); item.Typ != parser.EOF && item.Typ != parser.ERROR; {
		if lexer.NextItem(&item); item.Typ == parser.LEFT_PAREN || item.Typ.IsOperator() {
			count++
		}
	}
	return count
}

func syntaxError(text string, err error) error {
	advice := "correct it"
	switch {
	case strings.Contains(text, "{{") || strings.Contains(text, "$"):
		advice = "correct it, and fill in any template or dashboard variable"
	case strings.ContainsAny(text, "“”‘’\u00a0"):
		advice = "replace its curly quotes and no-break spaces with plain ones"
	}
	return fmt.Errorf("not valid PromQL: %s: %s", advice, fault.Clip(err.Error(), 300))
}

// survey walks the tree, and records what it reads. reach is the sum of the ranges and
// offsets above node. at is the time of the nearest @ above it, or nil for now.
func (q *query) survey(node parser.Node, depth int, reach time.Duration, at *int64) error {
	if q.depth = max(q.depth, depth); depth > maxDepth {
		return nil
	}
	var computed bool
	switch node := node.(type) {
	case *parser.Call:
		if !readsOnlyArguments(node.Func) {
			return fmt.Errorf("%s() may read series that no selector names, so it cannot be confined to a namespace: write the join out, with on() and group_left()", node.Func.Name)
		}
	case *parser.MatrixSelector:
		computed, reach = node.RangeExpr != nil, add(reach, node.Range)
	case *parser.SubqueryExpr:
		computed = node.RangeExpr != nil || node.StepExpr != nil || node.OriginalOffsetExpr != nil
		reach = add(add(reach, node.Range), node.OriginalOffset)
		if node.Timestamp != nil {
			at = node.Timestamp
		}
	case *parser.VectorSelector:
		computed, reach = node.OriginalOffsetExpr != nil, add(reach, node.OriginalOffset)
		if node.Timestamp != nil {
			at = node.Timestamp
		}
		q.claim(node)
	}
	if computed {
		return errors.New("a range or offset is computed: write it as one duration, like 5m")
	}
	q.reach = max(q.reach, reach)
	if at != nil {
		if from := time.UnixMilli(*at).Add(-reach); q.oldest == nil || from.Before(*q.oldest) {
			q.oldest = &from
		}
	}
	for child := range parser.ChildrenIter(node) {
		if err := q.survey(child, depth+1, reach, at); err != nil {
			return err
		}
	}
	return nil
}

// add counts a negative offset as distance too, and does not overflow.
func add(reach, more time.Duration) time.Duration {
	const forever = time.Duration(1<<63 - 1)
	return reach + min(more.Abs(), forever-reach)
}

// readsOnlyArguments is false for info(). New functions arrive as experimental, so
// after an upgrade of the parser they are refused until they are listed here.
func readsOnlyArguments(function *parser.Function) bool {
	return function.Name != "info" && (!function.Experimental || slices.Contains([]string{
		"double_exponential_smoothing", "end", "histogram_quantiles", "integral", "mad_over_time", "max_of", "min_of", "range",
		"sort_by_label", "sort_by_label_desc", "start", "start_timestamp", "step",
		"ts_of_first_over_time", "ts_of_last_over_time", "ts_of_max_over_time", "ts_of_min_over_time",
	}, function.Name))
}

// claim asks for every name that a selector is fixed to, or else for all metrics.
func (q *query) claim(selector *parser.VectorSelector) {
	var names []string
	for _, matcher := range selector.LabelMatchers {
		if matcher.Name == model.MetricNameLabel && matcher.Type == labels.MatchEqual && matcher.Value != "" {
			names = append(names, matcher.Value)
		}
	}
	if names == nil {
		names = []string{source.AnyName}
	}
	for _, name := range names {
		if claim := (source.Claim{Metric: name}); !slices.Contains(q.claims, claim) {
			q.claims = append(q.claims, claim)
		}
	}
}

func (q *query) withinLimits(limits config.Limits, now time.Time) error {
	switch {
	case len(q.text) > int(limits.Query):
		return fault.OverLimit("the query has %d bytes, over the limit of %d: use a recording rule, or raise limits.query in farscale's configuration", len(q.text), limits.Query)
	case q.operators > maxOperators:
		return fault.OverLimit("the query has over %d operators and parentheses: shorten it, or use a recording rule", maxOperators)
	case q.depth > maxDepth:
		return fault.OverLimit("the query nests over %d levels deep: flatten it, or use a recording rule", maxDepth)
	case q.reach > limits.QueryRange:
		return fault.OverLimit("the query's ranges and offsets add up to %s, over the limit of %s: shorten them, or raise limits.queryRange in farscale's configuration",
			model.Duration(q.reach), model.Duration(limits.QueryRange))
	case q.oldest != nil && now.Sub(*q.oldest) > limits.QueryRange:
		return fault.OverLimit("the query's @ reads further back than the limit of %s: use offset, or raise limits.queryRange in farscale's configuration", model.Duration(limits.QueryRange))
	}
	return nil
}
