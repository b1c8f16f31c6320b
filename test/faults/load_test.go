//go:build e2e

package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/farscale/farscale/test/cluster"
)

const (
	// Connections take turns, so that this many answers in a row come from every replica.
	connections = 4
	callPause   = 50 * time.Millisecond
	// longestCall is below backendTimeout and firstRead, so a call that waited for either shows.
	longestCall = 3 * time.Second
)

func dial(t testing.TB, address string) pb.ExternalScalerClient {
	t.Helper()
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	cluster.Must(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	return pb.NewExternalScalerClient(connection)
}

// probe is a trigger that is evaluated without a break, as KEDA does it. It
// scales the Deployment of its name.
type probe struct {
	ref *pb.ScaledObjectRef

	mu sync.Mutex
	// right is the values that it may have now. All of them are active.
	right   []float64
	answers []answer
}

type answer struct {
	value float64
	err   error
	// wrong is set for a number or an activity that is not right.
	wrong error
	took  time.Duration
}

func (p *probe) run(ctx context.Context, clients []pb.ExternalScalerClient) {
	for i := 0; ctx.Err() == nil; i++ {
		started := time.Now()
		got := p.evaluate(ctx, clients[i%len(clients)])
		got.took = time.Since(started)
		p.mu.Lock()
		p.answers = append(p.answers, got)
		p.mu.Unlock()
		time.Sleep(callPause)
	}
}

// evaluate makes KEDA's three calls, and notes any answer that is neither right nor an error.
func (p *probe) evaluate(ctx context.Context, client pb.ExternalScalerClient) (got answer) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	spec, err := client.GetMetricSpec(ctx, p.ref)
	if err != nil {
		return answer{err: err}
	}
	metrics, err := client.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: p.ref, MetricName: spec.GetMetricSpecs()[0].GetMetricName()})
	activity, activityErr := client.IsActive(ctx, p.ref)

	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now().Format(time.TimeOnly)
	if err == nil {
		if got.value = metrics.GetMetricValues()[0].GetMetricValueFloat(); !slices.Contains(p.right, got.value) {
			got.wrong = fmt.Errorf("%s was %v at %s, want one of %v or an error", p.ref.Name, got.value, now, p.right)
		}
	}
	if activityErr == nil && !activity.GetResult() {
		got.wrong = errors.Join(got.wrong, fmt.Errorf("%s was inactive at %s", p.ref.Name, now))
	}
	got.err = cmp.Or(err, activityErr)
	return got
}

func (p *probe) deployment() string { return "deployment/" + p.ref.Name }

func (p *probe) allow(values ...float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.right = values
}

func (p *probe) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.answers)
}

func (p *probe) since(count int) []answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answers[count:]
}

// await waits until new answers on every connection pass check.
func (p *probe) await(t testing.TB, want string, check func(answer) bool) {
	t.Helper()
	from := p.count()
	cluster.Eventually(t, func() error { return p.lastAnswersPass(from, want, check) })
}

// lastAnswersPass checks the latest answer on each connection, among those after from.
func (p *probe) lastAnswersPass(from int, want string, check func(answer) bool) error {
	answers := p.since(from)
	if len(answers) < connections {
		return fmt.Errorf("%s has had only %d answers", p.ref.Name, len(answers))
	}
	for _, got := range answers[len(answers)-connections:] {
		if !check(got) {
			return fmt.Errorf("%s is %v (%w), want %s", p.ref.Name, got.value, got.err, want)
		}
	}
	return nil
}

func (p *probe) awaitValue(t testing.TB, want float64) {
	t.Helper()
	p.await(t, fmt.Sprint(want), func(got answer) bool { return got.err == nil && got.value == want })
}

func (p *probe) awaitFault(t testing.TB, code codes.Code, phrase string) {
	t.Helper()
	p.await(t, fmt.Sprintf("%s with %q", code, phrase), func(got answer) bool {
		cluster.Must(t, got.wrong) // There is no point in waiting on.
		return status.Code(got.err) == code && strings.Contains(got.err.Error(), phrase)
	})
}

// change makes the value differ, and returns the wait for it to show. Until
// that returns, the old value and the new are both right.
func (p *probe) change(t testing.TB, apply func(value int)) (shows func()) {
	t.Helper()
	p.mu.Lock()
	next := slices.Max(p.right) + 1
	p.right = append(p.right, next)
	p.mu.Unlock()
	apply(int(next))
	return func() {
		t.Helper()
		p.awaitValue(t, next)
		p.allow(next)
	}
}

// judge returns what is wrong with the answers since count.
func (p *probe) judge(count int, mayFail bool) error {
	answers := p.since(count)
	var problems []error
	if at := slices.IndexFunc(answers, func(a answer) bool { return a.wrong != nil }); at >= 0 {
		problems = append(problems, answers[at].wrong)
	}
	if len(answers) == 0 {
		problems = append(problems, fmt.Errorf("%s had no answer", p.ref.Name))
	}
	if at := slices.IndexFunc(answers, func(a answer) bool { return a.took > longestCall }); at >= 0 {
		problems = append(problems, fmt.Errorf("%s waited %s for an answer", p.ref.Name, answers[at].took))
	}
	if at := slices.IndexFunc(answers, func(a answer) bool { return a.err != nil }); at >= 0 && !mayFail {
		problems = append(problems, fmt.Errorf("%s failed: %w", p.ref.Name, answers[at].err))
	}
	return errors.Join(problems...)
}
