package diagnose

import (
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/target"
)

// scaleTarget is what an Inspection shows about a scale target.
type scaleTarget struct {
	*target.Inspection
	// noScale and noSelector are true only if /scale, or its selector, is known to be missing.
	noScale, noSelector bool
	// defined is the scale subresource in the kind's CRD, if the CRD was read.
	defined *kinds.ScalePaths
	missing error

	// replicas is spec.replicas of /scale, and reported is its status.replicas.
	replicas *int32
	reported int32
}

func (t *scaleTarget) isCanary() bool { return t.Object != nil && t.Object.Canary }

func (x *explanation) judgeTarget(in *target.Inspection) *scaleTarget {
	t := &scaleTarget{Inspection: in}
	if in.Kind.Resource != "" {
		x.judgeScale(t)
	}
	switch {
	case fault.ClassOf(in.Err) == fault.NotFound && !x.cluster.Recorded():
		t.missing = in.Err
	case in.Err != nil:
		x.unchecked("the current count", x.object.Target.String(), in.Err)
	default:
		t.readCounts()
	}
	return t
}

// judgeScale finds out whether the kind has a /scale with a selector.
func (x *explanation) judgeScale(t *scaleTarget) {
	switch {
	case t.Definition != nil:
		t.defined = t.Definition.Scale(t.Kind.Version)
		t.noScale, t.noSelector = t.defined == nil, t.defined != nil && t.defined.Selector == ""
	case t.DefinitionErr == nil:
		t.noScale = !t.Kind.Scalable
	case !t.Kind.Scalable && !x.cluster.Recorded() && fault.ClassOf(t.DefinitionErr) != fault.NotFound:
		t.noScale = true // Discovery still knows whether there is a /scale at all.
	default:
		x.unchecked("the /scale of "+t.Kind.Kind, "the CustomResourceDefinition "+t.Kind.QualifiedResource(), t.DefinitionErr)
	}
}

func (t *scaleTarget) readCounts() {
	o := t.Object
	counts, found := target.CountsOf(o, t.BehindObject)
	if t.reported = counts.Status; found && (!t.noScale || kinds.IsCustom(o.Kind)) {
		t.replicas = &counts.Spec
	}
	// For a custom kind, a missing selector proves nothing unless the object came from a cluster.
	if t.defined != nil && o.Selector == "" && !o.HandWritten() {
		t.noSelector = true
	}
}
