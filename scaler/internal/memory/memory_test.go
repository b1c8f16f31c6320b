package memory

import (
	"errors"
	"io"
	"runtime/debug"
	"testing"

	"github.com/farscale/farscale/scaler/fault"
)

func TestTheCollectorIsTightWhileAnyoneAsks(t *testing.T) {
	const own = 77
	defer debug.SetGCPercent(debug.SetGCPercent(own))
	for gogc, want := range map[string][3]int{"": {usualGrowth, tightGrowth, usualGrowth}, "77": {own, own, own}} {
		t.Setenv("GOGC", gogc)
		debug.SetGCPercent(own)
		growth := func() int {
			percent := debug.SetGCPercent(own)
			debug.SetGCPercent(percent)
			return percent
		}
		Tune()
		before := growth()
		first, second := Tighten(), Tighten()
		first()
		during := growth()
		second()
		if got := [3]int{before, during, growth()}; got != want {
			t.Errorf("with GOGC=%q, got %v, want %v", gogc, got, want)
		}
	}
}

func TestAsideReturnsAnErrorOrAPanic(t *testing.T) {
	if err := Aside(func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	if err := Aside(func() error { panic("a bug") }); fault.ReasonOf(err) != fault.Panic {
		t.Errorf("got %v", err)
	}
}
