package source

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
)

// Metadata is a trigger's keys, read one at a time. On a bad value, a method records the
// problem and returns the zero value, so that one error can list every bad key.
type Metadata struct {
	entries  map[string]entry // By lower-case key.
	known    []string
	problems []string
	// overLimit says that one of the problems is a limit.
	overLimit bool

	selectorRequirements, selectorValues int
}

// maxUnknownKeys is more than fit in a message. Finding advice for one takes a search.
const maxUnknownKeys = 100

type entry struct{ key, value string }

// NewMetadata matches keys in any letter case, trims the spaces around values, and treats an
// empty value as unset.
func NewMetadata(raw map[string]string) *Metadata {
	m := &Metadata{entries: make(map[string]entry, len(raw))}
	m.SetLimits(config.Default().Limits)
	for _, typed := range slices.Sorted(maps.Keys(raw)) {
		e := entry{trim(typed), trim(raw[typed])}
		if e.value == "" {
			continue
		}
		folded := strings.ToLower(e.key)
		if twin, found := m.entries[folded]; found && twin.value != e.value {
			m.Problemf("%s and %s are the same key: keep one", fault.Quote(twin.key), fault.Quote(e.key))
		}
		m.entries[folded] = e
	}
	return m
}

// SetLimits replaces the default limits. Call it before reading a key.
func (m *Metadata) SetLimits(limits config.Limits) {
	m.selectorRequirements, m.selectorValues = limits.SelectorRequirements, limits.SelectorValues
}

func trim(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), "\ufeff"))
}

// Text returns a key's value, or "". Reading a key, with any method, marks it as known.
func (m *Metadata) Text(key string) string {
	if !slices.Contains(m.known, key) {
		m.known = append(m.known, key)
	}
	return m.entries[strings.ToLower(key)].value
}

// Has reports whether a key is set.
func (m *Metadata) Has(key string) bool { return m.Text(key) != "" }

// Require records a problem unless key is set. The advice says what to set it to.
func (m *Metadata) Require(key, advice string) {
	if !m.Has(key) {
		m.Problemf("%s is missing: %s", key, advice)
	}
}

// OneOf returns the one of keys that is set. It records a problem, and returns
// "", when none or several are.
func (m *Metadata) OneOf(keys ...string) string {
	set := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !m.Has(key) })
	switch len(set) {
	case 1:
		return set[0]
	case 0:
		m.Problemf("set one of %s", strings.Join(keys, ", "))
	default:
		m.Problemf("%s exclude each other: keep one", strings.Join(set, " and "))
	}
	return ""
}

// Forbid records a problem if key is set. The reason says why it cannot be.
func (m *Metadata) Forbid(key, reason string) {
	if m.Has(key) {
		m.Problemf("remove %s: %s", key, reason)
	}
}

// Known returns the keys that have been asked for.
func (m *Metadata) Known() []string { return m.known }

// Excuse keeps keys from being reported as unknown. Use it when another problem makes it
// impossible to tell which keys are valid.
func (m *Metadata) Excuse(keys []string) {
	for _, key := range keys {
		delete(m.entries, strings.ToLower(key))
	}
}

// Problemf records what is wrong, and what to do about it.
func (m *Metadata) Problemf(format string, args ...any) {
	m.problems = append(m.problems, fmt.Sprintf(format, args...))
}

// Parsed returns a key's value as parse reads it, and whether it is set and valid.
func Parsed[T any](m *Metadata, key string, parse func(string) (T, error)) (T, bool) {
	var none T
	text := m.Text(key)
	if text == "" {
		return none, false
	}
	value, err := parse(text)
	if err != nil {
		m.Problemf("%s: %v", key, err)
		m.overLimit = m.overLimit || fault.ClassOf(err) == fault.ResourceExhausted
		return none, false
	}
	return value, true
}

// Err returns one fault that lists every problem and every unknown key, or nil. It is
// InvalidArgument, unless a value is past a limit. It never shows an unknown key's value,
// which may be a secret.
func (m *Metadata) Err() error {
	var problems, withoutAdvice []string
	for _, key := range m.unknownKeys() {
		if advice := m.adviceFor(key); advice != "" {
			problems = append(problems, fmt.Sprintf("unknown key %s: %s", fault.Quote(key), advice))
		} else {
			withoutAdvice = append(withoutAdvice, fault.Quote(key))
		}
	}
	problems = append(problems, m.problems...)
	if len(withoutAdvice) > 0 {
		problems = append(problems, fmt.Sprintf("unknown key %s: the keys are %s", strings.Join(withoutAdvice, ", "), strings.Join(m.known, ", ")))
	}
	if len(problems) == 0 {
		return nil
	}
	message := fault.Clip(strings.Join(problems, "; "), fault.MaxLineBytes)
	if m.overLimit {
		return fault.OverLimit("%s", message)
	}
	return fault.Invalid("%s", message)
}

func (m *Metadata) unknownKeys() []string {
	var unknown []string
	for _, e := range m.entries {
		if !slices.ContainsFunc(m.known, func(known string) bool { return strings.EqualFold(known, e.key) }) {
			unknown = append(unknown, e.key)
		}
	}
	slices.Sort(unknown)
	return unknown[:min(len(unknown), maxUnknownKeys)]
}

// kedaKeys maps the keys of KEDA's built-in scalers to farscale's keys for the same setting.
var kedaKeys = map[string]string{
	"threshold":           "targetValue",
	"value":               "targetValue",
	"activationthreshold": "activationTargetValue",
	"activationvalue":     "activationTargetValue",
	"containername":       "container",
	"serveraddress":       "server",
	"ignorenullvalues":    "onMissing",
}

func (m *Metadata) adviceFor(key string) string {
	folded := strings.ToLower(key)
	ours, isKEDAKey := kedaKeys[folded]
	switch {
	case ours == "targetValue" && slices.Contains(m.known, "targetUtilization"):
		return "use targetValue or targetUtilization"
	case isKEDAKey && slices.Contains(m.known, ours):
		return "use " + ours
	case isKEDAKey:
		return "farscale calls it " + ours + ", and this source has no such key"
	case slices.Contains([]string{"cacert", "tlsclientcert", "tlsclientkey"}, folded):
		return "KEDA reads it only from a TriggerAuthentication, so use authenticationRef"
	case folded == "metrictype":
		return "it belongs beside the trigger's type, not under metadata"
	case strings.HasSuffix(folded, "fromenv"):
		return "farscale takes no value from the environment, so write it in the trigger"
	}
	if nearest := fault.Nearest(key, m.known); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return ""
}
