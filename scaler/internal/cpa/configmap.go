package cpa

import "strings"

// The two modes of a rule. Each is also the ConfigMap key that holds such a rule.
const (
	Ladder = "ladder"
	Linear = "linear"
)

// IsRuleKey reports whether a ConfigMap key holds a rule. Letter case does not matter.
func IsRuleKey(key string) bool {
	return strings.EqualFold(key, Ladder) || strings.EqualFold(key, Linear)
}
