package diagnose_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	pb "github.com/farscale/farscale/proto/farscale/v1"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/diagnose"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// faultyClock panics the first time that it is read.
type faultyClock struct {
	kube.View
	read atomic.Bool
}

func (c *faultyClock) Now() time.Time {
	if !c.read.Swap(true) {
		panic("a bug")
	}
	return c.View.Now()
}

func TestAPanicSpoilsOneExplanation(t *testing.T) {
	var documents []string
	for _, name := range []string{"a", "b", "c"} {
		// An invalid trigger is not read, so it is the explanation that first asks for the time.
		documents = append(documents, fixture.Deployment{Name: name, Replicas: 2}.String(),
			fixture.ScaledObject{Name: name, Triggers: []string{"{type: external, metadata: {source: cluster}}"}}.String())
	}
	e := enginetest.New(t, &faultyClock{View: sourcetest.View(t, documents...)}, config.Default())
	response, err := new(diagnose.Diagnoser).Explain(t.Context(), e, diagnose.Query{})
	if err != nil {
		t.Fatal(err)
	}
	var spoiled, explained int
	for _, object := range response.GetScaledObjects() {
		switch failed := slices.ContainsFunc(object.GetFindings(), func(f *pb.Finding) bool { return f.GetCode() == "InternalError" }); {
		case failed && object.GetReplicas() == nil:
			spoiled++
		case !failed && object.GetReplicas().GetValue() == 2 && len(object.GetTriggers()) == 1:
			explained++
		}
	}
	if spoiled != 1 || explained != 2 {
		t.Errorf("%d failed and %d were explained, want 1 and 2: %v", spoiled, explained, response)
	}
}
