package gwin

import (
	"math"
	"slices"
	"testing"
	"time"

	fake "github.com/farscale/farscale/test/yandex"
)

// between is a Value that has points only between two ages.
func between(newest, oldest time.Duration, value float64) func(time.Duration) float64 {
	return func(age time.Duration) float64 {
		if age < newest || age >= oldest {
			return math.NaN()
		}
		return value
	}
}

func TestMeasures(t *testing.T) {
	row := func(backend, zone, code string, value func(time.Duration) float64) []fake.Row {
		return []fake.Row{{Group: "bg", Backend: backend, Zone: zone, Code: code, Value: value}}
	}
	rate := func(backend string, value float64) []fake.Row { return row(backend, "a", "total", fake.Steady(value)) }
	code := func(code string, value float64) []fake.Row { return row("own", "a", code, fake.Steady(value)) }
	bins := func(backend string, counts map[string]float64) (rows []fake.Row) {
		for bin, count := range counts {
			rows = append(rows, fake.Row{Group: "bg", Backend: backend, Bin: bin, Value: fake.Steady(count)})
		}
		return rows
	}
	type all = [][]fake.Row
	requests, errors := Query{Backend: "own"}, Query{Backend: "own", Measure: "errors"}
	latency, hour := Query{Backend: "own", Measure: "latency", Quantile: 0.95}, Query{Backend: "own", Window: time.Hour}
	silence := noData("does not take silence for 0")

	for name, test := range map[string]struct {
		rows  all
		query Query
		want  outcome
	}{
		"gaps, totals and newest zeros": {all{fake.Requests("bg", "own", 250), rate("other", 7), rate("total", 257)}, requests, is(250)},
		"under the name":                {all{fake.Requests("shop", "own", 250)}, requests, is(250)},
		"under id and name":             {all{fake.Requests("bg", "own", 250), fake.Requests("shop", "own", 250)}, requests, is(250)},
		"the id form has died":          {all{row("own", "a", "total", between(time.Minute, time.Hour, 1)), fake.Requests("shop", "own", 250)}, requests, is(250)},
		"only the total of zones":       {all{row("own", "total", "total", fake.Steady(9))}, requests, is(9)},
		"a zone is switched off":        {all{rate("own", 9), row("own", "b", "total", fake.Silent)}, requests, is(9)},
		"a zone fails over": {all{
			row("own", "a", "total", between(30*time.Minute, 2*time.Hour, 50)), row("own", "b", "total", fake.Steady(50)),
			row("own", "b", "total", between(0, 30*time.Minute, 50)),
		}, hour, is(100)},
		"shortest window":     {all{fake.Requests("bg", "own", 250)}, Query{Backend: "own", Window: 30 * time.Second}, is(250)},
		"longest window":      {all{fake.Requests("bg", "own", 250)}, hour, is(250)},
		"negative":            {all{rate("own", -1)}, requests, noData("-1")},
		"infinite":            {all{rate("own", math.Inf(1))}, requests, noData("Inf")},
		"another's bad value": {all{rate("own", 9), rate("other", -1)}, requests, is(9)},

		"reported as idle":             {all{rate("own", 0)}, requests, is(0)},
		"no series":                    {nil, requests, silence},
		"only gaps":                    {all{row("own", "a", "total", fake.Silent)}, requests, silence},
		"only other groups":            {all{fake.Requests("bgother", "own", 250)}, requests, silence},
		"backends under unknown names": {all{rate("ds7abc", 0)}, requests, silence},
		"dead within a long window":    {all{row("own", "a", "total", between(10*time.Minute, time.Hour, 9))}, hour, silence},
		"silent in a busy group":       {all{rate("other", 400)}, requests, noData("its weight gives it a share")},
		"silent in an idle group":      {all{rate("other", 0)}, requests, is(0)},
		"silent with no weight":        {all{rate("other", 400)}, Query{Backend: "drained"}, is(0)},

		"errors":            {all{rate("own", 100), code("200", 80), code("404", 10), code("500", 3), code("503", 4), code("grpc:INTERNAL", 2), code("grpc:NOT_FOUND", 1)}, errors, is(9)},
		"no errors":         {all{fake.Requests("bg", "own", 250), row("other", "a", "500", fake.Steady(3))}, errors, is(0)},
		"a burst of errors": {all{rate("own", 100), row("own", "a", "500", between(time.Minute, 90*time.Second, 8))}, errors, is(2)},
		"errors in silence": {nil, errors, silence},

		"latency":             {all{bins("own", map[string]float64{"50": 80, "100": 10, "1000": 10, "inf": 0, "total": 100}), bins("other", map[string]float64{"50": 999})}, latency, is(0.55)},
		"beyond the last bin": {all{bins("own", map[string]float64{"100": 1, "inf": 9})}, latency, is(0.1)},
		"no finite bin":       {all{bins("own", map[string]float64{"inf": 9})}, latency, noData("no finite bound")},
		"unreadable bin":      {all{bins("own", map[string]float64{"p95": 9})}, latency, noData(`"p95"`)},
		"empty bins":          {all{bins("own", map[string]float64{"100": 0})}, latency, is(0)},
		"no bins while idle":  {all{rate("own", 0)}, latency, is(0)},
		"no bins while busy":  {all{rate("own", 9)}, latency, noData("no recent latency")},
		"latency in silence":  {nil, latency, silence},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := fake.New(t)
			cloud.AddBackendGroups(
				fake.BackendGroup{ID: "bg", Name: "shop", Backends: []fake.Backend{{Name: "own", Weight: "60"}, {Name: "other", Weight: "40"}, {Name: "drained", Weight: "0"}}},
				fake.BackendGroup{ID: "bgother", Backends: []fake.Backend{{Name: "own"}}},
			)
			cloud.SetRows(slices.Concat(test.rows...)...)
			test.want.check(t, newFixture(t, cloud, groupYAML("web", "bg", "")).read("IngressBackendGroup/web", test.query))
		})
	}
}

func TestAGroupNamedLikeAnothersID(t *testing.T) {
	for form, labels := range map[string][2]string{"ids": {"bgshop", "bgtwin"}, "names": {"shop", "bgshop"}} {
		t.Run(form, func(t *testing.T) {
			cloud, main := fake.New(t), []fake.Backend{{Name: "main"}}
			cloud.AddBackendGroups(fake.BackendGroup{ID: "bgshop", Name: "shop", Backends: main}, fake.BackendGroup{ID: "bgtwin", Name: "bgshop", Backends: main})
			cloud.SetRows(slices.Concat(fake.Requests(labels[0], "main", 250), fake.Requests(labels[1], "main", 1))...)
			f := newFixture(t, cloud, groupYAML("shop", "bgshop", "")+groupYAML("twin", "bgtwin", ""))
			is(250).check(t, f.read("IngressBackendGroup/shop", Query{}))
			if got := f.read("IngressBackendGroup/twin", Query{}); got.Value > 1 {
				t.Errorf("the twin reads %v", got.Value)
			}
		})
	}
}
