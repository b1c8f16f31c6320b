//go:build bench

// Package bench measures farscale beside each alternative, on the same real API
// server or Prometheus. It reads /proc, and so runs on Linux only.
package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/farscale/farscale/test/cluster"
)

// These are what the chart gives farscale.
const chartMemoryLimit, chartWarmUp = "GOMEMLIMIT=435MiB", "--warm-up=60s"

func TestMain(m *testing.M) {
	if address := os.Getenv(emptyServerVariable); address != "" {
		fmt.Fprintln(os.Stderr, serveEmpty(address))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// goal is a bound on a figure.
type goal struct {
	bound      float64
	least, set bool
}

func atMost(bound float64) goal  { return goal{bound, false, true} }
func atLeast(bound float64) goal { return goal{bound, true, true} }

// verdict is empty for the zero goal, which bounds nothing.
func (g goal) verdict(figure float64) string {
	if !g.set {
		return ""
	}
	word, outcome := "at most", "met"
	if g.least {
		word = "at least"
	}
	if figure != g.bound && (figure > g.bound) != g.least {
		outcome = "MISSED"
	}
	return fmt.Sprintf("%s %.3g: %s", word, g.bound, outcome)
}

// compare prints two figures and their ratio. A miss does not fail: speed is the machine's too.
func compare(what string, ours, theirs float64, g goal) {
	fmt.Printf("%-58s %10.5g beside %-10.5g ratio %-9.3g %s\n", what, ours, theirs, ours/theirs, g.verdict(ours/theirs))
}

func report(what string, figure float64, g goal) {
	fmt.Printf("%-58s %10.5g %33s %s\n", what, figure, "", g.verdict(figure))
}

func mean(figures []float64) (sum float64) {
	for _, figure := range figures {
		sum += figure
	}
	return sum / float64(len(figures))
}

func quantile(figures []float64, q float64) float64 {
	return slices.Sorted(slices.Values(figures))[int(q*float64(len(figures)-1)+0.5)]
}

// footprint is a process's resident memory, in MiB.
type footprint struct {
	resident, peak float64
	// anonymous leaves out the pages of the binary, which the kernel can drop.
	anonymous float64
}

func memory(b *testing.B, p *cluster.Process) footprint {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	cluster.Must(b, err)
	mebibytes := func(field string) float64 {
		_, rest, _ := strings.Cut(string(status), field+":")
		kibibytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
		cluster.Must(b, err)
		return kibibytes / 1024
	}
	return footprint{mebibytes("VmRSS"), mebibytes("VmHWM"), mebibytes("RssAnon")}
}

// settle is long enough for the Go runtime, which collects an idle heap every two
// minutes, to hand back what a list needed.
const settle = 150 * time.Second

// sumOf adds up the series on a metrics page that contain every one of parts.
func sumOf(page string, parts ...string) float64 {
	sum := 0.0
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, "#") && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sum += value
		}
	}
	return sum
}

func scrape(b *testing.B, url string) string {
	b.Helper()
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, http.NoBody)
	cluster.Must(b, err)
	response, err := http.DefaultClient.Do(request)
	cluster.Must(b, err)
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	cluster.Must(b, err)
	return string(page)
}

func startStack(b *testing.B, options cluster.Options) *cluster.Stack {
	b.Helper()
	stack, err := cluster.StartStack(b.Context(), options)
	cluster.Must(b, err)
	b.Cleanup(func() { cluster.Must(b, stack.Remove()) })
	return stack
}
