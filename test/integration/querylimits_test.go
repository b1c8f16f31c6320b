package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/test/cluster"
)

func TestARealPrometheusRunsTheCostliestQueriesThatAreAllowed(t *testing.T) {
	t.Parallel()
	server := cluster.NewPrometheus(t)
	read := replicaReading(t, server.URL, time.Minute, time.Hour)
	doubled := func(times int) string {
		query := `label_replace(vector(7), "a", "xxxxxxxx", "", "")`
		for range times {
			query = fmt.Sprintf(`label_replace(%s, "a", "$1$1", "a", "(.*)")`, query)
		}
		return query
	}
	repeats := func(times int) string { return "up{" + strings.Repeat(`a=~"x{1000}",`, times) + "} or vector(7)" }
	for _, c := range []struct{ allowed, refused, limit string }{
		{`max_over_time(vector(7)[23d:3s])`, `max_over_time(vector(7)[24d:3s])`, "querySteps"},
		{`max_over_time(max_over_time(vector(7)[1d:1m])[23h:1m])`, `max_over_time(max_over_time(vector(7)[1d:1m])[24h:1m])`, "querySteps"},
		{`7 * max(max_over_time(count_values("v", vector(time()))[16h:1m]))`, `max(max_over_time(count_values("v", vector(time()))[17h:1m]))`, "querySteps"},
		{doubled(6), doubled(7), "queryLabels"},
		{repeats(25), repeats(26), "queryRegexpSize"},
	} {
		_, err := read(c.refused)
		sourcetest.WantFault(t, err, fault.ResourceExhausted, "limits."+c.limit)
		got, err := read(c.allowed)
		if server.IsVictoriaMetrics && strings.Contains(c.allowed, ":3s]") {
			// Its own limit on one subquery's steps is lower.
			sourcetest.WantFault(t, err, fault.Unavailable, "too many points")
		} else if err != nil || got != 7 {
			t.Errorf("%.60s: got %v (%v), want 7", c.allowed, got, err)
		}
	}
}
