package cpa

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/yamljson"
)

const (
	nodesToReplicas      = "nodesToReplicas"
	coresToReplicas      = "coresToReplicas"
	nodesPerReplica      = "nodesPerReplica"
	coresPerReplica      = "coresPerReplica"
	minKey               = "min"
	maxKey               = "max"
	preventSinglePoint   = "preventSinglePointFailure"
	includeUnschedulable = "includeUnschedulableNodes"
)

var (
	ladderFields = []string{nodesToReplicas, coresToReplicas, includeUnschedulable}
	linearFields = []string{nodesPerReplica, coresPerReplica, minKey, maxKey, preventSinglePoint, includeUnschedulable}
)

// ParseRule reads a rule in JSON or YAML. The mode is LadderKey or LinearKey.
// A misspelt key is an error here, while CPA skips it and may scale to 0.
func ParseRule(mode, text string) (*Rule, error) {
	f, err := decodeRuleFields(mode, text)
	if err != nil {
		return nil, err
	}
	r := &Rule{IncludeUnschedulableNodes: f.flag(includeUnschedulable), IgnoredKeys: f.ignored}
	needed := nodesToReplicas + " or " + coresToReplicas + " with at least one step"
	if mode == LadderKey {
		r.ByNodes, r.ByCores = f.ladder(nodesToReplicas), f.ladder(coresToReplicas)
	} else {
		minimum, maximum := max(1, f.count(minKey, f.values[minKey])), f.count(maxKey, f.values[maxKey])
		if maximum > 0 && maximum < minimum {
			f.problemf("max %v is below min %v: raise it, or set it to 0 for none", maximum, minimum)
		}
		r.ByNodes, r.ByCores = f.linear(nodesPerReplica, minimum, maximum), f.linear(coresPerReplica, minimum, maximum)
		r.PreventSinglePointFailure = f.flag(preventSinglePoint)
		needed = nodesPerReplica + " or " + coresPerReplica + ", above 0"
	}
	switch {
	case len(f.problems) > 0:
		return nil, errors.New(fault.List(f.problems))
	case r.ByNodes == nil && r.ByCores == nil:
		return nil, errors.New("the rule is empty: set " + needed)
	}
	return r, nil
}

// ruleFields holds a rule's values by the proper spelling of their keys, and collects what is wrong with them.
type ruleFields struct {
	values   map[string]*yaml.Node
	ignored  []string
	problems []string
}

func decodeRuleFields(mode, text string) (*ruleFields, error) {
	mapping, err := decodeRuleMapping(text)
	if err != nil {
		return nil, err
	}
	known := ladderFields
	if mode == LinearKey {
		known = linearFields
	}
	f := &ruleFields{values: map[string]*yaml.Node{}}
	for _, entry := range yamljson.Entries(mapping, func(key string) string { return strings.ToLower(strings.TrimSpace(key)) }) {
		typed := strings.TrimSpace(entry.Key.Value)
		isTyped := func(field string) bool { return strings.EqualFold(field, typed) }
		switch at := slices.IndexFunc(known, isTyped); {
		case at >= 0 && f.values[known[at]] != nil:
			f.problemf("%s appears twice: keep one", known[at])
		case at >= 0 && !yamljson.IsNull(entry.Value):
			f.values[known[at]] = entry.Value
		case at >= 0:
		case slices.ContainsFunc(linearFields, isTyped):
			f.ignored = append(f.ignored, typed)
		case slices.ContainsFunc(ladderFields, isTyped):
			f.problemf("%s belongs to a ladder: put the rule under the key ladder", typed)
		default:
			f.problemf("unknown key %s: %s", fault.Quote(typed), fault.Hint(typed, known))
		}
	}
	return f, nil
}

func decodeRuleMapping(text string) (*yaml.Node, error) {
	data, err := yamljson.Text([]byte(text))
	if err != nil {
		return nil, err
	}
	switch document, err := yamljson.OnlyDocument(data); {
	case errors.Is(err, yamljson.ErrSecondDocument):
		return nil, errors.New("there is more text after the rule: remove it")
	case err != nil:
		return nil, fmt.Errorf("neither JSON nor YAML: %w", err)
	case document == nil:
		return &yaml.Node{}, nil
	case document.Kind != yaml.MappingNode:
		return nil, errors.New(`a rule is an object, such as {"nodesToReplicas": [[1, 2]]} or {"nodesPerReplica": 10}`)
	default:
		return document, nil
	}
}

func (f *ruleFields) problemf(format string, args ...any) {
	f.problems = append(f.problems, fmt.Sprintf(format, args...))
}

func (f *ruleFields) flag(key string) bool {
	if f.values[key] == nil {
		return false
	}
	text := strings.TrimSpace(f.values[key].Value)
	on, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		f.problemf("%s: %s is neither true nor false", key, fault.Quote(text))
	}
	return on
}

// number reads an absent value as 0.
func (f *ruleFields) number(key string, value *yaml.Node) float64 {
	if value == nil {
		return 0
	}
	text := yamljson.Resolve(value).Value
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) || number < 0 {
		f.problemf("%s: %s is not a number of 0 or more, such as 2 or 1.5", key, fault.Quote(text))
		return 0
	}
	return number
}

func (f *ruleFields) count(key string, value *yaml.Node) float64 {
	count := f.number(key, value)
	if count != math.Trunc(count) || count > math.MaxInt32 {
		f.problemf("%s: %v is not a whole number up to %d", key, count, math.MaxInt32)
	}
	return count
}

func (f *ruleFields) linear(key string, minimum, maximum float64) Term {
	if perReplica := f.number(key, f.values[key]); perReplica > 0 {
		return Linear{perReplica, minimum, maximum}
	}
	return nil
}

func (f *ruleFields) ladder(key string) Term {
	table := f.values[key]
	if table == nil {
		return nil
	}
	isNoPair := func(n *yaml.Node) bool {
		n = yamljson.Resolve(n)
		return n.Kind != yaml.SequenceNode || len(n.Content) != 2
	}
	if table.Kind != yaml.SequenceNode || slices.ContainsFunc(table.Content, isNoPair) {
		f.problemf("%s must be a list of [threshold, replicas] steps, such as [[1, 2], [8, 3]]", key)
		return nil
	}
	var steps Ladder
	for _, pair := range table.Content {
		pair = yamljson.Resolve(pair)
		steps = append(steps, Step{f.count(key, pair.Content[0]), f.count(key, pair.Content[1])})
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(a.Threshold, b.Threshold) })
	steps = slices.Compact(steps)
	for i := 1; i < len(steps); i++ {
		if steps[i].Threshold == steps[i-1].Threshold {
			f.problemf("%s gives both %v and %v replicas at %v: keep one step", key, steps[i-1].Replicas, steps[i].Replicas, steps[i].Threshold)
		}
	}
	if len(steps) == 0 {
		return nil
	}
	return steps
}
