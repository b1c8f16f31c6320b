package quantity

import (
	"errors"
	"math"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]float64{
		"0": 0, "700m": 0.7, "-1.5": -1.5, ".5k": 500, "1Gi": 1 << 30, "2E": 2e18, "5e+06": 5e6, "5e+00006": 5e6,
		"1e-999": 1e-9, "1e308": 1e308, "1e999": math.Inf(1),
	} {
		if q, err := Parse(text); err != nil || Float(q) != want {
			t.Errorf("%s gives %v (%v), want %v", text, Float(q), err, want)
		}
	}
	for _, text := range []string{"", "m", "+", ".", "e5", "Gi", "ten", "10K", "1 000", "1,5", "1.2.3", "NaN"} {
		if _, err := Parse(text); err == nil || errors.Is(err, ErrOversized) {
			t.Errorf("%q gives %v, want an error of syntax", text, err)
		}
	}
}

func TestParseRefusesWhatWouldHang(t *testing.T) {
	digits := strings.Repeat("9", 1<<20)
	for _, text := range []string{"1e999999999", "1e-999999999", "-1.5E+999999999", "1e4294967296", "e-999999999", " 1e-999999999 ", digits, "0." + digits + "Ki"} {
		if _, err := Parse(text); !errors.Is(err, ErrOversized) {
			t.Errorf("%.20s gives %v", text, err)
		}
	}
}

func FuzzApproximateAgreesWithKubernetes(f *testing.F) {
	for _, number := range []string{"", "0", "007", "60", "1000", "123456789", "999999999999", "1234567890123", "1.5", "-1"} {
		for _, suffix := range []string{"", "n", "u", "m", "k", "Ki", "Mi", "K", "e3"} {
			f.Add(number + suffix)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		q, wantErr := Parse(text)
		want := q.AsApproximateFloat64()
		if got, err := Approximate([]byte(text)); (err == nil) != (wantErr == nil) || got != want && math.Abs(got-want) > want*1e-15 {
			t.Errorf("%q gives %v (%v), want %v (%v)", text, got, err, want, wantErr)
		}
	})
}

// Kubernetes parses these quickly, so they can arrive in a typed object.
func TestFloatOfAHugeExponent(t *testing.T) {
	for text, want := range map[string]float64{"1e999999999": math.Inf(1), "-1e999999999": math.Inf(-1), "0e999999999": 0} {
		if got := Float(resource.MustParse(text)); got != want {
			t.Errorf("%s gives %v, want %v", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"500m", "1.5Gi", "1e-999", "1e-999999999"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if q, err := Parse(text); err == nil && (math.IsNaN(Float(q)) || (Float(q) < 0) != (q.Sign() < 0)) {
			t.Errorf("%q gives %v", text, Float(q))
		}
	})
}
