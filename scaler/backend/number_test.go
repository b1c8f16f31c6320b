package backend_test

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/farscale/farscale/scaler/backend"
)

func TestParseNumber(t *testing.T) {
	for _, want := range []float64{0, -1.5, math.MaxFloat64, -math.SmallestNonzeroFloat64, math.Inf(1)} {
		for _, format := range []byte("fe") {
			text := strconv.FormatFloat(want, format, -1, 64)
			if got, err := backend.ParseNumber([]byte(text)); err != nil || got != want {
				t.Errorf("%s: got %v, %v", text, got, err)
			}
		}
	}
	for _, text := range []string{"", "null", "1k", "0x1p4", "1_0", "1e999999999", "0." + strings.Repeat("1", 600)} {
		if got, err := backend.ParseNumber([]byte(text)); err == nil {
			t.Errorf("%.20s: got %v", text, got)
		}
	}
}
