// Package sourcetest runs one source on a snapshot, for unit tests.
package sourcetest

import (
	"cmp"
	"strings"
	"testing"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/manifest"
	"github.com/farscale/farscale/scaler/source"
)

// View returns the snapshot of some YAML documents.
func View(tb testing.TB, documents ...string) *kube.Snapshot {
	tb.Helper()
	objects, err := manifest.Read("snapshot", strings.NewReader(strings.Join(documents, "\n---\n")), 1<<30)
	if err != nil {
		tb.Fatal(err)
	}
	view, err := kube.NewSnapshot(objects)
	if err != nil {
		tb.Fatal(err)
	}
	return view
}

// Result is one reading, with all that surrounds it.
type Result struct {
	source.Reading
	Spec     source.Spec
	Evidence source.Evidence
	Err      error
}

// Read parses the caller's metadata, which holds only the source's own keys, and
// reads it in the caller's namespace, with no grant.
func Read(tb testing.TB, s source.Source, view kube.View, caller source.Caller) Result {
	tb.Helper()
	m := source.NewMetadata(caller.Metadata)
	trigger := s.Parse(m)
	if err := m.Err(); err != nil {
		return Result{Err: err}
	}
	result := Result{Spec: trigger.Spec()}
	scope := kube.NewScope(view, caller.Namespace, kube.Grant{})
	result.Reading, result.Err = trigger.Read(tb.Context(), &source.Request{
		Caller: caller, Namespace: caller.Namespace, Evidence: &result.Evidence,
		Cluster: kube.Reader{View: scope, Asker: backend.Asker{Namespace: caller.Namespace}},
	})
	if gap := result.Gap; gap != nil && gap.Kind == source.Faulty {
		result.Err = gap.Cause // Unless it asks for more, the engine makes it that.
	}
	result.Err = cmp.Or(scope.Err(), result.Err)
	return result
}

// WantFault fails the test unless err is of class, and its line has every phrase.
func WantFault(tb testing.TB, err error, class fault.Class, phrases ...string) {
	tb.Helper()
	if fault.ClassOf(err) != class {
		tb.Fatalf("got %s (%v), want %s", fault.ClassOf(err), err, class)
	}
	for _, phrase := range phrases {
		if !strings.Contains(fault.Line(err), phrase) {
			tb.Errorf("%q does not say %q", fault.Line(err), phrase)
		}
	}
}
