// Package loopcases lists readings, and the counts that KEDA and the HPA choose for them.
// The model's tests and the end-to-end tests both play every case, which shows that the model
// agrees with the real programs. They cannot share a test, since the model is internal to scaler.
//
// The counts of a case must not depend on timing. They stay the same if status.replicas lags,
// if polls and syncs swap places, and if a sync sees only one trigger's new reading.
package loopcases

import (
	"fmt"
	"strings"
)

// Case is one target under a ScaledObject, or under a plain HPA.
type Case struct {
	Name string
	// Spec has the ScaledObject's fields in YAML, without the target and the triggers.
	Spec string
	// Triggers have more fields for each trigger. The default is one external trigger.
	Triggers []string
	// PlainHPA has an HPA's fields, and replaces the ScaledObject. Its metric is the Pods metric "load".
	PlainHPA string
	// Start is the first count, and Surge is by how much status.replicas exceeds every count.
	Start, Surge int32
	// Pods stay the same whatever the count.
	Pods   []Pod
	Phases []Phase
}

// Pod is the state of a pod.
type Pod int

// A Silent pod is ready, but has no sample.
const (
	Ready Pod = iota
	Silent
	Pending
)

// Phase lasts until its counts have been reached, and then for Hold more syncs.
type Phase struct {
	// Readings has one reading for each trigger. For a plain HPA it is that of each Ready pod.
	Readings    []Reading
	Annotations map[string]string
	// Push has the scaler push true, again and again.
	Push bool
	// Counts are the changes of spec.replicas.
	Counts []int32
	// Brief ends the phase after Hold syncs, before a window or a cooldown has passed.
	Brief bool
	// Endless says that the count goes on changing after Counts.
	Endless bool
}

// Hold is for how many syncs the count has to stay at the end of a phase.
const Hold = 3

// Target is every trigger's target.
const Target = 10

// Reading is a scaler's answer.
type Reading struct {
	Value          float64
	Active, Failed bool
}

// ScaledObjectSpec returns the spec in YAML, without the target. Each trigger's metadata
// has the scaler's address and the trigger's index, and its name is a letter from a on.
func (c Case) ScaledObjectSpec(address string) string {
	triggers := make([]string, max(len(c.Triggers), 1))
	copy(triggers, c.Triggers)
	for i, fields := range triggers {
		if !strings.Contains(fields, "type:") {
			fields = "type: external, " + fields
		}
		triggers[i] = fmt.Sprintf(`{name: %c, metadata: {scalerAddress: %q, index: "%d"}, %s}`, 'a'+i, address, i, fields)
	}
	return fmt.Sprintf("triggers: [%s], %s", strings.Join(triggers, ", "), c.Spec)
}
