package traffic

import (
	"math"
	"time"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/fault"
)

// scrapes is how well Prometheus saw a controller within a window.
type scrapes struct {
	// age is how old the newest scrape was when the query ran.
	age time.Duration
	// coverage is the fraction of the window that rate() accounts for.
	coverage float64
}

// scrapes fails unless the controller is scraped well enough that a route with no series must be idle.
func (r *result) scrapes(c controller, key resultKey, maxAge time.Duration) (scrapes, error) {
	newest, scraped := r.number(partNewest)
	age := time.Duration(max(0, newest) * float64(time.Second))
	if !scraped || age > maxAge {
		return scrapes{}, fault.NoData("Prometheus %s has no metrics of %s from the last %s: %s; and check any matchers in farscale's configuration",
			key.server.Name(), key.controller, model.Duration(min(maxAge, key.window)), c.exports().howToScrape)
	}
	count, hasHeartbeat := r.number(partScrapes)
	oldest, _ := r.number(partOldest)
	switch {
	case hasHeartbeat && count >= 2 && oldest > newest:
		return scrapes{age, coverageOf(key.window, oldest, newest, count)}, nil
	case !hasHeartbeat && r.hasRates:
		return scrapes{age, 1}, nil
	}
	return scrapes{}, fault.NoData("Prometheus %s has not scraped %s twice in the last %s, so there is no rate: if this lasts, set window to four scrape intervals or more",
		key.server.Name(), key.controller, model.Duration(key.window))
}

// coverageOf returns the fraction of the window that the scrapes cover. rate() divides by the whole
// window even when scrapes began or ended far inside it, so every outage of Prometheus would look
// like a fall in traffic. oldest and newest are ages in seconds.
func coverageOf(window time.Duration, oldest, newest, count float64) float64 {
	// Timestamps are whole milliseconds. The rest is noise, which must not cross a threshold.
	oldest, newest = math.Round(1000*oldest)/1000, math.Round(1000*newest)/1000
	interval := (oldest - newest) / (count - 1)
	// rate() extrapolates over a gap of about one interval, and over half an interval of a longer gap.
	missed := func(gap, tolerance float64) float64 {
		if gap < 1.1*interval+tolerance {
			return 0
		}
		return gap - interval/2
	}
	return 1 - (missed(window.Seconds()-oldest, stepOf(window).Seconds())+missed(newest, 0))/window.Seconds()
}
