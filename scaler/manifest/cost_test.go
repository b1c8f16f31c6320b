package manifest

import (
	"fmt"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/farscale/farscale/internal/costtest"
)

func lines(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

// awkward files are those whose size could be squared on the way to a typed object.
var awkward = map[string]struct {
	size   int
	fields func(size int) string
}{
	"keys":                  {50_000, func(n int) string { return "metadata:\n labels:\n" + lines(n, "  k%d: v") }},
	"one key many times":    {50_000, func(n int) string { return "metadata:\n labels:\n" + lines(n, "  k: v%d") }},
	"keys before a mistake": {50_000, func(n int) string { return "status:\n allocatable:\n" + lines(n, "  k%d: 1") + "  z: many" }},
	"a nested quantity": {3000, func(n int) string {
		return "status: {allocatable: {cpu: " + strings.Repeat("{a: ", n) + "1" + strings.Repeat("}", n) + "}}"
	}},
	"aliases of a long text": {50_000, func(n int) string {
		return "text: &a " + strings.Repeat("a", 10*n) + "\nspec: {unschedulable: [" + strings.Repeat("*a, ", n) + "]}"
	}},
}

// readTyped takes text as far as it goes. Any step may fail.
func readTyped(text string) {
	objects, _ := read(text)
	for _, o := range objects {
		for _, typed := range []any{&corev1.Node{}, &corev1.Pod{}, &autoscalingv2.HorizontalPodAutoscaler{}} {
			_ = o.Into(typed)
		}
	}
}

const typeOfA = "apiVersion: v1\nkind: A\n"

func TestWorkGrowsWithTheFile(t *testing.T) {
	for name, file := range awkward {
		t.Run(name, func(t *testing.T) {
			costtest.Linear(t, 300, func(size int) func() {
				text := typeOfA + file.fields(size)
				return func() { readTyped(text) }
			})
		})
	}
}

func BenchmarkAwkwardFiles(b *testing.B) {
	for name, file := range awkward {
		for _, size := range []int{file.size / 10, file.size} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for text := typeOfA + file.fields(size); b.Loop(); {
					readTyped(text)
				}
			})
		}
	}
}

func FuzzCostOfReading(f *testing.F) {
	for _, file := range awkward {
		f.Add(typeOfA + file.fields(20))
	}
	f.Add(typeOfA + `spec: {behavior: {scaleUp: {tolerance: "1e-999999999"}}, containers: [{resources: {limits: {cpu: 1e999999999}}}]}`)
	f.Add(typeOfA + "a: &a [1, 1]\nb: &b {c: [*a, *a]}\nstatus: {<<: [*b], capacity: {cpu: '1e-999'}}")
	f.Fuzz(func(t *testing.T, text string) {
		// The first term is for the aliases that any file may have.
		costtest.Within(t, 256<<20+10_000*len(text), func() { readTyped(text) })
	})
}
