package source

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/farscale/farscale/scaler/fault"
)

func TestMetadataAsPeopleTypeIt(t *testing.T) {
	m := NewMetadata(map[string]string{
		" TARGETVALUE": " 500m\r\n", "Measure": "\ufeffCPU ", "warmup": "2 M", "object": " Deploy / Web ", "on": "TRUE",
		"container": "  ", "leftBlank": "",
	})
	if got := m.TargetValue(); got != 0.5 {
		t.Errorf("targetValue = %v", got)
	}
	if got := Enum(m, "measure", "memory", "cpu"); got != "cpu" {
		t.Errorf("measure = %q", got)
	}
	if got := m.Duration("warmup", 0); got != 2*time.Minute {
		t.Errorf("warmup = %v", got)
	}
	if got := m.Ref("object"); got == nil || got.String() != "Deploy/web" {
		t.Errorf("object = %v", got)
	}
	if !m.Bool("on") || m.Has("container") {
		t.Error("TRUE should be on, and a blank value unset")
	}
	if err := m.Err(); err != nil {
		t.Error(err)
	}
}

func TestOneErrorListsEveryBadKey(t *testing.T) {
	m := NewMetadata(map[string]string{
		"targetValu": "1", "threshold": "1", "containerName": "app", "serverAddress": "http://x", "ignoreNullValues": "true",
		"tokenFromEnv": "hunter2", "warmup": "2", "measure": "cpus", "Object": "a/b", "object": "a/c", "zzz": "hunter2",
	})
	m.TargetValue()
	m.Duration("warmup", 0)
	Enum(m, "measure", "cpu", "memory")
	m.Ref("object")
	m.Text("container")
	m.Text("server")
	m.ZeroOnMissing()

	err := m.Err()
	if fault.ClassOf(err) != fault.InvalidArgument || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v", err)
	}
	for _, phrase := range []string{
		`"targetValu": did you mean targetValue?`, `"threshold": use targetValue`, `"containerName": use container`,
		`"serverAddress": use server`, `"ignoreNullValues": use onMissing`, `"tokenFromEnv"`, "with a unit",
		"did you mean cpu?", "are the same key", `"zzz": the keys are`,
	} {
		if !strings.Contains(fault.Line(err), phrase) {
			t.Errorf("%s\ndoes not say %s", err, phrase)
		}
	}
}

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]float64{
		"100": 100, "0.5": 0.5, ".5": 0.5, "500m": 0.5, "10k": 1e4, "1Gi": 1 << 30, "1e3": 1000, "0.001": 0.001, "1m": 0.001,
		"1.001": 1.001, "0.29": 0.29, "0.0104": 0.01, "0.0106": 0.011, "9P": 9e15,
	} {
		if got, err := ParseTarget(text); err != nil || got != want {
			t.Errorf("ParseTarget(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, phrase := range map[string]string{
		"1,5": "comma", "0.0009": "at least 0.001", "0": "at least 0.001", "-1": "negative", "10K": "letter case", "ten": "not a quantity",
		"NaN": "not a quantity", "1e999999999": "not a quantity", "10P": "too large", "1 000": "not a quantity",
	} {
		if got, err := ParseTarget(text); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("ParseTarget(%q) = %v, %v; want an error with %q", text, got, err, phrase)
		}
	}
}

func TestSelectorLimits(t *testing.T) {
	requirements := func(count int) string { return "a in (b,c)" + strings.Repeat(",a", count-1) }
	values := func(count int) string { return "a in (b" + strings.Repeat(",b", count-1) + ")" }
	for selector, want := range map[string]fault.Class{
		requirements(100): "", requirements(101): fault.ResourceExhausted, values(1000): "", values(1001): fault.ResourceExhausted,
	} {
		m := NewMetadata(map[string]string{"podSelector": selector})
		if m.Selector("podSelector"); fault.ClassOf(m.Err()) != want {
			t.Errorf("%.20s, of %d bytes, gives %v, want %q", selector, len(selector), m.Err(), want)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, seed := range []string{"100", "500m", "1.5Gi", "1e-3", "1,5", "8Ei", "+.0010"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		target, err := ParseTarget(text)
		if err == nil && (math.IsNaN(target) || target < MinTarget || target > MaxValue) {
			t.Errorf("ParseTarget(%q) = %v, which KEDA cannot carry", text, target)
		}
	})
}
