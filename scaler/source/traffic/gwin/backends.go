package gwin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/farscale/farscale/scaler/backend/yandex"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
)

// attachedLabel is what Gwin puts on a cloud group that it keeps up to date.
const attachedLabel = "gwin-attached"

// member is one backend of one group. Monitoring reports nothing finer.
type member struct {
	group *group
	*yandex.Backend
}

func (m member) String() string { return string(m.group.ID) + "/" + m.Name }

// is reports whether a trigger's backend key, NAME or GROUP-ID/NAME, means m.
func (m member) is(typed string) bool {
	return strings.EqualFold(typed, m.Name) || strings.EqualFold(typed, m.String())
}

// shared says that the backend's requests go to other target groups as well.
func (m member) shared() bool { return len(m.TargetGroups) > 1 }

func (g *group) members() []member {
	members := make([]member, len(g.Backends))
	for i := range g.Backends {
		members[i] = member{g, &g.Backends[i]}
	}
	return members
}

// ownBackends returns the backends whose requests reach this workload, each once.
func (r reading) ownBackends(ctx context.Context, attachments []attachment) ([]member, error) {
	find := r.inBackendGroup
	if r.query.Kind.GroupKind == kube.Services.GroupKind {
		find = r.usingTargetGroup
	}
	var choices, own []member
	for _, a := range attachments {
		candidates, certain, err := find(ctx, a)
		if err != nil {
			return nil, err
		}
		if r.query.Backend != "" {
			certain = where(candidates, func(m member) bool { return m.is(r.query.Backend) })
		} else if len(certain) == 0 {
			return nil, fault.Invalid("the backend group %s has several backends, which may be other clusters or workloads: set backend to this workload's, one of %s",
				a.id, namesOf(candidates))
		}
		choices, own = union(choices, candidates), union(own, certain)
	}
	if len(own) == 0 {
		return nil, fault.Invalid("%s has no backend %s: set backend to one of %s", r.query.object(), fault.Quote(r.query.Backend), namesOf(choices))
	}
	for _, m := range own {
		if !m.shared() {
			continue
		}
		if r.query.Backend == "" {
			return nil, fault.Invalid("the backend %s feeds %d target groups, whose requests Monitoring does not tell apart: "+
				"give this workload a backend of its own, or, to count a backend whole, set backend to one of %s", m, len(m.TargetGroups), namesOf(choices))
		}
		r.evidence.Stepf("%s feeds %d target groups, and counts whole because backend names it", m, len(m.TargetGroups))
	}
	if r.evidence != nil {
		for _, m := range where(choices, func(m member) bool { return !among(own, m) }) {
			r.evidence.LeaveOut(m.String(), "not this workload's backend")
		}
	}
	return own, nil
}

// inBackendGroup returns a group's backends, and those that are surely the workload's.
func (r reading) inBackendGroup(ctx context.Context, a attachment) (candidates, certain []member, err error) {
	g, err := r.backendGroup(ctx, a.id)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", a.origin, err)
	}
	r.checkLabel("backend group", g.Group)
	switch candidates = g.members(); {
	case g.Stream:
		return nil, nil, streamOnly("the backend group " + string(a.id))
	case len(candidates) == 0:
		return nil, nil, fault.NoData("the backend group %s has no backends: see in the status of %s why Gwin has not filled it", a.id, r.query.object())
	case len(candidates) == 1:
		return candidates, candidates, nil
	}
	for _, name := range a.backends {
		named := where(candidates, func(m member) bool { return m.Name == name })
		if len(named) == 0 {
			return candidates, nil, nil
		}
		certain = union(certain, named)
	}
	return candidates, certain, nil
}

// usingTargetGroup returns only the backends that name the target group.
// Permission to read a target group does not extend to the other backends of their groups.
func (r reading) usingTargetGroup(ctx context.Context, a attachment) (candidates, certain []member, err error) {
	target, err := r.lookUp(ctx, "target group", a.id, r.cloud.TargetGroup)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", a.origin, err)
	}
	r.checkLabel("target group", target)
	users, err := r.usersOf(ctx, target)
	if err != nil {
		return nil, nil, err
	}
	for _, g := range users {
		if g.Stream {
			r.evidence.LeaveOut(string(g.ID), "a stream group has no request metrics")
			continue
		}
		candidates = union(candidates, where(g.members(), func(m member) bool { return slices.Contains(m.TargetGroups, a.id) }))
	}
	switch {
	case len(users) == 0:
		return nil, nil, fault.NoData("no backend group in its folder or in yandex.folderId uses the target group %s: add it to a backend, or correct the folder", a.id)
	case len(candidates) == 0:
		return nil, nil, streamOnly("the target group " + string(a.id))
	}
	return candidates, candidates, nil
}

func streamOnly(subject string) error {
	return fault.Invalid("%s carries TCP streams, for which Yandex has no request metrics: scale on another source", subject)
}

func (r reading) checkLabel(noun string, g yandex.Group) {
	if r.evidence == nil || g.Labels[attachedLabel] == "true" {
		return
	}
	message := fmt.Sprintf("the %s %s lacks the label %s: true, so Gwin may not be updating it, and its traffic may go elsewhere", noun, g.ID, attachedLabel)
	for _, finding := range r.evidence.Findings {
		if finding.Message == message {
			return
		}
	}
	r.evidence.Warn("GroupNotAttached", message, "check the id, and the status of "+r.query.object()+"; in Terraform, give the group lifecycle { ignore_changes = all }")
}

func where(members []member, keep func(member) bool) []member {
	return slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !keep(m) })
}

// among compares by name, since a listing can be refreshed in the middle of a reading.
func among(members []member, m member) bool {
	return slices.ContainsFunc(members, func(other member) bool { return other.group.ID == m.group.ID && other.Name == m.Name })
}

func union(members, more []member) []member {
	for _, m := range more {
		if !among(members, m) {
			members = append(members, m)
		}
	}
	return members
}

// namesOf lists backends as the backend key takes them.
func namesOf(members []member) string {
	names := make([]string, len(members))
	for i, m := range members {
		if names[i] = m.Name; len(where(members, func(other member) bool { return other.Name == m.Name })) > 1 {
			names[i] = m.String()
		}
	}
	return fault.List(names)
}
