package config

import (
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/labeltemplate"
)

// TrafficController describes an ingress controller's metrics to the traffic source.
type TrafficController struct {
	Name string `yaml:"name"`
	// Classes are the controller ids of IngressClasses and GatewayClasses. A * is any text.
	Classes []string `yaml:"classes"`
	// ClassNames decide for a class that has no object.
	ClassNames []string `yaml:"classNames"`

	// Requests, Alive and AliveUnless are selectors: a metric's name, with any matchers.
	Requests string          `yaml:"requests"`
	Errors   *LabelPattern   `yaml:"errors"`
	Latency  *LatencyBuckets `yaml:"latency"`
	Alive    string          `yaml:"alive"`
	// AliveUnless is exported by the pods of another program that exports Alive too.
	AliveUnless string `yaml:"aliveUnless"`

	// Match lists the ways in which a series can name an object, each as templates by label.
	Match []map[string]string `yaml:"match"`
	// MatchByKind adds ways for one kind of object.
	MatchByKind map[string][]map[string]string `yaml:"matchByKind"`
	// Only selects this controller's series, where other programs export the same metrics.
	Only *LabelPattern `yaml:"only"`
	// Ignore selects the series of the controller's own calls, which do not show that it serves requests.
	Ignore *LabelPattern `yaml:"ignore"`

	// OffByDefault says that Alive does not prove that requests are counted.
	OffByDefault bool `yaml:"offByDefault"`
	// SeparateGateways says that its pods do not all serve the same routes.
	SeparateGateways bool `yaml:"separateGateways"`
	// CannotWake and HowToScrape are shown to users.
	CannotWake  string `yaml:"cannotWake"`
	HowToScrape string `yaml:"howToScrape"`
}

// LabelPattern selects the series whose label matches a regular expression.
type LabelPattern struct {
	Label   string `yaml:"label"`
	Matches string `yaml:"matches"`
}

// LatencyBuckets is a classic histogram.
type LatencyBuckets struct {
	// Histogram is its name, without _bucket.
	Histogram string `yaml:"histogram"`
	// Unit is s, ms or us.
	Unit string `yaml:"unit"`
}

const controllersKey = "traffic.controllers"

//go:embed controllers.yaml
var shippedText []byte

// shipped is read like a user's file. A test keeps it valid.
var shipped = sync.OnceValue(func() []TrafficController {
	cfg, f, err := decodeText("controllers.yaml", shippedText)
	if err == nil {
		f.checkControllers(cfg.TrafficControllers)
		err = f.err()
	}
	if err != nil {
		panic(err)
	}
	return cfg.TrafficControllers
})

// DescribedControllers returns the file's controllers, then those that farscale ships and the file does not replace.
func (c *Config) DescribedControllers() []TrafficController {
	all := slices.Clone(c.TrafficControllers)
	for _, controller := range shipped() {
		if !slices.ContainsFunc(all, func(own TrafficController) bool { return own.Name == controller.Name }) {
			all = append(all, controller)
		}
	}
	return all
}

// builtInControllers are written in code. Gwin is one too, but takes no matchers.
var builtInControllers = []string{"ingress-nginx", "traefik", "envoy-gateway", "istio"}

func (f *file) checkTraffic(c *Config) {
	f.checkControllers(c.TrafficControllers)
	names := slices.Clone(builtInControllers)
	for _, controller := range c.DescribedControllers() {
		names = append(names, controller.Name)
	}
	for name, controller := range c.Traffic {
		key := below("traffic", shown(name))
		if !slices.Contains(names, name) {
			f.problemf(key, "unknown controller: %s", fault.Hint(name, append(names, "controllers")))
		}
		f.checkMatchers(key+".matchers", controller.Matchers)
	}
}

func (f *file) checkControllers(all []TrafficController) {
	owners := map[string]int{}
	for i := range all {
		key, c := item(controllersKey, i), &all[i]
		c.Name = strings.ToLower(c.Name)
		switch twin := slices.IndexFunc(all, func(other TrafficController) bool { return other.Name == c.Name }); {
		case !namePattern.MatchString(c.Name):
			f.problemf(key+".name", "give the controller a name of ASCII letters, digits, '.', '_' and '-', such as acme")
		case slices.Contains(builtInControllers, c.Name), c.Name == "gwin", c.Name == "controllers":
			f.problemf(key+".name", "farscale uses this name itself: choose another")
		case twin < i:
			f.problemf(key+".name", "%s has this name too: give each controller its own", item(controllersKey, twin))
		}
		for j, id := range c.Classes {
			if owner, taken := owners[id]; taken && owner != i {
				f.problemf(item(key+".classes", j), "%s has this id too: keep one", item(controllersKey, owner))
			} else if strings.Trim(id, "*") == "" || strings.ContainsAny(id, ", ") {
				f.problemf(item(key+".classes", j), "write one controller id in each item, like acme.example.com/ingress")
			}
			owners[id] = i
		}
		f.checkMetrics(key, c)
		f.checkMatches(key, c)
	}
}

var latencyUnits = map[string]string{
	"s": "s", "seconds": "s", "ms": "ms", "milliseconds": "ms", "us": "us", "µs": "us", "microseconds": "us",
}

func (f *file) checkMetrics(key string, c *TrafficController) {
	f.checkSelector(key+".requests", &c.Requests, "the counter of requests, like acme_requests_total")
	f.checkSelector(key+".alive", &c.Alive, "a series that each of the controller's pods always exports, like acme_build_info")
	if c.AliveUnless != "" {
		f.checkSelector(key+".aliveUnless", &c.AliveUnless, "a series that only the other program's pods export")
	}
	for name, pattern := range map[string]*LabelPattern{"errors": c.Errors, "only": c.Only, "ignore": c.Ignore} {
		if pattern == nil {
			continue
		}
		f.checkLabel(below(key, name)+".label", pattern.Label)
		if _, err := regexp.Compile(pattern.Matches); err != nil || pattern.Matches == "" {
			f.problemf(below(key, name)+".matches", `write a regular expression for the label's whole value, like "5.."`)
		}
	}
	if c.Latency != nil {
		f.checkSelector(key+".latency.histogram", &c.Latency.Histogram, "a classic histogram, like acme_duration_ms")
		if c.Latency.Unit = latencyUnits[strings.ToLower(c.Latency.Unit)]; c.Latency.Unit == "" {
			f.problemf(key+".latency.unit", "write the unit of the histogram's buckets: s, ms or us")
		}
	}
}

// checkSelector also rewrites the selector as NAME{MATCHERS}, so that it can go into a query as it is.
func (f *file) checkSelector(key string, selector *string, what string) {
	matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(*selector)
	var name string
	var others []string
	for _, matcher := range matchers {
		if matcher.Name == model.MetricNameLabel && matcher.Type.String() == "=" {
			name = matcher.Value
		} else {
			others = append(others, matcher.String())
		}
	}
	switch {
	case *selector == "":
		f.problemf(key, "missing: name %s", what)
	case err != nil || !model.LegacyValidation.IsValidMetricName(name):
		f.problemf(key, "not a metric's name, with any matchers in braces: name %s", what)
	case len(others) == 0:
		*selector = name
	default:
		*selector = name + "{" + strings.Join(others, ",") + "}"
	}
}

var matchKinds = []string{"Ingress", "HTTPRoute", "GRPCRoute", "Service"}

func (f *file) checkMatches(key string, c *TrafficController) {
	for i, match := range c.Match {
		f.checkMatch(item(key+".match", i), match)
	}
	byKind, ways := map[string][]map[string]string{}, len(c.Match)
	for _, typed := range slices.Sorted(maps.Keys(c.MatchByKind)) {
		at, matches := below(key+".matchByKind", shown(typed)), c.MatchByKind[typed]
		kind := slices.IndexFunc(matchKinds, func(kind string) bool { return strings.EqualFold(kind, typed) })
		if kind < 0 {
			f.problemf(at, "unknown kind: %s", fault.Hint(typed, matchKinds))
			continue
		}
		for i, match := range matches {
			f.checkMatch(item(at, i), match)
		}
		byKind[matchKinds[kind]], ways = append(byKind[matchKinds[kind]], matches...), ways+len(matches)
	}
	if c.MatchByKind = byKind; ways == 0 {
		f.problemf(key+".match", `missing: say how a series names its object, like {upstream: "{namespace}_{service}_{port}"}`)
	}
}

func (f *file) checkMatch(key string, match map[string]string) {
	var all labeltemplate.Template
	for label, text := range match {
		at := below(key, shown(label))
		f.checkLabel(at, label)
		if label == model.JobLabel || label == model.InstanceLabel || label == model.BucketLabel {
			f.problemf(at, "Prometheus sets this label itself: use one that the controller sets")
		}
		template, err := labeltemplate.Parse(text)
		if err != nil {
			f.problemf(at, "%v", err)
			return
		}
		all = append(all, template...)
	}
	switch {
	case !all.Has(labeltemplate.Namespace):
		f.problemf(key, "has no {namespace}, so one namespace would read another's requests: add it")
	case !all.Has(labeltemplate.Name) && !all.Has(labeltemplate.Service):
		f.problemf(key, "names no object: add {name} or {service}")
	}
}
