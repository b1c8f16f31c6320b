//go:build backends

package backends

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/test/cluster"
)

// twoShards returns two stores that each scrape one pod. Together they see 250 requests a second.
func twoShards(t *testing.T) (a, b *cluster.ThanosStore) {
	t.Helper()
	a, b = cluster.NewThanosStore(t, map[string]string{"shard": "a"}), cluster.NewThanosStore(t, map[string]string{"shard": "b"})
	steady("one", 150).scrapedBy(t, a.Prometheus)
	steady("two", 100).scrapedBy(t, b.Prometheus)
	return a, b
}

func thanos(t *testing.T, options cluster.ThanosOptions, stores ...*cluster.ThanosStore) config.Prometheus {
	t.Helper()
	return config.Prometheus{URL: cluster.NewThanosQuery(t, options, stores...)}
}

// waitForOneShard returns once Thanos itself answers with the first shard's part of the sum.
func waitForOneShard(t *testing.T, server config.Prometheus, warns bool) {
	t.Helper()
	cluster.Eventually(t, func() error {
		answer, err := cluster.Query(t.Context(), server.URL, query()["query"])
		// Thanos also sends PromQL's remarks on the query as warnings.
		warned := slices.ContainsFunc(answer.Warnings, func(warning string) bool { return !strings.HasPrefix(warning, "PromQL info") })
		if err == nil && (len(answer.Series) != 1 || !near(float64(answer.Series[0].Value), 150) || warned != warns) {
			err = fmt.Errorf("got %v, want 150, and a warning: %v", answer, warns)
		}
		return err
	})
}

func wantPartial(t *testing.T, server config.Prometheus) {
	t.Helper()
	for _, trigger := range bothSources() {
		_, err := trigger.read(t, server)
		sourcetest.WantFault(t, err, fault.Unavailable, "partial answer")
	}
}

func TestAPartialAnswerFromThanosIsAnError(t *testing.T) {
	t.Parallel()
	a, b := twoShards(t)
	strict, lenient := thanos(t, cluster.ThanosOptions{Strict: true}, a, b), thanos(t, cluster.ThanosOptions{}, a, b)
	waitForTheSum := func() {
		for _, trigger := range bothSources() {
			trigger.waitFor(t, strict, 250)
			trigger.waitFor(t, lenient, 250)
		}
	}
	waitForTheSum()

	for _, process := range []*cluster.Process{b.Sidecar, b.Process} {
		t.Log("stopping", process.Name())
		process.Kill()
		waitForOneShard(t, strict, true)
		wantPartial(t, strict)

		// Once a health check has failed, Thanos leaves the store out with no warning. Nothing
		// in that answer shows it, which is why the manual asks for strict endpoints.
		waitForOneShard(t, lenient, false)
		wantPartial(t, strict)

		cluster.Must(t, process.Start(t.Context()))
		waitForTheSum()
	}
}

func TestAPairBehindThanos(t *testing.T) {
	t.Parallel()
	a, b := cluster.NewThanosStore(t, map[string]string{cluster.ReplicaLabel: "a"}), cluster.NewThanosStore(t, map[string]string{cluster.ReplicaLabel: "b"})
	steady("one", 250).scrapedBy(t, a.Prometheus, b.Prometheus)
	merged, separate := thanos(t, cluster.ThanosOptions{Deduplicate: true}, a, b), thanos(t, cluster.ThanosOptions{}, a, b)
	strict := thanos(t, cluster.ThanosOptions{Deduplicate: true, Strict: true}, a, b)
	oneOfThem := separate
	oneOfThem.Matchers = map[string]string{cluster.ReplicaLabel: "a"}
	for _, trigger := range bothSources() {
		trigger.waitFor(t, merged, 250)
		trigger.waitFor(t, strict, 250)
		trigger.waitFor(t, oneOfThem, 250)
	}
	// Without deduplication, a user's own query counts the pod twice.
	query().waitFor(t, separate, 500)
	traffic().waitFor(t, separate, 250)

	b.Sidecar.Kill()
	wantPartial(t, strict)
	for _, trigger := range bothSources() {
		cluster.Eventually(t, func() error {
			got, err := trigger.read(t, merged)
			if err == nil && !near(got, 250) {
				t.Fatalf("%s reads %v, want 250 or an error", trigger["source"], got)
			}
			return err
		})
	}
}
