package promql

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/farscale/farscale/internal/costtest"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// maxParseBytes is the most that parsing any query may allocate, garbage included.
const maxParseBytes = 96 << 20

func matching(pattern string) string { return "up{a=~`" + pattern + "`}" }

// wrapped puts a query in the place of format's %s, again and again.
func wrapped(format, query string, times int) string {
	for range times {
		query = fmt.Sprintf(format, query)
	}
	return query
}

func refusalOf(text string, limits config.Limits) error {
	q, _, err := parseQuery(text, limits)
	if err != nil {
		return err
	}
	return q.withinLimits(limits, time.Now())
}

const oneLabel = `label_replace(vector(1), "a", "xxxxxxxx", "", "")`

var costlyQueries = map[string]struct{ text, limit string }{
	"repeats":                {matching(strings.Repeat("x{1000}", 2300)), "queryRegexpSize"},
	"repeats, negated":       {"up{a!~ # why\n'" + strings.Repeat(`x\x7b1000}`, 1200) + "'}", "queryRegexpSize"},
	"repeats, spread out":    {"up{" + strings.Repeat(`a=~"(x{30}){30}",`, 900) + "}", "queryRegexpSize"},
	"repeats, then an error": {matching(strings.Repeat("x{1000}", 2300)) + " up", "queryRegexpSize"},
	"repeats for the server": {`label_replace(up, "a", "", "b", ("` + strings.Repeat("x{1000}", 2300) + `"))`, "queryRegexpSize"},
	"folded ranges":          {matching("(?i)" + strings.Repeat(`[B-\x{1e942}]`, 1200)), "queryRegexpSize"},
	"folded ranges, as text": {matching("(?si:[" + strings.Repeat("B-\U0001e942", 2000) + "])"), "queryRegexpSize"},
	"wide classes":           {matching(strings.Repeat("[^/]a", 3000)), "queryRegexpSize"},
	"Unicode classes":        {matching(strings.Repeat(`\pL`, 5000)), "queryRegexpSize"},
	"a set of long matches":  {matching("[a-p][a-p]" + strings.Repeat("(a)", 5000)), "queryRegexpSize"},

	"a short step":           {`count_over_time(vector(1)[31d:1ms])`, "querySteps"},
	"a step below 1ms":       {`count_over_time(vector(1)[1d:0.0001])`, "querySteps"},
	"nested subqueries":      {`max_over_time(max_over_time(up[1d:1m])[7d:1m])`, "querySteps"},
	"a long outer step":      {`max_over_time(max_over_time(up[1s:1ms])[30d:30d])`, "querySteps"},
	"deep subqueries":        {wrapped(`max_over_time(%s[1h:1ms])`, "up", 60), "querySteps"},
	"subqueries in a row":    {"1" + strings.Repeat(`+count_over_time(up[10d:1s])`, 10), "querySteps"},
	"a wide subquery":        {"count_over_time((" + strings.Repeat(oneLabel+" or ", 100) + "up)[1d:1m])", "querySteps"},
	"a series for each step": {`count(count_over_time(count_values("v", vector(time()))[31d:1m]))`, "querySteps"},
	"series from quantiles":  {wrapped(`histogram_quantiles(%s, "le", 1, 2, 3, 4, 5, 6, 7, 8, 9)`, "up", 9), "querySteps"},
	"a range at each step":   {`max_over_time(quantile_over_time(0.5, up[15d])[15d:1m])`, "querySamples"},

	"label_replace":       {wrapped(`label_replace(%s, "a", "`+strings.Repeat("$1", 150)+`", "a", "(.*)")`, oneLabel, 3), "queryLabels"},
	"label_join":          {wrapped(`label_join(%s, "a", "", "a", ("a"))`, oneLabel, 25), "queryLabels"},
	"two labels in turn":  {wrapped(`label_join(label_join(%s, "b", "", "a", "a"), "a", "", "b", "b")`, oneLabel, 12), "queryLabels"},
	"a long separator":    {`label_join(up, "a", "` + strings.Repeat("x", 8000) + `"` + strings.Repeat(`,"b"`, 10) + `)`, "queryLabels"},
	"a label from absent": {`label_join(absent(up{b="` + strings.Repeat("x", 8000) + `"}), "a", ""` + strings.Repeat(`,"b"`, 100) + `)`, "queryLabels"},
	"through a join":      {wrapped(`label_join(up * on () group_left (a) %s, "a", "", "a", "a")`, oneLabel, 25), "queryLabels"},
}

func TestACostlyQueryIsRefusedCheaplyAndNeverSent(t *testing.T) {
	s := sourceOf(t, nil) // A query that reached it would have no series.
	for name, c := range costlyQueries {
		t.Run(name, func(t *testing.T) {
			costtest.Within(t, 8<<20, func() {
				got := sourcetest.Read(t, s, nil, source.Caller{Namespace: "shop", Metadata: keys{"query": c.text, "targetValue": "1"}})
				sourcetest.WantFault(t, got.Err, fault.ResourceExhausted, "limits."+c.limit+" ")
			})
		})
	}
}

func TestEachLimitOnWorkIsExactAndConfigurable(t *testing.T) {
	for _, c := range []struct {
		text string
		cost int
		set  func(*config.Limits, int)
	}{
		{matching("x{1000}"), 2000, func(l *config.Limits, n int) { l.QueryRegexpSize = n }},
		// Four parts have a value for each minute of a week, and the outer function has one.
		{`max_over_time(rate(x[5m])[7d:1m])`, 4*10080 + 1, func(l *config.Limits, n int) { l.QuerySteps = n }},
		{`max_over_time(rate(x[5m])[7d:1m])`, 10080 * 20, func(l *config.Limits, n int) { l.QuerySamples = n }},
		{`label_replace(up, "a", "$1$1", "b", "(.*)")`, 1 + 4 + 2*usualLabelBytes, func(l *config.Limits, n int) { l.QueryLabels = config.Bytes(n) }},
	} {
		for limit, want := range map[int]fault.Class{c.cost: "", c.cost - 1: fault.ResourceExhausted} {
			limits := config.Default().Limits
			c.set(&limits, limit)
			if err := refusalOf(c.text, limits); fault.ClassOf(err) != want {
				t.Errorf("%s with a limit of %d: got %v, want class %q", c.text, limit, err, want)
			}
		}
	}
}

func TestOrdinaryQueriesAreWithinTheDefaults(t *testing.T) {
	var hosts []string
	for i := range 500 {
		hosts = append(hosts, fmt.Sprintf("%x.shop.example.com", i*7919))
	}
	for _, text := range append(documentedQueries(t),
		`max_over_time(rate(x[5m])[7d:1m])`,
		`max_over_time(rate(x[5m])[30d:])`,
		`quantile_over_time(0.95, (sum(rate(errors[5m])) / sum(rate(requests[5m])))[30d:1m])`,
		`avg_over_time(sum(increase(x[1h]))[30d:5m])`,
		`max_over_time(avg_over_time(rate(x[5m])[1h:1m])[7d:1m])`,
		`max_over_time(deriv(rate(distance[5s])[30s:5s])[10m:])`,
		`predict_linear(sum(queue)[6h:10s], 600) + sum(increase(x[31d]))`,
		`count(count_values("version", build_info)) + max(max_over_time(count_values("v", x)[1h:1m]))`,
		`histogram_quantile(0.99, sum by (le) (rate(x_bucket{path=~"/api/v[0-9]+/[^/]+/items/[^/]+", code!~"5.."}[2m])))`,
		`sum(x{pod=~"web-[a-z0-9]{8,10}-[a-z0-9]{5}", method=~"(?i)get|post", city=~"(?i)[а-я-]+\\pL*", id=~"\\S{1,64}"})`,
		matching(strings.Join(hosts, "|")),
		wrapped(`label_replace(%s, "workload", "$1-$2", "pod", "(.*)-([^-]+)")`, `label_join(x, "id", "/", "a", "b", "c", "d")`, 10),
	) {
		if err := refusalOf(text, config.Default().Limits); err != nil {
			t.Errorf("%.100s: %v", text, err)
		}
	}
}

// documentedQueries returns the query of every trigger in the examples and the manual.
func documentedQueries(t *testing.T) (queries []string) {
	t.Helper()
	key := regexp.MustCompile(`(?m)^( *)query: .*\n`)
	for _, root := range []string{"deploy/examples", "docs", "README.md"} {
		err := filepath.WalkDir(filepath.Join("../../..", root), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := os.ReadFile(path)
			for _, at := range key.FindAllSubmatchIndex(text, -1) {
				deeper := regexp.MustCompile(fmt.Sprintf(`^( {%d,}.*\n)*`, at[3]-at[2]+1)).Find(text[at[1]:])
				var trigger struct{ Query string }
				if err := yaml.Unmarshal(text[at[0]:at[1]+len(deeper)], &trigger); err != nil {
					return fmt.Errorf("%s: %w", path, err)
				}
				queries = append(queries, trigger.Query)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(queries) < 2 {
		t.Fatalf("found only the queries %q", queries)
	}
	return queries
}

// largest repeats a part as often as the default limits allow.
func largest(build func(times int) string) string {
	times := 0
	for step := 1 << 13; step > 0; step /= 2 {
		if fault.ClassOf(refusalOf(build(times+step), config.Default().Limits)) != fault.ResourceExhausted {
			times += step
		}
	}
	return build(times)
}

func largestQueries() map[string]string {
	repeated := func(before, part, after string) string {
		return largest(func(times int) string { return before + strings.Repeat(part, times) + after })
	}
	pattern := func(before, part string) string { return repeated("up{a=~`"+before, part, "`}") }
	return map[string]string{
		"repeats":         repeated("up{", `a=~"x{1000}",`, "}"),
		"folded ranges":   repeated("up{", "a=~`(?i)[B-\\x{1e942}]`,", "}"),
		"wide classes":    repeated("up{", `a=~"[^/]+",`, "}"),
		"Unicode classes": repeated("up{", "a=~`(?i)\\pL{9}`,", "}"),
		"sets":            repeated("up{", `a=~"[a-p][a-p]",`, "}"),
		"long matches":    pattern("[a-p][a-p]"+strings.Repeat("x", 4000), "(a)"),
		"alternatives":    pattern("", "a.b|"),
		"signs":           repeated("", "-", `""`),
		"type errors":     repeated(`""`, `+""`, ""),
		"subqueries":      repeated("a", "[1m:]", ""),
		"offsets":         repeated("a", " offset 1", ""),
	}
}

func TestTheLargestQueriesAreCheapToParse(t *testing.T) {
	for name, text := range largestQueries() {
		t.Run(name, func(t *testing.T) {
			costtest.Within(t, maxParseBytes, func() { _ = refusalOf(text, config.Default().Limits) })
		})
	}
}

func TestATriggerIsParsedOnceAndKeepsNoTree(t *testing.T) {
	s, text := sourceOf(t, nil), matching(strings.Repeat("x{1000}", 7))
	var trigger source.Trigger
	if kept := costtest.Kept(func() { trigger = s.Parse(source.NewMetadata(keys{"query": text, "targetValue": "1"})) }); kept > 64<<10 {
		t.Errorf("the trigger keeps %.0f bytes", kept)
	}
	// Compiling the pattern again would allocate megabytes.
	costtest.Within(t, 512<<10, func() {
		_, err := trigger.Read(t.Context(), &source.Request{Namespace: "shop"})
		sourcetest.WantFault(t, err, fault.FailedPrecondition, "no series")
	})
	runtime.KeepAlive(trigger)
}

func FuzzParseQuery(f *testing.F) {
	for _, c := range costlyQueries {
		f.Add(c.text[:min(len(c.text), 300)], "", uint16(0))
	}
	f.Add("up{a=~`(?i)$`}", `[B-\x{1e942}]x{1000}\pL`, uint16(500))
	f.Add("sum($a)", "-", uint16(1000))
	// A part is repeated in the place of $, since the costly queries are long.
	f.Fuzz(func(t *testing.T, frame, part string, times uint16) {
		limits := config.Default().Limits
		text := strings.Replace(frame, "$", strings.Repeat(part, min(int(times), int(limits.Query)/(len(part)+1))), 1)
		costtest.Within(t, maxParseBytes, func() { _ = refusalOf(text, limits) })
	})
}

func BenchmarkParseTheLargestQueries(b *testing.B) {
	queries := largestQueries()
	for _, name := range []string{"repeats", "folded ranges"} {
		queries["refused "+name] = costlyQueries[name].text
	}
	for name, text := range queries {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _, _ = parseQuery(text, config.Default().Limits)
			}
		})
	}
}
