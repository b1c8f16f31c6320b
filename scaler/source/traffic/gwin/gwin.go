// Package gwin reads the traffic of objects that Yandex Cloud's Gwin controller
// attaches to an existing Application Load Balancer.
//
// A reading finds the group ids that the object names, and checks them against the allow
// list. It then finds this workload's backends in those groups, and reads their series.
package gwin

import (
	"context"
	"fmt"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/backend/yandex"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// Query is what a trigger asks for. The object is in the request's namespace.
type Query struct {
	Kind kube.Kind
	Name string
	// Measure is requests, errors or latency.
	Measure string
	// Rule and Backend are optional.
	Rule, Backend string
	Quantile      float64
	Window        time.Duration
}

func (q Query) object() string { return q.Kind.Kind + "/" + q.Name }

// Balancer reads Yandex Cloud's load balancers. It is safe for concurrent use.
type Balancer struct {
	cloud     *yandex.Client // Nil when Yandex Cloud is not configured.
	reads     *backend.Reader
	freshness config.Freshness
	folder    yandex.ID // Where groups are looked for first.
	allow     allowList
}

// New returns a Balancer that makes no request until it is read.
func New(cfg config.Config, reads *backend.Reader) (*Balancer, error) {
	b := &Balancer{reads: reads, freshness: cfg.Freshness}
	if cfg.Yandex == nil {
		return b, nil
	}
	var err error
	if b.folder, err = yandex.ParseID(cfg.Yandex.FolderID); err != nil {
		return nil, fmt.Errorf("yandex.folderId: %w", err)
	}
	if b.allow, err = newAllowList(cfg.Yandex.Allow); err != nil {
		return nil, err
	}
	if b.cloud, err = yandex.New(cfg); err != nil {
		return nil, err
	}
	return b, nil
}

// Attached reports whether Gwin attaches the object to a load balancer. It never calls
// the cloud, and looks for policies only where Yandex Cloud is configured.
func (b *Balancer) Attached(ctx context.Context, request *source.Request, q Query) (bool, error) {
	return objects{request, q}.attached(ctx, b.cloud != nil)
}

// ReadObjects reads every object of the cluster that Attached and Read may need.
// It never calls the cloud, and works where Yandex Cloud is not configured.
func (*Balancer) ReadObjects(ctx context.Context, request *source.Request, q Query) error {
	_, err := objects{request, q}.attachments(ctx)
	return err
}

// Read returns the traffic of this workload's backends, from memory.
func (b *Balancer) Read(ctx context.Context, request *source.Request, q Query) (source.Reading, error) {
	if b.cloud == nil {
		return source.Reading{}, fault.NotConfigured.Wrap(fault.Invalid("the traffic of %s is in Yandex Cloud, to which farscale has no access: "+
			"add yandex to its configuration, with folderId, allow, and serviceAccountKeyFile or federation", q.object()))
	}
	if request.Evidence != nil {
		request.Evidence.CannotWake = "Yandex does not document that requests to a backend with no targets are counted"
	}
	attachments, err := objects{request, q}.attachments(ctx)
	if err != nil {
		return source.Reading{}, err
	}
	for _, a := range attachments {
		if err := b.allow.check(request.Namespace, a.id); err != nil {
			return source.Reading{}, err
		}
		request.Evidence.Readf("%s names %s", a.origin, a.id)
	}
	r := reading{b, q, b.spanAt(time.Now(), q.Window), request.Cluster.Asker, request.Evidence}
	own, err := r.ownBackends(ctx, attachments)
	if err != nil {
		return source.Reading{}, err
	}
	return r.measure(ctx, own)
}

// reading is one call of Read, after the check of the allow list.
type reading struct {
	*Balancer
	query    Query
	span     span
	asker    backend.Asker
	evidence *source.Evidence
}
