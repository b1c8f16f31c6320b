// Package metricsapi reads metrics.k8s.io and custom.metrics.k8s.io. Neither can be
// watched, so both are read in the background.
package metricsapi

import (
	"context"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube/internal/account"
)

// Client reads the metrics APIs of one cluster.
type Client struct {
	rest      *rest.RESTClient
	account   account.Account
	reads     *backend.Reader
	freshness config.Freshness
	limits    config.Limits
	scope     podScope
	// Tenants choose how many custom metrics are read, so those reads take turns.
	adapterQueue *backend.Queue
	metricList   metricList
}

// New returns a client that makes no request until it is read.
func New(cluster *rest.Config, httpClient *http.Client, as account.Account, cfg config.Config, reads *backend.Reader) (*Client, error) {
	types := runtime.NewScheme()
	if err := metricsv1beta1.AddToScheme(types); err != nil {
		return nil, err
	}
	c := &Client{
		account: as, reads: reads, freshness: cfg.Freshness, limits: cfg.Limits,
		adapterQueue: backend.NewQueue(cfg.Limits.ConcurrentQueries),
	}
	cluster = rest.CopyConfig(cluster)
	cluster.NegotiatedSerializer = serializer.NewCodecFactory(types).WithoutConversion()
	var err error
	c.rest, err = rest.UnversionedRESTClientForConfigAndClient(cluster, httpClient)
	return c, err
}

// read returns a request's body, up to the limit on a backend's answer.
func (c *Client) read(ctx context.Context, request *rest.Request) ([]byte, error) {
	body, err := request.MaxRetries(0).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(body, int64(c.limits.Answer)+1))
	if len(answer) > int(c.limits.Answer) {
		return nil, fault.OverLimit("the metrics API's answer is over %d bytes: raise limits.answer in farscale's configuration", c.limits.Answer)
	}
	return answer, err
}

// faultOf classes a failed read of an API group. server names the program that provides the group.
func (c *Client) faultOf(err error, group, resource, server string) error {
	switch {
	case fault.ClassOf(err) != fault.Unavailable:
		return err
	case apierrors.IsForbidden(err):
		return c.account.Forbidden(group, resource, "get, list")
	case apierrors.IsNotFound(err):
		return fault.Down("the cluster does not serve %s: install %s", group, server)
	default:
		return fault.Down("cannot read %s: check %s: %w", group, server, account.WithoutURL(err))
	}
}
