package diagnose

import (
	"fmt"
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/costtest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// crowds return the manifests of one namespace with count triggers.
var crowds = map[string]func(count int) string{
	"a target each": func(count int) string {
		return repeat(count, func(name string) string {
			return fixture.ScaledObject{Name: name, Triggers: []string{exactly(2)}}.String() + fixture.Deployment{Name: name, Replicas: 2}.String() + "---\n" +
				hpaOn("keda-hpa-"+name, strings.Replace(ownedByIt, ": it", ": "+name, 1), strings.Replace(hpaOnWeb, "web", name, 1), "") + "\n"
		})
	},
	"one target": func(count int) string {
		return web(2) + repeat(count, func(name string) string {
			return fixture.ScaledObject{Name: name, Target: "name: web", Triggers: []string{exactly(2)}}.String() + "---\n" + hpaOn(name, "", hpaOnWeb, "") + "\n"
		})
	},
	"one ScaledObject": func(count int) string {
		return web(2) + scaler(onWeb, repeat(count, func(string) string { return "{type: external, metadata: {source: cluster, configMap: absent}}," }))
	},
}

func repeat(count int, text func(name string) string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(text(fmt.Sprint("app-", i)))
	}
	return all.String()
}

// explainingAll returns the work of explain -A.
func explainingAll(tb testing.TB, manifests string, count int) func() {
	e := engineOn(tb, sourcetest.View(tb, oneNode, manifests))
	return func() {
		response, err := new(Diagnoser).Explain(tb.Context(), e, Query{})
		triggers := 0
		for _, o := range response.GetScaledObjects() {
			triggers += len(o.GetTriggers())
		}
		if err != nil || triggers != count {
			tb.Fatalf("%d of %d triggers are explained: %v", triggers, count, err)
		}
	}
}

func TestWorkGrowsWithTheNamespace(t *testing.T) {
	for name, crowd := range crowds {
		t.Run(name, func(t *testing.T) {
			costtest.Linear(t, 100, func(count int) func() { return explainingAll(t, crowd(count), count) })
		})
	}
}

func BenchmarkExplainAll(b *testing.B) {
	for name, crowd := range crowds {
		for _, count := range []int{200, 2000} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for manifests := crowd(count); b.Loop(); {
					explainingAll(b, manifests, count)()
				}
			})
		}
	}
}

func TestATargetNeedsAName(t *testing.T) {
	for _, uid := range []string{"uid: it", ""} {
		got := explainIt(t, fixture.ScaledObject{Name: "it", Target: "name: ''", Metadata: uid, Triggers: []string{exactly(2)}}.String())
		if f := got.GetFindings(); len(f) != 1 || f[0].GetCode() != "TargetNotFound" || f[0].GetSeverity() != "error" || got.GetReplicas() != nil {
			t.Errorf("with %q: got %v", uid, got)
		}
	}
}
