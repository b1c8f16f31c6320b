package traffic

import (
	"context"
	"fmt"
	"slices"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
)

// Traefik can serve the Ingresses of ingress-nginx, and during a move both do. No object says so.
// So the query of each looks for the other, which is read only where it is found.

const (
	// partPeer shows that the other controller is scraped.
	partPeer part = "peer"
	// partTakenOver shows that Traefik has lately served some Ingress of ingress-nginx.
	partTakenOver part = "taken_over"
)

func peerProbe(q *query) string {
	return fmt.Sprintf("count(%s or %s)", q.peer.beat(), q.peer.selector(q.peer.counters[0]))
}

func takenOverProbe(q *query) string {
	return fmt.Sprintf("count(%s)", union(func(matcher string) string {
		return fmt.Sprintf("count_over_time(%s[%s])", q.peer.selector(q.peer.counters[0], matcher), recently)
	}, matchOriginal("service", ".+"+nginxProvider)))
}

// sharesWithPeer reports whether the peer may serve one of the subject's routes too, and is not read anyway.
func (p *prometheusProvider) sharesWithPeer(ctx context.Context, s *subject) (bool, error) {
	if p.peer == nil || slices.Contains(s.serving, provider(p.peer)) {
		return false, nil
	}
	for _, r := range s.routes() {
		if !r.IsIngress() {
			continue
		}
		if shared, err := s.mayServe(ctx, nginxName, r); shared || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// withPeer adds the peer's flow to the controller's own, which may have failed.
func (p *prometheusProvider) withPeer(ctx context.Context, s *subject, answer *result, own flow, ownErr error) (flow, error) {
	// A user who names one controller gets only that one, unless that hides every request.
	if s.named != nil && (ownErr != nil || own.value > 0 || own.sawRequest) {
		return own, ownErr
	}
	if shared, err := p.sharesWithPeer(ctx, s); err != nil {
		return flow{}, err
	} else if !shared {
		return own, ownErr
	}
	beside := *s
	beside.asPeer, beside.unlikely = true, s.named != nil || !answer.found(partTakenOver)
	if s.named != nil {
		quiet := *s.Request
		quiet.Evidence, beside.Request = nil, &quiet
	}
	narrowed, key, theirs, err := p.peer.ask(ctx, &beside)
	var other flow
	if err == nil {
		other, err = p.peer.measure(ctx, narrowed, key, theirs)
	}

	switch {
	case s.named != nil && err == nil && other.value > 0:
		return flow{}, fault.NoData("%s has no requests through %s, but has through %s: remove controller, to count both", s, p.name, p.peer.name)
	case s.named != nil, other.absent, ownErr != nil && (err != nil || other.value == 0):
		return own, ownErr
	case ownErr != nil:
		other.lacks(source.Faulty, ownErr)
		return other, nil
	case err != nil && own.value == 0:
		return flow{}, err
	case err != nil:
		own.lacks(source.Faulty, err)
		return own, nil
	}
	s.Evidence.Stepf("%s serves this class too, so the two are added", p.peer.name)
	own.add(other, s.measure)
	return own, nil
}
