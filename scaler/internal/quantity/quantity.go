// Package quantity reads Kubernetes quantities from text that cannot be trusted.
// Kubernetes' own code expands 1e-999999999 digit by digit, and so never returns.
package quantity

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	maxLength = 100
	// Three digits are enough for every float64.
	maxExponentDigits = 3
)

// ErrOversized is the error for text that is Oversized.
var ErrOversized = errors.New("the quantity has too many digits, or too long an exponent: write it like 0.1, 500m or 1Gi")

// Parse is resource.ParseQuantity, but always returns quickly. It also refuses a
// sign or a suffix with no number, such as "m", which Kubernetes reads as 0.
func Parse(text string) (resource.Quantity, error) {
	if Oversized(text) {
		return resource.Quantity{}, ErrOversized
	}
	if number, _ := split(text); !strings.ContainsAny(number, "0123456789") {
		return resource.Quantity{}, resource.ErrNumeric
	}
	return resource.ParseQuantity(text) //nolint:forbidigo // This is the guard.
}

// Approximate is Parse and AsApproximateFloat64. It is quick for what metrics-server writes: digits and a suffix.
func Approximate(text []byte) (float64, error) {
	const exactDigits = 12 // Even in KiB, a float64 holds that many.
	digits, whole := 0, 0.0
	for ; digits < min(len(text), exactDigits) && '0' <= text[digits] && text[digits] <= '9'; digits++ {
		whole = 10*whole + float64(text[digits]-'0')
	}
	if digits > 0 {
		switch string(text[digits:]) {
		case "":
			return whole, nil
		case "n":
			return whole * 1e-9, nil
		case "u":
			return whole * 1e-6, nil
		case "m":
			return whole * 1e-3, nil
		case "Ki":
			return whole * (1 << 10), nil
		}
	}
	q, err := Parse(string(text))
	return q.AsApproximateFloat64(), err
}

// Oversized reports whether text looks like a quantity that would be slow to parse
// or to calculate with. It does not allocate, so it can check every string of an object.
func Oversized(text string) bool {
	number, suffix := split(strings.TrimSpace(text))
	if len(number) > maxLength {
		return true
	}
	if suffix == "" || (suffix[0] != 'e' && suffix[0] != 'E') {
		return false
	}
	exponent := strings.TrimLeft(suffix[1:], "+-0")
	return len(exponent) > maxExponentDigits && strings.TrimLeft(exponent, "0123456789") == ""
}

func split(text string) (number, suffix string) {
	end := 0
	for end < len(text) && isNumeric(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

func isNumeric(c byte) bool { return c == '+' || c == '-' || c == '.' || ('0' <= c && c <= '9') }

// Float returns the float64 nearest to q, or an infinity if q is out of range.
// With AsApproximateFloat64, 700m would be above a threshold of 0.7.
func Float(q resource.Quantity) float64 {
	if q.IsZero() {
		return 0
	}
	if approximate := q.AsApproximateFloat64(); math.IsInf(approximate, 0) {
		return approximate
	}
	value, _ := strconv.ParseFloat(q.AsDec().String(), 64) // The only possible error comes with an infinity.
	return value
}
