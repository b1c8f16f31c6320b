package prometheus

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
)

// client makes one server's calls.
type client struct {
	name    string
	urls    api.Client
	http    *http.Client
	login   *login // Nil without OAuth2.
	headers *promconfig.Headers
	limit   int64
	timeout time.Duration
}

type request struct {
	query string
	// single makes more than one series a fault.
	single bool
}

func newClient(server config.Prometheus, limit config.Bytes, timeout time.Duration) (c *client, err error) {
	c = &client{name: server.Name, headers: server.HTTPConfig.HTTPHeaders, limit: int64(limit), timeout: timeout}
	if oauth := server.HTTPConfig.OAuth2; oauth != nil {
		if c.login, err = newLogin(oauth, timeout); err != nil {
			return nil, err
		}
		server.HTTPConfig.OAuth2 = nil
	}
	if c.http, err = newHTTPClient(server.HTTPConfig); err != nil {
		return nil, err
	}
	c.urls, err = api.NewClient(api.Config{Address: server.URL, Client: c.http})
	return c, err
}

func newHTTPClient(settings promconfig.HTTPClientConfig) (*http.Client, error) {
	settings.FollowRedirects = false
	return promconfig.NewClientFromConfig(settings, "prometheus", promconfig.WithUserAgent("farscale"))
}

func (c *client) query(ctx context.Context, r request) (model.Vector, error) {
	options := []v1.Option{v1.WithTimeout(c.timeout)}
	if r.single {
		options = append(options, v1.WithLimit(2)) // Older servers ignore it.
	}
	call := &exchange{Client: c.urls, client: c}
	value, warnings, _, err := v1.NewAPI(call).Query(ctx, r.query, time.Time{}, options...)
	if err != nil {
		return nil, call.fault(err)
	}
	vector, err := c.vectorOf(value)
	if err != nil {
		return nil, err
	}
	if r.single && len(vector) > 1 {
		return nil, fault.NoData("the query returns more than one series, such as %s and %s: combine them with sum() or max()",
			fault.Clip(vector[0].Metric.String(), maxSeriesBytes), fault.Clip(vector[1].Metric.String(), maxSeriesBytes))
	}
	if call.markedPartial {
		warnings = append(warnings, "isPartial")
	}
	for _, warning := range warnings {
		if !isAnnotation(warning) {
			return nil, fault.Down("Prometheus %s gave a partial answer: check the stores behind it: %s", c.name, call.quote(warning))
		}
	}
	return vector, nil
}

func (c *client) vectorOf(value model.Value) (model.Vector, error) {
	switch value := value.(type) {
	case *model.Scalar:
		return model.Vector{{Value: value.Value, Timestamp: value.Timestamp}}, nil
	case model.Vector:
		for _, sample := range value {
			if sample == nil {
				return nil, c.notPrometheus()
			}
			if sample.Histogram != nil {
				return nil, fault.NoData("the query returns a histogram, not a number: wrap it in histogram_count() or histogram_quantile()")
			}
		}
		return value, nil
	case model.Matrix:
		return nil, fault.Invalid("the query returns a range, not a number: wrap it in rate() or avg_over_time()")
	default:
		return nil, c.notPrometheus()
	}
}

// isAnnotation tells PromQL's remarks on a query from a store's report of missing
// data. Thanos, Mimir and remote read have no fixed wording, so any other warning counts as partial.
func isAnnotation(warning string) bool {
	return strings.HasPrefix(warning, "PromQL info") || strings.HasPrefix(warning, "PromQL warning") ||
		strings.HasSuffix(warning, "annotations omitted")
}

// exchange is the api.Client of one call. It bounds the answer, and keeps what
// the api package drops.
type exchange struct {
	api.Client
	client *client

	status        int
	sent          *http.Request
	markedPartial bool
}

func (e *exchange) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	login := e.client.login
	if login != nil {
		if err := login.authorize(ctx, request); err != nil {
			return nil, nil, e.client.loginFault(err)
		}
	}
	response, err := e.client.http.Do(request.WithContext(ctx)) //nolint:gosec // The administrator sets the address.
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if login != nil && response.StatusCode == http.StatusUnauthorized {
		login.forget()
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, e.client.limit+1))
	if err != nil {
		return nil, nil, err
	}
	if int64(len(body)) > e.client.limit && response.StatusCode == http.StatusOK {
		return nil, nil, fault.OverLimit("the answer of Prometheus %s is over %d bytes: aggregate the query with sum(), or raise limits.answer in farscale's configuration",
			e.client.name, e.client.limit)
	}
	e.status, e.sent = response.StatusCode, response.Request
	// VictoriaMetrics sets a field in place of a warning. Inside a string, the quotes would be escaped.
	e.markedPartial = bytes.Contains(body, []byte(`"isPartial":true`))
	return response, body, nil
}
