package source

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/quantity"
	"github.com/farscale/farscale/scaler/kube"
)

// KEDA passes numbers to the HPA as int64 thousandths.
const (
	MinTarget = 0.001
	MaxValue  = 9e15
)

// Enum returns the choice that key is set to, in any letter case, or "" if key is unset.
func Enum[T ~string](m *Metadata, key string, choices ...T) T {
	choice, _ := Parsed(m, key, func(text string) (T, error) {
		names := make([]string, len(choices))
		for i, choice := range choices {
			if names[i] = string(choice); strings.EqualFold(text, names[i]) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("%s is unknown: %s", fault.Quote(text), fault.Hint(text, names))
	})
	return choice
}

// Bool returns whether key is set to true.
func (m *Metadata) Bool(key string) bool {
	on, _ := Parsed(m, key, ParseBool)
	return on
}

// ParseBool reads true or false, in any letter case.
func ParseBool(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, fmt.Errorf("%s is neither true nor false", fault.Quote(text))
	}
	return on, nil
}

// TargetValue returns the required key targetValue.
func (m *Metadata) TargetValue() float64 {
	m.Require("targetValue", "set it to what one replica should carry")
	target, _ := Parsed(m, "targetValue", ParseTarget)
	return target
}

// ZeroOnMissing returns whether onMissing reads an absent metric as 0.
func (m *Metadata) ZeroOnMissing() bool { return Enum(m, "onMissing", "error", "zero") == "zero" }

// Duration returns a length of time such as 90s, or fallback.
func (m *Metadata) Duration(key string, fallback time.Duration) time.Duration {
	duration, ok := Parsed(m, key, func(text string) (time.Duration, error) {
		duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || duration < 0 {
			return 0, fmt.Errorf("%s is not a length of time: write it with a unit, like 90s or 2m", fault.Quote(text))
		}
		return duration, nil
	})
	if !ok {
		return fallback
	}
	return duration
}

// Selector returns a label selector. If key is unset, the selector matches everything.
func (m *Metadata) Selector(key string) labels.Selector {
	selector, ok := Parsed(m, key, func(text string) (labels.Selector, error) {
		if strings.Count(text, ",") >= m.selectorValues || countRequirements(text) > m.selectorRequirements {
			return nil, fault.OverLimit("it has over %d requirements, or over %d values: select by a label that the objects share, or raise limits.selectorRequirements or limits.selectorValues in farscale's configuration",
				m.selectorRequirements, m.selectorValues)
		}
		selector, err := labels.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s is not a label selector: write it like app=web,tier!=canary (%s)", fault.Quote(text), fault.Clip(err.Error(), 160))
		}
		return selector, nil
	})
	if !ok {
		return labels.Everything()
	}
	return selector
}

// countRequirements leaves out the commas within a set, as in "zone in (a,b)".
func countRequirements(selector string) int {
	count, inSet := 1, false
	for _, c := range []byte(selector) {
		if inSet = c == '(' || inSet && c != ')'; c == ',' && !inSet {
			count++
		}
	}
	return count
}

// Ref returns an object's kind/name, or nil.
func (m *Metadata) Ref(key string) *kube.Ref {
	if ref, ok := Parsed(m, key, kube.ParseRef); ok {
		return &ref
	}
	return nil
}

// ParseTarget reads a quantity that KEDA can pass on as a target. Like KEDA, it
// keeps three decimals.
func ParseTarget(text string) (float64, error) {
	target, err := ParseQuantity(text)
	if err == nil && target < MinTarget {
		return 0, fmt.Errorf("%s is too small: KEDA keeps three decimals, so use at least %v", fault.Quote(text), MinTarget)
	}
	// A source keeps the count steady by reporting target*replicas. That works only
	// if its target is exactly the HPA's.
	if target < 1e9 {
		target = math.Round(target*1000) / 1000
	}
	return target, err
}

// ParseQuantity reads a Kubernetes quantity that is not negative.
func ParseQuantity(text string) (float64, error) {
	if strings.Contains(text, ",") {
		return 0, fmt.Errorf("%s has a comma, which could mark decimals or thousands: write 1.5 or 1500", fault.Quote(text))
	}
	parsed, err := quantity.Parse(text)
	if err != nil {
		return 0, fmt.Errorf("%s is not a quantity: write it like 100, 0.5, 500m, 10k or 1Gi (the suffix's letter case matters)", fault.Quote(text))
	}
	value := quantity.Float(parsed)
	switch {
	case value < 0:
		return 0, errors.New("it must not be negative")
	case value > MaxValue:
		return 0, fmt.Errorf("%s is too large: KEDA takes at most %v", fault.Quote(text), MaxValue)
	}
	return value, nil
}

// Number prints a value for people, with at most the three decimals that the HPA sees.
func Number(value float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', 3, 64), "0"), ".")
}
