package engine

import (
	"context"
	"hash/maphash"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/budget"
	"github.com/farscale/farscale/scaler/source"
)

const (
	// sweepsPerIdle is how often the cache is swept within the idle time.
	sweepsPerIdle = 10
	// maxRefusedSpecs bounds what a namespace keeps beyond its budget, to about 1 MiB.
	maxRefusedSpecs = 5000
)

// cache keeps parsed triggers while KEDA asks for them. Each namespace pays for its
// own from its budget, so none can push another's out.
type cache struct {
	limits config.Limits
	budget *budget.Ledger
	seed   maphash.Seed

	mu         sync.RWMutex
	namespaces map[string]*share
}

// share is one namespace's part of the cache.
type share struct {
	triggers map[triggerKey]*trigger
	// refused has the specs of the triggers that did not fit, by their metadata's hash.
	refused map[uint64]Spec
	streams int
	line    line
	log     *logLimit
}

type triggerKey struct {
	name string
	// size and hash are the metadata's. An oversized trigger has no hash.
	size int
	hash uint64
}

func newCache(ctx context.Context, cfg config.Config, ledger *budget.Ledger) *cache {
	c := &cache{limits: cfg.Limits, budget: ledger, seed: maphash.MakeSeed(), namespaces: map[string]*share{}}
	go func() {
		for ticks := time.Tick(cfg.Freshness.Idle / sweepsPerIdle); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				c.sweep()
			}
		}
	}()
	return c
}

// get returns a caller's trigger, and parses it on first use. If its namespace has no
// room for it, it is not parsed, and the trigger returned has that as its problem.
func (c *cache) get(caller source.Caller, parse func(source.Caller) *trigger) *trigger {
	key := c.keyOf(caller)
	if t := c.find(caller, key); t != nil {
		return t
	}
	cost := c.costOf(caller)
	if err := c.budget.Charge(caller.Namespace, cost); err != nil {
		t := newTrigger(source.Caller{Namespace: caller.Namespace, Name: caller.Name})
		t.problem, t.overBudget = err, true
		return t
	}
	t := parse(caller)
	t.cost = cost

	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.shareOf(caller.Namespace)
	if other := s.triggers[key]; other != nil {
		c.budget.Release(caller.Namespace, cost)
		if c.isFor(other, caller, key) {
			return other // Another call was quicker.
		}
		return t // The hashes collide.
	}
	s.triggers[key] = t
	return t
}

func (c *cache) find(caller source.Caller, key triggerKey) *trigger {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.namespaces[caller.Namespace]
	if s == nil {
		return nil
	}
	t := s.triggers[key]
	if t == nil || !c.isFor(t, caller, key) {
		return nil
	}
	t.idleSweeps.Store(0)
	return t
}

func (c *cache) isFor(t *trigger, caller source.Caller, key triggerKey) bool {
	return key.size > int(c.limits.Metadata) || maps.Equal(t.caller.Metadata, caller.Metadata)
}

// hasRoom returns the fault that get would give a caller for lack of room. It keeps nothing.
func (c *cache) hasRoom(caller source.Caller) error {
	if c.find(caller, c.keyOf(caller)) != nil {
		return nil
	}
	cost := c.costOf(caller)
	err := c.budget.Charge(caller.Namespace, cost)
	if err == nil {
		c.budget.Release(caller.Namespace, cost)
	}
	return err
}

// specOfRefused remembers only a trigger's spec, which KEDA asks for at every poll.
// Otherwise a trigger that is refused would cost more CPU than one that is served.
func (c *cache) specOfRefused(caller source.Caller, parse func(source.Caller) *trigger) Spec {
	hash := c.keyOf(caller).hash
	c.mu.Lock()
	s := c.shareOf(caller.Namespace)
	spec, found := s.refused[hash]
	c.mu.Unlock()
	if found {
		return spec
	}
	spec = parse(caller).spec
	// These may be parts of a much longer text.
	spec.Measure, spec.Metric = strings.Clone(fault.Clip(spec.Measure, 253)), strings.Clone(spec.Metric)

	c.mu.Lock()
	defer c.mu.Unlock()
	if len(s.refused) < maxRefusedSpecs {
		s.refused[hash] = spec
	}
	return spec
}

// keyOf adds up the hashes of the entries, so that the map's order does not matter.
func (c *cache) keyOf(caller source.Caller) triggerKey {
	key := triggerKey{name: caller.Name, size: sizeOf(caller.Metadata)}
	if key.size <= int(c.limits.Metadata) {
		for k, v := range caller.Metadata {
			key.hash += maphash.Comparable(c.seed, [2]string{k, v})
		}
	}
	return key
}

// shareOf needs the write lock.
func (c *cache) shareOf(namespace string) *share {
	s := c.namespaces[namespace]
	if s == nil {
		s = &share{triggers: map[triggerKey]*trigger{}, refused: map[uint64]Spec{}, log: newLogLimit()}
		c.namespaces[namespace] = s
	}
	return s
}

func (c *cache) logLimitOf(namespace string) *logLimit {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shareOf(namespace).log
}

// openStream counts a stream against its namespace's limit, and returns that namespace's
// line. Its trigger stays cached, and so paid for, until closeStream is called.
func (c *cache) openStream(t *trigger) (*line, error) {
	if t.overBudget {
		return nil, t.problem
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.shareOf(t.caller.Namespace)
	if s.streams >= c.limits.StreamsPerNamespace {
		return nil, fault.OverLimit("namespace %s already has %d open streams: change triggers from external-push to external, "+
			"or raise limits.streamsPerNamespace in farscale's configuration", t.caller.Namespace, c.limits.StreamsPerNamespace)
	}
	s.streams++
	t.streams++
	return &s.line, nil
}

func (c *cache) closeStream(t *trigger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.namespaces[t.caller.Namespace].streams--
	t.streams--
	t.idleSweeps.Store(0)
}

// sweep drops the triggers that nobody has asked for within the idle time.
func (c *cache) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for namespace, s := range c.namespaces {
		before := len(s.triggers)
		maps.DeleteFunc(s.triggers, func(_ triggerKey, t *trigger) bool {
			idle := t.streams == 0 && t.idleSweeps.Add(1) > sweepsPerIdle
			if idle {
				c.budget.Release(namespace, t.cost)
			}
			return idle
		})
		if len(s.triggers) < before {
			s.refused = map[uint64]Spec{} // Some of them fit now, and others are gone.
		}
		if len(s.triggers) == 0 && s.streams == 0 {
			delete(c.namespaces, namespace)
		}
	}
}
