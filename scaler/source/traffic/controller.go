package traffic

import (
	"context"
	"slices"

	"github.com/prometheus/common/model"
)

// controller is what farscale knows of a controller that Prometheus scrapes.
type controller interface {
	description() description
	exports() exports
	// keys returns the keys under which a result keeps the row with these labels.
	keys(labels model.Metric) []string
	// pick returns the subject's rows, with no request in two of them. It fails when a
	// row may hold other traffic too, or when a missing row does not prove that there is none.
	pick(ctx context.Context, s *subject, answer *result) (selection, error)
	// findCollisions makes every search for other routes that pick may make, so that a snapshot saves them.
	findCollisions(ctx context.Context, s *subject) error
}

// exports describes a controller's metrics. A series has to satisfy only one of a list of matchers.
type exports struct {
	counters, buckets []string
	// unitsPerSecond is 1000 for a histogram in milliseconds.
	unitsPerSecond float64
	// labels tell one row from another.
	labels []string
	// only leaves out the series that belong to no route.
	only string
	// failed selects the requests that are errors.
	failed []string
	// within selects at least the series of the namespaces that a pattern matches.
	within func(namespaces string) []string
	// heartbeat is exported by each of the controller's pods, even with no traffic.
	heartbeat series
	// probes write queries that reveal the controller's settings.
	probes map[part]func(q *query) string
	// howToScrape says how to get the metrics scraped.
	howToScrape string
}

// series is a metric's name, with any matchers.
type series struct{ name, matchers string }

// selection is a subject's traffic through one controller.
type selection struct {
	shares shares
	// cannotWake says why no request is counted at zero replicas.
	cannotWake string
}

// share is the part of a row that is the subject's: all of it, unless weights split it.
type share struct {
	*row
	fraction float64
	// name is safe to show to the caller.
	name string
}

type shares []share

// with adds a row once, even if several backends lead to it.
func (all shares) with(r *row, fraction float64, name string) shares {
	if slices.ContainsFunc(all, func(s share) bool { return s.row == r }) {
		return all
	}
	return append(all, share{r, fraction, name})
}

func (all shares) total() counts {
	var total counts
	for _, s := range all {
		total.add(s.counts, s.fraction)
	}
	return total
}

// busiest chooses between several counts of the same requests, each of which may miss some.
// A later count wins only if it is clearly higher, so that jitter between scrapes does not flip the choice.
func busiest(candidates ...shares) shares {
	const clearly = 1.05
	var best shares
	for _, candidate := range candidates {
		seen, most := candidate.total(), best.total()
		if len(best) == 0 || seen.requests > clearly*most.requests || (most.idle() && !seen.idle()) {
			best = candidate
		}
	}
	return best
}

// originalLabel returns a label as the controller wrote it. A scrape that adds a label of
// the same name moves the controller's to exported_NAME.
func originalLabel(labels model.Metric, name model.LabelName) string {
	if value := labels["exported_"+name]; value != "" {
		return string(value)
	}
	return string(labels[name])
}
