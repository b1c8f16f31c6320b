package custommetric_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

type keys = map[string]string

func ago(age time.Duration) string {
	return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC).Add(-age).Format(time.RFC3339)
}

// sample is a v1beta2 list with one value of the metric "requests" in shop.
func sample(object, value string, age time.Duration) string {
	kind, name, _ := strings.Cut(object, "/")
	return fmt.Sprintf(`{apiVersion: custom.metrics.k8s.io/v1beta2, kind: MetricValueList, items: [
  {describedObject: {kind: %s, name: %s, namespace: shop}, metric: {name: requests}, timestamp: %q, value: %s}]}`, kind, name, ago(age), value)
}

// read goes through the engine, which holds the count when a sum lacks some pods.
func read(t *testing.T, extra keys, documents ...string) sourcetest.Result {
	t.Helper()
	metadata := keys{"source": "customMetric", "metricName": "requests", "targetValue": "100"}
	maps.Copy(metadata, extra)
	view := sourcetest.View(t, append(documents, sample("Service/clock", "0", 0))...)
	result, evidence, err := enginetest.New(t, view, config.Default()).Explain(t.Context(), source.Caller{Namespace: "shop", Name: "web", Metadata: metadata})
	return sourcetest.Result{Reading: source.Reading{Value: result.Value, At: result.At}, Evidence: *evidence, Err: err}
}

type outcome struct {
	value  float64
	class  fault.Class
	phrase string
}

func (want outcome) check(t *testing.T, got sourcetest.Result) {
	t.Helper()
	if want.class != "" {
		sourcetest.WantFault(t, got.Err, want.class, want.phrase)
	} else if got.Err != nil || got.Value != want.value || got.At.IsZero() {
		t.Errorf("got %v at %v (%v), want %v", got.Value, got.At, got.Err, want.value)
	}
}

func noData(phrase string) outcome  { return outcome{0, fault.FailedPrecondition, phrase} }
func invalid(phrase string) outcome { return outcome{0, fault.InvalidArgument, phrase} }

func TestObjects(t *testing.T) {
	snapshot := []string{
		sample("Ingress/web", "35k", 0), sample("Ingress/tenth", "300m", 0), sample("Ingress/bare", "11", 0),
		sample("Ingress/edge", "1", 3*time.Minute), sample("Ingress/stale", "1", 3*time.Minute+time.Second),
		sample("Ingress/nan", "-9223372036854775808m", 0), sample("Ingress/blank", "null", 0), `
apiVersion: custom.metrics.k8s.io/v1beta1
kind: MetricValueList
items:
- {describedObject: {kind: Service, name: api, namespace: shop}, metricName: requests, selector: {matchLabels: {code: "200"}}, value: "30"}
- {describedObject: {kind: Service, name: api, namespace: shop}, metricName: requests, selector: {matchLabels: {code: "500"}}, value: "5"}
- {describedObject: {kind: Ingress, name: web, namespace: other}, metricName: requests, value: "500"}`,
	}
	for name, c := range map[string]struct {
		keys keys
		want outcome
	}{
		"absent object":   {keys{"object": "Ingress/web"}, outcome{value: 35000}},
		"short name":      {keys{"OBJECT": " ing/Web "}, outcome{value: 35000}},
		"exact decimals":  {keys{"object": "ing/tenth"}, outcome{value: 0.3}},
		"bare number":     {keys{"object": "ing/bare"}, outcome{value: 11}},
		"v1beta1":         {keys{"object": "svc/api"}, outcome{value: 35}},
		"metric selector": {keys{"object": "svc/api", "metricSelector": "code=500"}, outcome{value: 5}},
		"just fresh":      {keys{"object": "ing/edge"}, outcome{value: 1}},
		"zero":            {keys{"object": "ing/none", "onMissing": "zero"}, outcome{}},
		"missing":         {keys{"object": "ing/none"}, noData("requests for ing/none in namespace shop")},
		"stale":           {keys{"object": "ing/stale", "onMissing": "zero"}, noData("older than 3m0s")},
		"negative":        {keys{"object": "ing/nan", "onMissing": "zero"}, noData("NaN")},
		"no value":        {keys{"object": "ing/blank", "onMissing": "zero"}, noData("no value")},
		"node":            {keys{"object": "Node/one"}, invalid("namespaced kind")},
		"namespace":       {keys{"object": "Namespace/other"}, invalid("namespaced kind")},
		"unknown kind":    {keys{"object": "metrics/requests"}, outcome{0, fault.NotFound, "no kind"}},
		"neither":         {keys{}, invalid("set one of object, podSelector")},
		"both":            {keys{"object": "ing/web", "podSelector": "a=b"}, invalid("exclude each other")},
	} {
		t.Run(name, func(t *testing.T) { c.want.check(t, read(t, c.keys, snapshot...)) })
	}
}

func TestNamesCannotAlterThePath(t *testing.T) {
	for _, name := range []string{".", "..", "a/b", "../../other/pods/*/a", "a%2Fb", "a?labelSelector=b", "a#b", "*", "a b", "a\nb", `a\b`} {
		invalid("metricName").check(t, read(t, keys{"object": "ing/web", "metricName": name}))
		invalid("object").check(t, read(t, keys{"object": "ing/" + name}))
		invalid("object").check(t, read(t, keys{"object": name + "/web"}))
	}
}

func pod(name, metadata, phase, ready string, since time.Duration) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: shop, labels: {app: web}, %s},
  status: {phase: %s, startTime: %q, conditions: [{type: Ready, status: %q, lastTransitionTime: %q}]}}`, name, metadata, phase, ago(time.Hour), ready, ago(since))
}

func TestAPodWithoutASampleNeverLowersTheCount(t *testing.T) {
	scaled := func(replicas int) string {
		return fixture.Deployment{Name: "web", Namespace: "shop", Replicas: replicas}.String() + fixture.ScaledObject{Name: "web", Namespace: "shop"}.String()
	}
	old, young := pod("hidden", "", "Running", "True", 3*time.Minute+time.Second), pod("hidden", "", "Running", "True", 3*time.Minute)
	for name, c := range map[string]struct {
		each  string // The value of each of two pods.
		third []string
		want  outcome
	}{
		"all sampled":                  {"100", []string{old, sample("Pod/hidden", "50", 0)}, outcome{value: 250}},
		"not selected":                 {"100", []string{strings.Replace(old, "app: web", "app: db", 1), sample("Pod/hidden", "50", 0)}, outcome{value: 200}},
		"never Ready":                  {"100", []string{pod("hidden", "", "Pending", "False", time.Hour)}, outcome{value: 200}},
		"finished":                     {"100", []string{pod("hidden", "", "Failed", "False", 0), sample("Pod/hidden", "50", time.Hour)}, outcome{value: 200}},
		"terminating":                  {"100", []string{pod("hidden", "deletionTimestamp: "+ago(0), "Running", "True", time.Hour)}, outcome{value: 200}},
		"silent":                       {"100", []string{old, scaled(3)}, noData("1 of 3 pods")},
		"stale":                        {"100", []string{old, sample("Pod/hidden", "50", time.Hour)}, noData("1 of 3 pods")},
		"overloaded":                   {"100", []string{pod("hidden", "", "Running", "False", 0), scaled(3)}, noData("1 of 3 pods")},
		"negative":                     {"100", []string{old, sample("Pod/hidden", "-1", 0)}, noData("no load")},
		"new, holds":                   {"100", []string{young, scaled(3)}, outcome{value: 300}},
		"new, adds nothing":            {"140", []string{young, scaled(3)}, outcome{value: 300}},
		"silent, but overloaded":       {"450", []string{old, scaled(3)}, outcome{value: 900}},
		"crashing, but overloaded":     {"450", []string{pod("hidden", "", "Running", "False", 0), scaled(3)}, outcome{value: 900}},
		"silent, at the present count": {"140", []string{old, scaled(3)}, outcome{value: 280}},
		"new, surging":                 {"100", []string{young, scaled(2)}, outcome{value: 200}},
		"new, load rises":              {"400", []string{young, scaled(3)}, outcome{value: 800}},
		"new, load falls":              {"10", []string{young, scaled(3)}, outcome{value: 300}},
		"new, of another app":          {"1000", []string{young, scaled(30)}, outcome{value: 3000}},
		"new, no scale target":         {"100", []string{young}, noData("1 of 3 pods")},
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, keys{"podSelector": "app=web", "onMissing": "zero"}, append(c.third,
				pod("a", "", "Running", "True", time.Hour), sample("Pod/a", c.each, 0), pod("b", "", "Running", "True", time.Hour), sample("Pod/b", c.each, 0))...)
			c.want.check(t, got)
			if shown := fmt.Sprint(got.Err, got.Evidence); strings.Contains(shown, "hidden") && !strings.Contains(strings.Join(c.third, ""), "MetricValueList") {
				t.Errorf("a pod that the adapter did not name is shown: %s", shown)
			}
		})
	}
}

func TestPodsWithNoUsableSampleAtAll(t *testing.T) {
	running, zero := pod("a", "", "Running", "True", time.Hour), keys{"podSelector": "app=web", "onMissing": "zero"}
	noData("no custom metric").check(t, read(t, keys{"podSelector": "app=web"}, running))
	outcome{}.check(t, read(t, zero, running))
	noData("older than").check(t, read(t, zero, running, sample("Pod/a", "5", time.Hour)))

	scaled := fixture.Deployment{Name: "web", Namespace: "shop", Replicas: 3}.String() + fixture.ScaledObject{Name: "web", Namespace: "shop"}.String()
	for _, young := range []string{pod("a", "", "Running", "True", time.Minute), pod("a", "", "Pending", "False", time.Hour)} {
		outcome{value: 300}.check(t, read(t, keys{"podSelector": "app=web"}, young, scaled))
		outcome{value: 300}.check(t, read(t, zero, young, scaled))
		outcome{}.check(t, read(t, zero, young)) // With no count to hold.
	}
}
