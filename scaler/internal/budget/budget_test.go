package budget

import (
	"strings"
	"testing"

	"github.com/farscale/farscale/scaler/fault"
)

func TestEachNamespaceHasExactlyTheLimit(t *testing.T) {
	l := New(1 << 10)
	for _, namespace := range []string{"a", "b"} {
		if err := l.Charge(namespace, 1<<10); err != nil {
			t.Fatal(err)
		}
	}
	err := l.Charge("a", 1)
	if fault.ClassOf(err) != fault.ResourceExhausted || !strings.Contains(err.Error(), "over 1Ki") || l.Used("a") != 1<<10 {
		t.Errorf("past the limit: %v, with %d bytes used", err, l.Used("a"))
	}
	if l.Release("a", 1); l.Charge("a", 1) != nil {
		t.Error("a released byte cannot be used again")
	}
	l.Release("a", 1<<10)
	if l.Release("b", 1<<10); len(l.used) != 0 {
		t.Errorf("%v remain", l.used)
	}
}
