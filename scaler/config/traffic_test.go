package config

import (
	"reflect"
	"strings"
	"testing"
)

const acme = `traffic:
  acme: {matchers: {job: edge}}
  controllers:
    - name: acme
      classes: [acme.example.com/ingress]
      requests: acme_requests_total
      errors: {label: code, matches: "5.."}
      latency: {histogram: acme_duration_ms, unit: ms}
      alive: acme_build_info
      match: {upstream: "{namespace}_{service}_{port}"}
`

func TestADescribedController(t *testing.T) {
	want := TrafficController{
		Name: "acme", Classes: []string{"acme.example.com/ingress"}, Requests: "acme_requests_total", Alive: "acme_build_info",
		Errors: &LabelPattern{"code", "5.."}, Latency: &LatencyBuckets{"acme_duration_ms", "ms"},
		Match: []map[string]string{{"upstream": "{namespace}_{service}_{port}"}}, MatchByKind: map[string][]map[string]string{},
	}
	typed := strings.NewReplacer("\n", " \r\n", "controllers", "Controllers", "name: acme", "Name: ACME", "unit: ms", "unit: Milliseconds", "acme_build_info", "acme_build_info{ }").Replace(acme)
	for _, text := range []string{acme, typed} {
		cfg, err := parse("config.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if all := cfg.DescribedControllers(); len(all) != 7 || !reflect.DeepEqual(all[0], want) || len(cfg.Traffic) != 1 {
			t.Errorf("got %+v and %v, want %+v before the six that are shipped", all, cfg.Traffic, want)
		}
	}
}

func TestAShippedControllerTakesMatchersAndCanBeReplaced(t *testing.T) {
	cfg, err := parse("config.yaml", []byte(strings.NewReplacer("acme:", "contour:", "name: acme", "name: kong").Replace(acme)))
	if all := cfg.DescribedControllers(); err != nil || len(all) != 6 || all[0].Name != "kong" || all[0].Alive != "acme_build_info" {
		t.Errorf("got %+v, %v", all, err)
	}
}

func TestErrorsInADescriptionNameTheLineAndTheKey(t *testing.T) {
	const template = `"{namespace}_{service}_{port}"`
	for _, c := range []struct{ from, to, want string }{
		{"name: acme", "name: traefik", "4: traffic.controllers[0].name: farscale uses this name"},
		{"name: acme", "name: a b", "4: traffic.controllers[0].name: give the controller a name"},
		{"classes:", "clases:", `5: traffic.controllers[0]: unknown key "clases": did you mean classes?`},
		{"[acme.example.com/ingress]", `"a.io/x, b.io/y"`, "5: traffic.controllers[0].classes[0]: write one controller id in each item"},
		{"acme_requests_total", "sum(x) or y", "6: traffic.controllers[0].requests: not a metric's name"},
		{"      alive: acme_build_info\n", "", "4: traffic.controllers[0].alive: missing"},
		{`"5.."`, `"5(("`, "7: traffic.controllers[0].errors.matches: write a regular expression"},
		{"label: code", `label: 'a"}'`, "7: traffic.controllers[0].errors.label: not a label name"},
		{"unit: ms", "unit: minutes", "8: traffic.controllers[0].latency.unit: write the unit"},
		{template, `"{ns}_{service}"`, "10: traffic.controllers[0].match[0].upstream: has a brace"},
		{template, `"{service}_{port}"`, "10: traffic.controllers[0].match[0]: has no {namespace}"},
		{template, `"{namespace}_*"`, "10: traffic.controllers[0].match[0]: names no object"},
		{template, "{namespace}", "10: traffic.controllers[0].match[0].upstream: expected one value here, not a list or keys: put a value that begins with {"},
		{"upstream:", "job:", "10: traffic.controllers[0].match[0].job: Prometheus sets this label"},
		{"match: {upstream: " + template + "}", "matchByKind: {Ingres: {a: b}}", "10: traffic.controllers[0].matchByKind.Ingres: unknown kind: did you mean Ingress?"},
		{"  controllers:", "  contrllers:", "traffic.contrllers"},
	} {
		if _, err := parse("config.yaml", []byte(strings.Replace(acme, c.from, c.to, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.to, err, c.want)
		}
	}
}
