package traffic

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// part marks one of the results that a query returns together.
type part string

const partLabel, failedLabel = "farscale_part", "farscale_failed"

const (
	// These have a series per row. The first two have another for its errors, which has failedLabel.
	partRequests     part = "requests"
	partFirstRequest part = "first_request"
	partBuckets      part = "buckets"

	// partPods counts the controller's pods by podState: for each row, or with no labels for all of them.
	partPods part = "pods"
	// partNewest is the age of the newest scrape, and partAlive shows a heartbeat within the window.
	partNewest part = "newest"
	partAlive  part = "alive"

	// The rest are probes. partUnlabelled shows that requests are served, while no route at all has a series.
	partUnlabelled part = "unlabelled"
	// partHistogram shows that latency is recorded, and partTotal that the counter's name has gained _total.
	partHistogram part = "histogram"
	partTotal     part = "total"
)

// query writes the PromQL for one result. It uses nothing newer than Prometheus 2.26.
type query struct {
	*exports
	window time.Duration
	// latency asks for the histograms too.
	latency bool
	// namespaces is a pattern that narrows the rows, or "" for all.
	namespaces string
	// matchers go into every selector.
	matchers []string
	// peer, if set, writes selectors for the controller that can serve the same Ingresses.
	peer *query
}

func matchersOf(sets ...map[string]string) []string {
	var matchers []string
	for _, set := range sets {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			matchers = append(matchers, fmt.Sprintf("%s=%q", name, set[name]))
		}
	}
	return matchers
}

func matching(label, pattern string) string { return label + "=~" + strconv.Quote(pattern) }

func (q *query) String() string {
	parts := map[part]string{
		partRequests:     q.sum(q.markFailed(q.rate()), failedLabel),
		partFirstRequest: q.firstSeen(),
		partPods:         q.pods(),
		partNewest:       q.newest(),
		partAlive:        fmt.Sprintf("count(%s)", q.ownPods(q.samples())),
	}
	if q.latency {
		parts[partBuckets] = q.sum(union(q.plainRate, q.selectors(q.buckets, q.only)), model.BucketLabel)
	}
	// A narrowed result is never the one that a zero is checked against.
	if q.namespaces == "" && len(q.buckets) > 0 {
		parts[partHistogram] = fmt.Sprintf("count(%s)", strings.Join(q.selectors(q.buckets, `le="+Inf"`, q.only), " or "))
	}
	if renamed, differs := q.counters[0].withTotal(); differs {
		parts[partTotal] = fmt.Sprintf("count(%s)", q.selector(renamed, q.only))
	}
	for name, probe := range q.probes {
		parts[name] = probe(q)
	}
	var marked []string
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		marked = append(marked, fmt.Sprintf(`label_replace(%s,%q,%q,"","")`, parts[name], partLabel, name))
	}
	return strings.Join(marked, "\nor ")
}

func (q *query) selector(of series, matchers ...string) string {
	all := slices.DeleteFunc(slices.Concat([]string{of.matchers}, matchers, q.matchers), func(matcher string) bool { return matcher == "" })
	if len(all) == 0 {
		return of.name
	}
	return of.name + "{" + strings.Join(all, ",") + "}"
}

// selectors returns every alternative that selects the series.
func (q *query) selectors(metrics []series, matchers ...string) []string {
	scopes := []string{""}
	if q.namespaces != "" {
		scopes = q.within(q.namespaces)
	}
	var selectors []string
	for _, metric := range metrics {
		for _, scope := range scopes {
			selectors = append(selectors, q.selector(metric, append(slices.Clip(matchers), scope)...))
		}
	}
	return selectors
}

// anyCounter selects a counter's series in every namespace.
func (q *query) anyCounter(matchers string) string {
	var selectors []string
	for _, counter := range q.counterNames() {
		selectors = append(selectors, q.selector(counter, matchers))
	}
	return strings.Join(selectors, " or ")
}

// union joins an expression of each selector. A series that two select appears once.
func union(expression func(selector string) string, selectors []string) string {
	terms := make([]string, len(selectors))
	for i, selector := range selectors {
		terms[i] = expression(selector)
	}
	return strings.Join(terms, " or ")
}

func (q *query) span() model.Duration { return model.Duration(q.window) }

// rate returns each counter's rate: its rise, divided by the time between the pod's scrapes.
//
// The rise starts at the last sample before the window, so one sample inside it is enough. rate() needs two, reads
// low when samples arrive late, and means something else in VictoriaMetrics. It is left to a counter that was reset,
// and to a pod with no heartbeat.
func (q *query) rate() string {
	rises := union(func(selector string) string {
		// The rise alone does not show a reset, because the counter may have passed its old value again.
		return fmt.Sprintf("last_over_time(%[1]s[%[2]s]) - (%[1]s offset %[2]s or min_over_time(%[1]s[%[2]s])) >= 0 unless resets(%[1]s[%[3]s]) > 0",
			selector, q.span(), model.Duration(q.window+time.Minute))
	}, q.selectors(q.counterNames()))
	return fmt.Sprintf("(%s) / on(job,instance) group_left() (%s) or %s", rises, q.secondsScraped(), union(q.plainRate, q.selectors(q.counterNames(), q.only)))
}

// plainRate is rate(), and for a series with one sample in the window, its rate since the sample before.
func (q *query) plainRate(selector string) string {
	return fmt.Sprintf("rate(%[1]s[%[2]s]) or irate(%[1]s[%[3]s]) and count_over_time(%[1]s[%[2]s])", selector, q.span(), model.Duration(q.window+2*time.Minute))
}

func (q *query) markFailed(vector string) string {
	for _, failed := range q.failed {
		vector = fmt.Sprintf(`label_replace(%s,%q,"1",%q,%q)`, vector, failedLabel, failed.Label, failed.Matches)
	}
	return vector
}

// sum adds up each row over the pods. A pod that is scraped more than once counts once.
func (q *query) sum(rates string, more ...string) string {
	return fmt.Sprintf("sum by(%s)(%s)", strings.Join(append(q.storedLabels(), more...), ","), q.onePerPod("topk", q.byScrape("sum", rates, more), more))
}

// byScrape aggregates each row's series, but keeps apart two jobs, or two replicas of Prometheus, that scrape one pod.
func (q *query) byScrape(aggregation, vector string, more []string) string {
	scrape := []string{"job", "instance", "prometheus", "prometheus_replica", "replica"}
	if q.twinPorts != "" {
		scrape = append(scrape, "container", "endpoint")
	}
	labels := slices.Concat(scrape, q.storedLabels(), more)
	slices.Sort(labels)
	return fmt.Sprintf("%s by(%s)(%s)", aggregation, strings.Join(slices.Compact(labels), ","), vector)
}

// onePerPod chooses among the scrapes of each pod and row, even if only some of them moved a label.
func (q *query) onePerPod(choose, vector string, more []string) string {
	copyLabel := func(to, from, pattern string) {
		vector = fmt.Sprintf(`label_replace(%s,%q,"$1",%q,%q)`, vector, to, from, pattern)
	}
	same := []string{"instance"}
	if q.twinPorts != "" {
		same[0] = "farscale_instance"
		copyLabel(same[0], "instance", "(.*?)(?::(?:"+q.twinPorts+"))?")
	}
	for _, label := range q.labels {
		if mayBeMoved(label) {
			copyLabel("farscale_"+label, label, "(.*)")
			copyLabel("farscale_"+label, exported+label, "(.+)")
			label = "farscale_" + label
		}
		same = append(same, label)
	}
	return fmt.Sprintf("%s by(%s)(1,%s)", choose, strings.Join(append(same, more...), ","), vector)
}

// firstSeen finds the counters that appeared within the window. A counter starts at 1, so its
// first request has no rate. A counter that was in every scrape of a pod that is itself new is
// not new, even if those scrapes began within the window.
func (q *query) firstSeen() string {
	selectors := q.selectors(q.counterNames(), q.only)
	begun := union(func(selector string) string {
		return fmt.Sprintf("%[1]s > 0 unless %[1]s offset %[2]s", selector, q.span())
	}, selectors)
	samples := union(func(selector string) string { return fmt.Sprintf("count_over_time(%s[%s])", selector, q.span()) }, selectors)
	first := fmt.Sprintf("(%s) unless (%s) >= on(job,instance) group_left() max by(job,instance)(%s unless %s)", begun, samples, q.samples(), q.beatBefore())
	return fmt.Sprintf("count by(%s)(%s)", strings.Join(append(q.storedLabels(), failedLabel), ","), q.markFailed(first))
}
