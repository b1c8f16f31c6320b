package traffic

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// part marks one of the results that a query returns together.
type part string

const partLabel = "farscale_part"

const (
	// These have a series per row.
	partRequests     part = "requests"
	partErrors       part = "errors"
	partFirstRequest part = "first_request"
	partFirstError   part = "first_error"
	partBuckets      part = "buckets"

	// These describe the scrapes within the window.
	partNewest  part = "newest"
	partOldest  part = "oldest"
	partScrapes part = "scrapes"
	partDown    part = "down"

	// partUnlabelled is a probe. It shows that requests are served, while no route at all has a series.
	partUnlabelled part = "unlabelled"
)

// query writes the PromQL for one result. It uses nothing newer than Prometheus 2.26.
type query struct {
	exports
	window time.Duration
	// latency asks for the histograms in place of the errors.
	latency bool
	// namespaces is a pattern that narrows the rows, or "" for all.
	namespaces string
	// matchers go into every selector.
	matchers []string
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

func (q *query) String() string {
	every := []string{""}
	parts := map[part]string{
		partRequests:     q.rate(q.selectors(q.counters, every), q.labels),
		partFirstRequest: q.firstSeen(q.selectors(q.counters, every)),
	}
	if q.latency {
		parts[partBuckets] = q.rate(q.selectors(q.buckets, every), append(slices.Clone(q.labels), model.BucketLabel))
	} else {
		parts[partErrors] = q.rate(q.selectors(q.counters, q.failed), q.labels) + " > 0"
		parts[partFirstError] = q.firstSeen(q.selectors(q.counters, q.failed))
	}
	maps.Copy(parts, q.scrapeParts())
	for name, probe := range q.probes {
		parts[name] = probe(q)
	}
	var marked []string
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		marked = append(marked, fmt.Sprintf(`label_replace(%s, %q, %q, "", "")`, parts[name], partLabel, name))
	}
	return strings.Join(marked, "\nor ")
}

func (q *query) selector(name string, matchers ...string) string {
	all := slices.DeleteFunc(slices.Concat(matchers, q.matchers), func(matcher string) bool { return matcher == "" })
	if len(all) == 0 {
		return name
	}
	return name + "{" + strings.Join(all, ",") + "}"
}

// selectors returns every alternative that selects the routes' series.
func (q *query) selectors(names, filters []string) []string {
	scopes := []string{""}
	if q.namespaces != "" {
		scopes = q.within(q.namespaces)
	}
	var selectors []string
	for _, name := range names {
		for _, filter := range filters {
			for _, scope := range scopes {
				selectors = append(selectors, q.selector(name, q.only, filter, scope))
			}
		}
	}
	return selectors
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

// rate takes rate() before any sum, so that a restarted pod's counters do no harm.
// The max keeps a pod that two jobs scrape from counting twice.
func (q *query) rate(selectors, labels []string) string {
	rates := union(func(selector string) string { return fmt.Sprintf("rate(%s[%s])", selector, q.span()) }, selectors)
	return fmt.Sprintf("sum by (%[1]s) (max without (job) (sum by (job,instance,%[1]s) (%[2]s)))", strings.Join(labels, ","), rates)
}

// firstSeen finds the counters that appeared within the window. A counter starts at 1, so its
// first request has no rate. A counter that was in every scrape of its pod is not new, even if
// those scrapes began within the window.
func (q *query) firstSeen(selectors []string) string {
	begun := union(func(selector string) string {
		return fmt.Sprintf("(%[1]s > 0 unless %[1]s offset %[2]s unless count_over_time(%[1]s[%[2]s]) >= on (job,instance) group_left () max by (job,instance) (count_over_time(%[3]s[%[2]s])))",
			selector, q.span(), q.heartbeatSelector())
	}, selectors)
	return fmt.Sprintf("count by (%s) (%s)", strings.Join(q.labels, ","), begun)
}

func (q *query) heartbeatSelector() string { return q.selector(q.heartbeat.name, q.heartbeat.matchers) }

// scrapeParts ask how much of the window Prometheus saw. Where relabelling drops
// the heartbeat, any route's counter shows that the controller is scraped.
func (q *query) scrapeParts() map[part]string {
	step := model.Duration(stepOf(q.window))
	times := fmt.Sprintf("max(timestamp(%s) > time() - %v)[%s:%s]", q.heartbeatSelector(), stepOf(q.window).Seconds(), q.span(), step)
	newest := func(selector string) string { return fmt.Sprintf("max(timestamp(%s))", selector) }
	return map[part]string{
		partNewest:  fmt.Sprintf("time() - (%s or max_over_time(%s) or %s)", newest(q.heartbeatSelector()), times, union(newest, q.selectors(q.counters, []string{""}))),
		partOldest:  fmt.Sprintf("time() - min_over_time(%s)", times),
		partScrapes: fmt.Sprintf("max(count_over_time(%s[%s]))", q.heartbeatSelector(), q.span()),
		partDown:    fmt.Sprintf("count(%s == 0 and on (job,instance) last_over_time(%s[15m]))", q.selector("up"), q.heartbeatSelector()),
	}
}

// stepOf is how finely a window is searched for its first scrape.
func stepOf(window time.Duration) time.Duration {
	return max(time.Second, (window / 120).Round(time.Second))
}
