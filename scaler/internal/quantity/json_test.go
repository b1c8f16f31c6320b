package quantity

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farscale/farscale/internal/costtest"
)

type sample struct {
	Name  string
	Value *resource.Quantity
	Usage map[string]resource.Quantity
}

var hanging = []string{
	`{"value": "1e-999999999"}`,
	`{"VALUE":1E-999999999}`,
	`{"value": " -1.5e+999999999 "}`,
	`{"value": "1e-999999999", "value": "1"}`,
	`{"name": "a\"\\", "usage": {"cpu": "1e-999999999"}}`,
	`{"value": ` + strings.Repeat("9", 1000) + `}`,
}

func TestUnmarshalJSONRefusesWhatWouldHang(t *testing.T) {
	for _, text := range hanging {
		if err := UnmarshalJSON([]byte(text), &sample{}); !errors.Is(err, ErrOversized) {
			t.Errorf("%.60s gives %v", text, err)
		}
	}
}

func TestUnmarshalJSONKeepsTextThatOnlyLooksLikeAQuantity(t *testing.T) {
	text := []byte(`{"name": "123e4567", "value": "5e3", "usage": {"1e99999": 0.5}, "unknown": [1e-999999999, "1e-999999999"]}`)
	var got, want sample
	if err := errors.Join(UnmarshalJSON(text, &got), json.Unmarshal(text, &want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func FuzzUnmarshalJSON(f *testing.F) {
	for _, text := range hanging {
		f.Add([]byte(text))
	}
	f.Add([]byte(`{"name": "123e4567", "value": "1e-999"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		costtest.Within(t, 1<<20+1000*len(text), func() {
			var s sample
			if err := UnmarshalJSON(text, &s); err == nil && s.Value != nil {
				Float(*s.Value)
			}
		})
	})
}
