//go:build e2e

package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/farscale/farscale/test/cluster"
)

// trial is one fault under test. It judges its probes only by what happens after it starts.
type trial struct {
	*testing.T
	scene  *scene
	starts map[*probe]start
}

// start is the state of a probe and its Deployment when a trial starts.
type start struct {
	answers    int
	generation int64
}

// run tries one fault. Throughout, none of the judged probes may get a wrong number or
// wait, only the affected ones may fail, and nothing may be scaled. Then all must recover.
func (s *scene) run(t *testing.T, name string, judged, affected []*probe, fault func(*trial)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		starts := s.restore(t, judged)
		// A subtest of its own ends, and mends what it broke, before the verdict.
		t.Run("fault", func(t *testing.T) { fault(&trial{t, s, starts}) })
		verdict := &trial{t, s, starts}
		verdict.awaitRecovery()
		evaluations := 0
		for p, start := range starts {
			evaluations += p.count() - start.answers
			if err := p.judge(start.answers, slices.Contains(affected, p)); err != nil {
				t.Error(err)
			}
		}
		t.Logf("checked %d evaluations", evaluations)
		cluster.Must(t, verdict.unscaled())
	})
}

// restore undoes any scaling that an earlier fault's failure has caused.
func (s *scene) restore(t *testing.T, probes []*probe) map[*probe]start {
	t.Helper()
	starts := map[*probe]start{}
	for _, p := range probes {
		cluster.Eventually(t, func() error {
			if err := stack.HasReplicas(t.Context(), s.namespace, p.deployment(), wanted); err != nil {
				stack.Patch(t, s.namespace, p.deployment(), fmt.Sprintf("spec: {replicas: %d}", wanted))
				return err
			}
			return p.lastAnswersPass(0, "a right value", func(got answer) bool { return got.err == nil && got.wrong == nil })
		})
		generation, err := s.generation(t, p)
		cluster.Must(t, err)
		starts[p] = start{p.count(), generation}
	}
	return starts
}

func (s *scene) generation(t testing.TB, p *probe) (int64, error) {
	found, err := stack.Get(t.Context(), s.namespace, p.deployment())
	if err != nil {
		return 0, err
	}
	return found.GetGeneration(), nil
}

// unscaled fails if any judged Deployment's count has changed, however briefly.
func (t *trial) unscaled() error {
	var problems []error
	for p, start := range t.starts {
		generation, err := t.scene.generation(t, p)
		if err == nil && generation != start.generation {
			err = fmt.Errorf("the Deployment %s has been scaled", p.ref.Name)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// hold gives KEDA and the HPA time to act on a fault.
func (t *trial) hold() {
	t.Helper()
	cluster.Consistently(t, 2, t.unscaled)
}

func (t *trial) awaitRecovery() {
	t.Helper()
	for p := range t.starts {
		p.await(t, "any value", func(got answer) bool { return got.err == nil })
	}
}

// mendWith registers how to undo a fault. It runs once: when the returned function is
// called, or else when the trial ends, even by failing.
func (t *trial) mendWith(mend func(testing.TB)) func() {
	var done bool
	once := func() {
		if !done {
			done = true
			mend(uncancelled{t})
		}
	}
	t.Cleanup(once)
	return once
}

// mendByStarting is mendWith for a process that the fault stops.
func (t *trial) mendByStarting(process *cluster.Process) func() {
	return t.mendWith(func(t testing.TB) { cluster.Must(t, process.Start(t.Context())) })
}

// uncancelled is a test whose context still works during its cleanup.
type uncancelled struct{ testing.TB }

func (t uncancelled) Context() context.Context { return context.WithoutCancel(t.TB.Context()) }
