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
	// ownerOf says whether some object of the cluster would pick a row.
	ownerOf(ctx context.Context, s *subject, answer *result, r *row) (owner, error)
	// findCollisions makes every search for other objects that pick may make, so that a snapshot saves them.
	findCollisions(ctx context.Context, s *subject) error
}

// selection is a subject's traffic through one controller.
type selection struct {
	shares shares
	// expected has patterns, by label, for the series that the subject would have.
	expected map[string]string
	// byCaller, if set, are the labels of a caller whose requests several proxies report.
	byCaller string
	// cannotWake says why no request is counted at zero replicas.
	cannotWake string
	// uncounted is a fault that says why some requests have no series, or nil.
	uncounted error
}

// share is the part of a row that is the subject's: all of it, unless weights split it.
type share struct {
	*row
	fraction float64
	// name is safe to show to the caller, and so are the labels in shown, which select the row.
	name  string
	shown []string
	// patterns, if set, stand for the values of labels that can also name what the caller may not see.
	patterns map[string]string
	// metric is the index of its counter and its histogram in exports.
	metric int
	// vouched says that other pods saw the same requests, so none of these is missed.
	vouched bool
}

type shares []share

func (all shares) with(r *row, fraction float64, name string, shown ...string) shares {
	return append(all, share{row: r, fraction: fraction, name: name, shown: shown})
}

// once keeps each row's first share, since several backends can lead to it.
func (all shares) once() shares {
	rows := seen[*row]{}
	return slices.DeleteFunc(all, func(s share) bool { return !rows.first(s.row) })
}

type seen[T comparable] map[T]struct{}

// first reports whether the value is new, and adds it.
func (all seen[T]) first(value T) bool {
	before := len(all)
	all[value] = struct{}{}
	return len(all) > before
}

func (all shares) has(r *row) bool {
	return slices.ContainsFunc(all, func(s share) bool { return s.row == r })
}

func (all shares) total() counts {
	var total counts
	for _, s := range all {
		total.add(s.counts, s.fraction)
	}
	return total
}

// busiest chooses between several counts of the same requests, each of which may miss some.
func busiest(candidates ...shares) shares {
	var best shares
	for _, candidate := range candidates {
		if len(best) == 0 || candidate.total().busierThan(best.total()) {
			best = candidate
		}
	}
	return best
}

func idle(rows []*row) bool {
	return !slices.ContainsFunc(rows, func(r *row) bool { return !r.idle() })
}
