package cluster

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Need returns a component, starting it if no test has yet: Need(t, c.MetricsServer).
func Need[T any](t testing.TB, component func(context.Context) (T, error)) T {
	t.Helper()
	started, err := component(t.Context())
	Must(t, err)
	return started
}

// New starts a cluster for one test, which is then free to break it.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), options)
	Must(t, err)
	t.Cleanup(func() {
		if report := c.finish(t.Failed()); report != "" {
			t.Log(report)
		}
	})
	return c
}

// RunTests is the body of a TestMain: it runs the tests, stops the cluster, and returns the exit code.
func (c *Cluster) RunTests(m *testing.M) int {
	code := m.Run()
	fmt.Fprint(os.Stderr, c.finish(code != 0))
	return code
}

// finish keeps the cluster's folder only after a failure.
func (c *Cluster) finish(failed bool) string {
	if !failed {
		if err := c.Remove(); err != nil {
			return err.Error() + "\n"
		}
		return ""
	}
	var report strings.Builder
	for _, p := range c.Processes() {
		if !p.Running() {
			fmt.Fprintf(&report, "%s is not running; its log ends:\n%s\n", p.Name(), lastLines(p.Log(), "", 15))
		}
	}
	c.Stop()
	return report.String() + "the cluster's logs are in " + c.Dir + "\n"
}

// Namespace makes a namespace for one test, and deletes it afterwards. If the
// test fails, it prints the namespace's events and the log lines that name it.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	words := regexp.MustCompile(`[a-z0-9]+`).FindAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), -1)
	prefix := fmt.Sprintf("t-%.24s-", strings.Join(words, "-"))
	namespaces := c.Client.CoreV1().Namespaces()
	created, err := namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix}}, metav1.CreateOptions{})
	Must(t, err)
	cleanUp(t, func(ctx context.Context) error {
		if t.Failed() {
			t.Log(c.describe(ctx, created.Name))
		}
		return namespaces.Delete(ctx, created.Name, metav1.DeleteOptions{})
	})
	return created.Name
}

func (c *Cluster) describe(ctx context.Context, namespace string) string {
	var report strings.Builder
	if events, err := c.Events(ctx, namespace, ""); err == nil {
		events = slices.DeleteFunc(events, func(e corev1.Event) bool { return e.Reason == "Scheduled" || e.Reason == "SuccessfulCreate" })
		fmt.Fprintf(&report, "events in %s:\n%s", namespace, lastLines(formatEvents(events), "", 30))
	}
	for _, p := range c.Processes() {
		if lines := lastLines(p.Log(), namespace, 5); lines != "" {
			fmt.Fprintf(&report, "\n%s:\n%s", p.LogFile, lines)
		}
	}
	return report.String()
}

// killAfterTest ends a process that belongs to no cluster.
func killAfterTest(t testing.TB, p *Process) {
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", p.Name(), lastLines(p.Log(), "", 10))
		}
	})
}

// cleanUp removes something after a test, unless the test already has.
func cleanUp(t testing.TB, remove func(context.Context) error) {
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		if err := remove(ctx); err != nil && !apierrors.IsNotFound(err) {
			t.Logf("cleaning up: %v", err)
		}
	})
}
