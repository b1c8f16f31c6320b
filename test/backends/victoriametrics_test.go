//go:build backends

package backends

import (
	"testing"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/test/cluster"
)

// VictoriaMetrics' rate() divides by the time between its samples, and starts from the last one
// before the window. Prometheus's divides by the window, and reads only within it.
func TestTrafficOnVictoriaMetricsAfterAGap(t *testing.T) {
	t.Parallel()
	const rate, held = 250, 100 * replicas
	missing := func(from, to int) func(int) (float64, bool) {
		return func(at int) (float64, bool) {
			requests, _ := steady("", rate).requests(at)
			return requests, at < from || at >= to
		}
	}
	for name, requests := range map[string]func(int) (float64, bool){
		"the scrapes have just begun":     missing(-historySeconds, -30),
		"the gap began before the window": missing(-200, -30),
		"the gap is inside the window":    missing(-90, -30),
		"the gap has not ended":           missing(-50, historySeconds),
		"the pod restarted in the gap": func(at int) (float64, bool) {
			if at < -30 {
				return missing(-200, -30)(at)
			}
			return rate * float64(at+40), true
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := cluster.NewVictoriaMetrics(t, "-search.latencyOffset=0s")
			controllerPod{"one", requests}.scrapedBy(t, server)
			got, err := traffic().read(t, config.Prometheus{URL: server.URL})
			if err != nil || !near(got, rate) && got != held {
				t.Errorf("got %v (%v), want %v, or %v to hold the count", got, err, rate, held)
			}
		})
	}
}

// rate() counts the old pod in full until its last sample leaves the window. The traffic source does not.
func TestARollingRestartOnVictoriaMetrics(t *testing.T) {
	t.Parallel()
	server := cluster.NewVictoriaMetrics(t, "-search.latencyOffset=0s")
	controllerPod{"old", func(at int) (float64, bool) { return 250 * float64(at+historySeconds), at <= -60 }}.scrapedBy(t, server)
	controllerPod{"new", func(at int) (float64, bool) { return 250 * float64(at+60), at > -60 }}.scrapedBy(t, server)
	cluster.Must(t, query().reads(t, config.Prometheus{URL: server.URL}, 500))
	small := traffic()
	small["targetValue"] = "30" // Twice the true rate would raise the count.
	if got, err := small.read(t, config.Prometheus{URL: server.URL}); err != nil || got != 30*replicas {
		t.Errorf("got %v (%v), want the count to hold", got, err)
	}
}

// By default, VictoriaMetrics answers as of 30 s ago.
func TestVictoriaMetricsWithItsDefaults(t *testing.T) {
	t.Parallel()
	server := cluster.NewVictoriaMetrics(t)
	steady("one", 150).scrapedBy(t, server)
	steady("two", 100).scrapedBy(t, server)
	for _, trigger := range bothSources() {
		cluster.Must(t, trigger.reads(t, config.Prometheus{URL: server.URL}, 250))
	}
}
