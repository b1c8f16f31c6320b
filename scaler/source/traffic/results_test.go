package traffic

import (
	"fmt"
	"testing"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func TestAQueryThatIsRefusedIsNotKept(t *testing.T) {
	cfg := configAnswering(t, scraped("requests 1 namespace=shop ingress=shop service=web"))
	cfg.Limits.ReadsPerNamespace = 2
	s, view := sourceOf(t, cfg).(*traffic), sourcetest.View(t, ingressYAML("shop/shop", "nginx", "a.example/=web"))
	for i := range 20 {
		if got := sourcetest.Read(t, s, view, callerIn("shop", fmt.Sprintf("object=Ingress/shop window=%ds", 400+i))); i >= 2 {
			sourcetest.WantFault(t, got.Err, fault.ResourceExhausted, "readsPerNamespace")
		}
	}
	if kept := len(s.providers[0].(*prometheusProvider).results.entries); kept != 2 {
		t.Errorf("%d queries are kept, want 2", kept)
	}
}
