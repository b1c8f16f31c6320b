package yandex

import (
	"context"
	"net/http"
	"net/url"
	"slices"
)

const albPath = "/apploadbalancer/v1/"

// Group is what target groups and backend groups have in common.
type Group struct {
	ID       ID                `json:"id"`
	FolderID ID                `json:"folderId"`
	Name     string            `json:"name"`
	Labels   map[string]string `json:"labels"`
}

// BackendGroup splits a route's requests between backends.
type BackendGroup struct {
	Group
	// Stream is true for a group that forwards TCP connections. Such a group has no request metrics.
	Stream   bool
	Backends []Backend
}

// Backend spreads its share of the requests over its target groups.
type Backend struct {
	Name         string
	TargetGroups []ID
	// Drained is true if the backend's weight is 0, so that it gets no requests.
	Drained bool
}

type backendGroupPage struct {
	Groups []backendGroupJSON `json:"backendGroups"`
	Next   string             `json:"nextPageToken"`
}

type backendGroupJSON struct {
	Group
	HTTP   backendsJSON  `json:"http"`
	GRPC   backendsJSON  `json:"grpc"`
	Stream *backendsJSON `json:"stream"`
}

type backendsJSON struct {
	Backends []struct {
		Name         string  `json:"name"`
		Weight       *number `json:"backendWeight"`
		TargetGroups struct {
			IDs []ID `json:"targetGroupIds"`
		} `json:"targetGroups"`
	} `json:"backends"`
}

func (w *backendGroupJSON) trim() *BackendGroup {
	group := &BackendGroup{Group: w.Group, Stream: w.Stream != nil}
	backends := slices.Concat(w.HTTP.Backends, w.GRPC.Backends)
	if group.Stream {
		backends = w.Stream.Backends
	}
	for _, b := range backends {
		group.Backends = append(group.Backends, Backend{b.Name, b.TargetGroups.IDs, b.Weight != nil && *b.Weight <= 0})
	}
	return group
}

// TargetGroup returns a target group, or NotFound.
func (c *Client) TargetGroup(ctx context.Context, id ID) (Group, error) {
	return c.group(ctx, "targetGroups/", "target group ", id)
}

// LocateBackendGroup returns a backend group's folder and name, or NotFound.
func (c *Client) LocateBackendGroup(ctx context.Context, id ID) (Group, error) {
	return c.group(ctx, "backendGroups/", "backend group ", id)
}

func (c *Client) group(ctx context.Context, collection, noun string, id ID) (Group, error) {
	body, err := c.getALB(ctx, collection+url.PathEscape(string(id)), noun+string(id))
	if err != nil {
		return Group{}, err
	}
	group, err := decode[Group](c.alb, body)
	if err == nil && (group.ID != id || group.FolderID == "") {
		err = c.alb.malformedAnswer()
	}
	return group, err
}

// BackendGroups returns all of a folder's backend groups. If any page fails, it returns only the
// error. The limit on an answer applies to all pages together.
func (c *Client) BackendGroups(ctx context.Context, folder ID) ([]*BackendGroup, error) {
	var groups []*BackendGroup
	query := url.Values{"folderId": {string(folder)}, "pageSize": {"1000"}}
	seenPages, seenGroups := map[string]bool{}, map[ID]bool{}
	for left := c.alb.limit; ; {
		body, err := c.getALB(ctx, "backendGroups?"+query.Encode(), "folder "+string(folder))
		if err != nil {
			return nil, err
		}
		if left -= int64(len(body)); left < 0 {
			return nil, c.alb.tooLarge()
		}
		page, err := decode[backendGroupPage](c.alb, body)
		if err != nil {
			return nil, err
		}
		for _, listed := range page.Groups {
			// Pages can overlap when a group is created between two of them.
			if !seenGroups[listed.ID] {
				seenGroups[listed.ID] = true
				groups = append(groups, listed.trim())
			}
		}
		if page.Next == "" {
			return groups, nil
		}
		if seenPages[page.Next] {
			return nil, c.alb.malformedAnswer()
		}
		seenPages[page.Next] = true
		query.Set("pageToken", page.Next)
	}
}

func (c *Client) getALB(ctx context.Context, path, subject string) ([]byte, error) {
	return c.call(ctx, c.alb, request{method: http.MethodGet, path: albPath + path, subject: subject})
}
