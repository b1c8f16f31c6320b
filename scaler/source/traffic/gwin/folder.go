package gwin

import (
	"cmp"
	"context"
	"slices"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/backend/yandex"
	"github.com/farscale/farscale/scaler/fault"
)

const (
	albBackend = "yandex-alb"
	// A look-up by id is refreshed less often. It costs a call per id, and gives only a folder and a label.
	lookUpEvery = 4
)

// folder is the backend groups of one cloud folder that the allow list covers.
type folder struct {
	byID          map[yandex.ID]*group
	byTargetGroup map[yandex.ID][]*group
}

// group is a backend group, with the queries for its series.
type group struct {
	*yandex.BackendGroup
	// labels are the values that backend_group may have for it, the likelier
	// first. Yandex's reference says the name, and its tutorial uses the id.
	labels  []string
	batches map[*metric]*batch
}

func newFolder(id yandex.ID, listed []*yandex.BackendGroup, allow allowList) *folder {
	slices.SortFunc(listed, func(a, b *yandex.BackendGroup) int { return cmp.Compare(a.ID, b.ID) })
	ids, names := map[string]bool{}, map[string]bool{}
	for _, g := range listed {
		ids[string(g.ID)], names[g.Name] = true, true
	}
	f := &folder{map[yandex.ID]*group{}, map[yandex.ID][]*group{}}
	var measurable []*group
	for _, listing := range listed {
		if !allow.covers(listing) {
			continue
		}
		g := &group{listing, []string{string(listing.ID)}, map[*metric]*batch{}}
		// A group's name can equal another group's id. Neither may then read the other's series.
		if name, err := yandex.ParseID(g.Name); err == nil && !ids[string(name)] {
			g.labels = append(g.labels, string(name))
		}
		if names[string(g.ID)] {
			slices.Reverse(g.labels)
		}
		f.byID[g.ID] = g
		for _, b := range g.Backends {
			for _, target := range b.TargetGroups {
				if !slices.Contains(f.byTargetGroup[target], g) {
					f.byTargetGroup[target] = append(f.byTargetGroup[target], g)
				}
			}
		}
		if !g.Stream {
			measurable = append(measurable, g)
		}
	}
	for _, m := range []*metric{requestsMetric, errorsMetric, latencyMetric} {
		assignBatches(id, m, measurable)
	}
	return f
}

func (r reading) listFolder(ctx context.Context, id yandex.ID) (*folder, error) {
	b := r.Balancer
	answer, err := backend.Get(ctx, b.reads, r.asker, backend.Read[*folder]{
		Backend: albBackend, Key: "folder " + string(id), Refresh: b.freshness.Yandex.Refresh, MaxAge: b.freshness.Yandex.MaxAge,
		Fetch: func(ctx context.Context) (*folder, error) {
			listed, err := b.cloud.BackendGroups(ctx, id)
			if err != nil {
				return nil, err
			}
			return newFolder(id, listed, b.allow), nil
		},
	})
	return answer.Value, err
}

// lookUp keeps each id in a read of its own, so that a bad one fails alone.
func (r reading) lookUp(ctx context.Context, noun string, id yandex.ID, find func(context.Context, yandex.ID) (yandex.Group, error)) (yandex.Group, error) {
	refresh := lookUpEvery * r.freshness.Yandex.Refresh
	answer, err := backend.Get(ctx, r.reads, r.asker, backend.Read[yandex.Group]{
		Backend: albBackend, Key: noun + " " + string(id), Refresh: refresh, MaxAge: refresh + r.freshness.Yandex.MaxAge,
		Fetch: func(ctx context.Context) (yandex.Group, error) { return find(ctx, id) },
		Size:  func(g yandex.Group) int { return sizeOfLabels(g.Labels) },
	})
	return answer.Value, err
}

// backendGroup costs no call of its own for a group in the configured folder.
func (r reading) backendGroup(ctx context.Context, id yandex.ID) (*group, error) {
	home, err := r.listFolder(ctx, r.folder)
	if err != nil {
		return nil, err
	}
	if g := home.byID[id]; g != nil {
		return g, nil
	}
	located, err := r.lookUp(ctx, "backend group", id, r.cloud.LocateBackendGroup)
	if err != nil {
		return nil, err
	}
	elsewhere, err := r.listFolder(ctx, located.FolderID)
	if err != nil {
		return nil, err
	}
	if g := elsewhere.byID[id]; g != nil {
		return g, nil
	}
	return nil, fault.Down("the backend group %s was just created, moved or deleted: wait for farscale's next listing of folder %s", id, located.FolderID)
}

// usersOf returns the backend groups that name a target group. The API has no
// reference in that direction, so it searches the two folders that it knows.
func (r reading) usersOf(ctx context.Context, target yandex.Group) ([]*group, error) {
	var users []*group
	for _, id := range slices.Compact([]yandex.ID{target.FolderID, r.folder}) {
		f, err := r.listFolder(ctx, id)
		if err != nil {
			return nil, err
		}
		users = append(users, f.byTargetGroup[target.ID]...)
	}
	return users, nil
}
