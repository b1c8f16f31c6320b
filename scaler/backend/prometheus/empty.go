package prometheus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/fault"
)

// A server that has just restarted gives the same empty answer as one that sees no
// load. The code here tells them apart by the server's own up series.

const (
	// checkLabel marks the result of a check, which stands in for an empty answer.
	checkLabel                = "farscale_check"
	checkTargets, checkUptime = "targets", "uptime"

	// The uptime check looks for a recent successful scrape at each of several steps.
	stepsPerInterval = 4
	// gapSteps is a scrape interval, and some room for a slow scrape.
	gapSteps = stepsPerInterval + 1
	// uptimeSteps spans three intervals: the two scrapes that rate() needs, and one
	// evaluation of a recording rule.
	uptimeSteps = 3*stepsPerInterval + 1
)

// confirmedQuery is a query whose answer is empty only when the server is known to
// be collecting its data. One background read owns it.
type confirmedQuery struct {
	server           *Server
	query, unscraped string
	// wasEmpty saves an idle trigger the plain query, and a busy one the checks.
	wasEmpty bool
}

func (q *confirmedQuery) fetch(ctx context.Context) (model.Vector, error) {
	if !q.wasEmpty {
		answer, err := q.server.client.query(ctx, request{query: q.query, single: true})
		if err != nil || len(answer) > 0 {
			return answer, err
		}
	}
	reference := &q.server.reference
	target := reference.get()
	answer, err := q.sendWithChecks(ctx, target)
	if err == nil && target != nil && lacksUptime(answer) && reference.mayReplace(q.server.cadence.Refresh) {
		target = nil
		answer, err = q.sendWithChecks(ctx, nil)
	}
	if err != nil {
		return nil, err
	}

	name, interval := q.server.name, q.server.scrapeInterval
	check := checkOf(answer)
	q.wasEmpty = len(answer) == 0 || check != ""
	if target == nil && check == checkUptime {
		reference.set(answer[0].Metric)
	}
	// These are Unavailable, so that the last good answer stays in use during a short gap.
	switch {
	case !q.wasEmpty:
		return answer, nil
	case check == checkTargets:
		return nil, fault.Down("Prometheus %s has no series for the query, but a target that exported them lacks recent scrapes, so this is not read as 0: "+
			"check Prometheus's page of targets, and that the query's ranges span four scrape intervals", name)
	case check == "":
		return nil, fault.Down("Prometheus %s has no series for the query, and its up series show no recent successful scrape, so this is not read as 0: "+
			"wait if it has just started, or else have it scrape a target that always runs, such as itself, and store that up series with the labels of any matchers in farscale's configuration", name)
	case lacksUptime(answer):
		return nil, fault.Down("Prometheus %s has no series for the query, but has not been scraping for %s without a gap, so this is not read as 0 yet: "+
			"wait if it has just had a restart or an outage; if this lasts, raise its scrapeInterval in farscale's configuration", name, model.Duration(3*interval))
	}
	return model.Vector{}, nil
}

// sendWithChecks returns the query's series, or else the result of the first check
// that has one. They share a request because the next request may reach another
// replica of the server.
func (q *confirmedQuery) sendWithChecks(ctx context.Context, target map[string]string) (model.Vector, error) {
	// An empty value removes the label, so the user's query cannot pose as a check.
	parts := []string{marked(q.query, "")}
	if q.unscraped != "" {
		parts = append(parts, marked("count("+q.unscraped+")", checkTargets))
	}
	parts = append(parts, marked(q.server.uptimeQuery(target), checkUptime))
	return q.server.client.query(ctx, request{query: strings.Join(parts, " or on () "), single: true})
}

func marked(query, check string) string {
	return fmt.Sprintf(`label_replace(%s, %q, %q, "", "")`, query, checkLabel, check)
}

func checkOf(answer model.Vector) string {
	if len(answer) == 0 {
		return ""
	}
	return string(answer[0].Metric[checkLabel])
}

func lacksUptime(answer model.Vector) bool {
	return len(answer) == 0 || checkOf(answer) == checkUptime && answer[0].Value < uptimeSteps
}

// uptimeQuery counts the steps at which a target had a recent successful scrape. It
// returns the best of the targets with the given labels.
func (s *Server) uptimeQuery(target map[string]string) string {
	var matchers []string
	for _, labels := range []map[string]string{s.matchers, target} {
		for _, name := range slices.Sorted(maps.Keys(labels)) {
			matchers = append(matchers, fmt.Sprintf("%s=%q", name, labels[name]))
		}
	}
	step := model.Duration((s.scrapeInterval / stepsPerInterval).Truncate(time.Millisecond))
	return fmt.Sprintf("topk(1, count_over_time((max_over_time(up{%s}[%s]) == 1)[%s:%s]))", strings.Join(matchers, ","), gapSteps*step, uptimeSteps*step, step)
}

// referenceTarget is the target that last had the best uptime. Checking only that
// one spares a large server a read of all its up series. It may be in any
// namespace, so it is never shown.
type referenceTarget struct {
	mu       sync.Mutex
	labels   map[string]string
	searched time.Time
}

func (r *referenceTarget) get() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.labels
}

func (r *referenceTarget) set(up model.Metric) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.labels = map[string]string{model.JobLabel: string(up[model.JobLabel]), model.InstanceLabel: string(up[model.InstanceLabel])}
}

// mayReplace allows one search among all targets in each period. After a restart,
// every idle trigger would otherwise search at every retry.
func (r *referenceTarget) mayReplace(period time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.searched) < period {
		return false
	}
	r.searched = time.Now()
	return true
}
