package cpa

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The ConfigMap keys that hold a rule. The key says which kind of rule it is.
const (
	LadderKey = "ladder"
	LinearKey = "linear"
)

// maxRuleBytes limits the parsing that any ConfigMap in the cluster can cause.
const maxRuleBytes = 64 << 10

// Most ConfigMaps hold no rule, so they share one error.
var errNoRule = errors.New("it holds no rule: give it the key ladder or linear")

// IsRuleKey reports whether a ConfigMap key holds a rule. Letter case does not matter.
func IsRuleKey(key string) bool {
	return strings.EqualFold(key, LadderKey) || strings.EqualFold(key, LinearKey)
}

// RuleKeys returns the keys of a ConfigMap's data that hold a rule, sorted.
func RuleKeys(data map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool { return !IsRuleKey(key) })
}

// RuleIn parses the one rule in a ConfigMap's data.
func RuleIn(data map[string]string) (*Rule, error) {
	keys := RuleKeys(data)
	switch {
	case len(keys) == 0:
		return nil, errNoRule
	case len(keys) > 1:
		return nil, fmt.Errorf("it holds %s: keep one", strings.Join(keys, " and "))
	case len(data[keys[0]]) > maxRuleBytes:
		return nil, fmt.Errorf("%s is over %d bytes: shorten it", keys[0], maxRuleBytes)
	}
	rule, err := ParseRule(strings.ToLower(keys[0]), data[keys[0]])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keys[0], err)
	}
	return rule, nil
}
