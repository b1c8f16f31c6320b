package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
)

// ReplicaLabel is the external label that tells the two servers of an HA pair apart.
const ReplicaLabel = "replica"

// ThanosStore is a Prometheus with a Thanos sidecar.
type ThanosStore struct {
	*Prometheus
	Sidecar *Process

	grpc Address
}

// NewThanosStore starts a store for one test. Its external labels must differ from any other store's.
func NewThanosStore(t testing.TB, externalLabels map[string]string, prometheusArgs ...string) *ThanosStore {
	t.Helper()
	s := &ThanosStore{Prometheus: startForTest(t, &Prometheus{externalLabels: externalLabels}, prometheusArgs...), grpc: FreeAddress()}
	s.Sidecar = startThanos(t, "sidecar", s.grpc, FreeAddress(),
		"--prometheus.url="+s.address.URL(), "--tsdb.path="+s.storage, "--prometheus.get_config_interval=1s")
	return s
}

// ThanosOptions configure Thanos Query. The zero value is its default.
type ThanosOptions struct {
	// Strict keeps querying a store that fails its health checks.
	Strict bool
	// Deduplicate merges the series that differ only in ReplicaLabel.
	Deduplicate bool
}

// NewThanosQuery starts Thanos Query for one test, and returns its URL once it has reached every store.
func NewThanosQuery(t testing.TB, options ThanosOptions, stores ...*ThanosStore) string {
	t.Helper()
	endpoints := "--endpoint.sd-config=endpoints:"
	for _, store := range stores {
		endpoints += fmt.Sprintf("\n- {address: %q, strict: %v}", store.grpc, options.Strict)
	}
	args := []string{endpoints}
	if options.Deduplicate {
		args = append(args, "--query.replica-label="+ReplicaLabel)
	}
	address := FreeAddress()
	startThanos(t, "query", FreeAddress(), address, args...)
	Must(t, Poll(t.Context(), Patience, func(ctx context.Context) error { return hasSidecars(ctx, address, len(stores)) }))
	return address.URL()
}

func startThanos(t testing.TB, component string, grpc, web Address, args ...string) *Process {
	t.Helper()
	p, err := StartProcess(t.Context(), t.TempDir(), Command{
		Program: "thanos",
		Name:    "thanos-" + component,
		Args:    append([]string{component, "--grpc-address=" + grpc.String(), "--http-address=" + web.String()}, args...),
		Ready:   HTTPReady(web.URL() + "/-/ready"),
	})
	Must(t, err)
	killAfterTest(t, p)
	return p
}

func hasSidecars(ctx context.Context, query Address, want int) error {
	body, err := fetch(ctx, http.DefaultClient, http.MethodGet, query.URL()+"/api/v1/stores")
	if err != nil {
		return err
	}
	var answer struct {
		Data struct{ Sidecar []struct{ Name string } }
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return err
	}
	if len(answer.Data.Sidecar) < want {
		return fmt.Errorf("want %d sidecars, got %s", want, body)
	}
	return nil
}
