package source

import "fmt"

// Evidence records how a reading was calculated, for explain. A poll passes nil, on which
// the methods do nothing. In a loop, check for nil first, to avoid formatting text that is
// not used.
type Evidence struct {
	// Read says what was read, such as a query as it was sent.
	Read []string
	// Counted and LeftOut are the nodes, pods or series that were looked at.
	Counted []Item
	LeftOut []Item
	// Steps is the arithmetic that leads to the value.
	Steps []string
	// Chart draws a rule.
	Chart *Chart
	// CannotWake says why the trigger will never turn active at zero replicas.
	CannotWake string
	Findings   []Finding
}

// Item is a node, pod or series. Its note is the amount counted, or why it was left out.
type Item struct{ Name, Note string }

// Chart is a rule's replica count by the size of the cluster.
type Chart struct {
	// Unit is "nodes" or "cores".
	Unit string
	// Points are sorted by size. Each replica count applies up to the next point.
	Points []Point
	// Here is the cluster's current size and replica count.
	Here Point
}

// Point is the replica count for one size.
type Point struct{ Size, Replicas float64 }

// Finding is a problem, or a behaviour that the user may not expect.
type Finding struct {
	Code     string
	Severity Severity
	Message  string
	// Fix is what to do, or to paste.
	Fix string
}

// Severity says whether a finding stops autoscaling from working.
type Severity string

// The values of Severity.
const (
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Readf notes what was read.
func (e *Evidence) Readf(format string, args ...any) {
	if e != nil {
		e.Read = append(e.Read, fmt.Sprintf(format, args...))
	}
}

// Count notes something that went into the value.
func (e *Evidence) Count(name, share string) {
	if e != nil {
		e.Counted = append(e.Counted, Item{name, share})
	}
}

// LeaveOut notes something that was left out of the value.
func (e *Evidence) LeaveOut(name, reason string) {
	if e != nil {
		e.LeftOut = append(e.LeftOut, Item{name, reason})
	}
}

// Stepf notes a line of arithmetic.
func (e *Evidence) Stepf(format string, args ...any) {
	if e != nil {
		e.Steps = append(e.Steps, fmt.Sprintf(format, args...))
	}
}

// Warn notes a finding that does not stop the reading.
func (e *Evidence) Warn(code, message, fix string) {
	if e != nil {
		e.Findings = append(e.Findings, Finding{code, Warning, message, fix})
	}
}
