package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func listenOnOneNode(t *testing.T, options Options) (*Server, error) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	view := sourcetest.View(t, fixture.Node{Name: "a", CPU: "2500m"}.String())
	e := enginetest.New(t, view, config.Default())
	options.HTTPListen = "127.0.0.1:0"
	return Listen(t.Context(), e, options, prometheus.NewRegistry(), log)
}

// servePlain returns a server, a connection to it, and a stop that waits for it.
func servePlain(t *testing.T) (*Server, *grpc.ClientConn, func()) {
	t.Helper()
	return serve(t, Options{Listen: "127.0.0.1:0"})
}

func serve(t *testing.T, options Options) (*Server, *grpc.ClientConn, func()) {
	t.Helper()
	s, err := listenOnOneNode(t, options)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := s.Serve(ctx); err != nil {
			t.Error(err)
		}
	}()
	conn, err := grpc.NewClient(s.Address(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	stop := func() { cancel(); <-done }
	t.Cleanup(func() { _ = conn.Close(); stop() })
	return s, conn, stop
}

func coresTrigger(key, value string) *pb.ScaledObjectRef {
	return &pb.ScaledObjectRef{Namespace: "shop", Name: "web", ScalerMetadata: map[string]string{
		"source": "cluster", "measure": "cores", "targetValue": "1500m", key: value,
	}}
}

func TestKEDAsCalls(t *testing.T) {
	_, conn, _ := servePlain(t)
	client, ctx, ref := pb.NewExternalScalerClient(conn), t.Context(), coresTrigger("activationTargetValue", "3")

	specs, err := client.GetMetricSpec(ctx, ref)
	if err != nil {
		t.Fatal(err)
	}
	if spec := specs.GetMetricSpecs()[0]; spec.GetMetricName() != "cluster-cores" || spec.GetTargetSizeFloat() != 1.5 || spec.GetTargetSize() != 2 {
		t.Errorf("spec is %v", spec)
	}
	values, err := client.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: ref})
	if err != nil {
		t.Fatal(err)
	}
	if value := values.GetMetricValues()[0]; value.GetMetricName() != "cluster-cores" || value.GetMetricValueFloat() != 2.5 || value.GetMetricValue() != 3 {
		t.Errorf("value is %v", value)
	}
	if active, err := client.IsActive(ctx, ref); err != nil || active.GetResult() {
		t.Errorf("IsActive = %v, %v", active, err)
	}
	if _, err := client.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: ref, MetricName: "invalid"}); status.Code(err) != codes.InvalidArgument {
		t.Errorf("the placeholder metric gives %v", err)
	}
}

func TestBadTriggerFailsEveryCallButTheSpec(t *testing.T) {
	_, conn, _ := servePlain(t)
	client, ctx := pb.NewExternalScalerClient(conn), t.Context()
	for _, ref := range []*pb.ScaledObjectRef{coresTrigger("node\nSelector"+strings.Repeat("x", 2000), "a=b"), {}} {
		if specs, err := client.GetMetricSpec(ctx, ref); err != nil || specs.GetMetricSpecs()[0].GetMetricName() != "invalid" {
			t.Errorf("GetMetricSpec = %v, %v", specs, err)
		}
		_, metricsErr := client.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: ref, MetricName: "invalid"})
		_, activeErr := client.IsActive(ctx, ref)
		for _, s := range []*status.Status{status.Convert(metricsErr), status.Convert(activeErr)} {
			if s.Code() != codes.InvalidArgument || !strings.Contains(s.Message(), "source") || strings.Contains(s.Message(), "\n") || len(s.Message()) > 900 {
				t.Errorf("got %v", s)
			}
		}
	}
}

func TestKEDAsPortTakesNothingMuchLargerThanATrigger(t *testing.T) {
	s, conn, _ := serve(t, Options{Listen: "127.0.0.1:0", LocalListen: "127.0.0.1:0"})
	local, err := grpc.NewClient(s.grpc[1].listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = local.Close() })
	_, onlyPort, _ := servePlain(t)

	// Short keys with no value take the most room on the wire.
	shortKeys := coresTrigger("", "")
	for i := range int64(22_000) {
		shortKeys.ScalerMetadata[strconv.FormatInt(i, 36)] = ""
	}
	huge := coresTrigger("nodeSelector", strings.Repeat("a", 1<<20))
	for name, c := range map[string]struct {
		port   *grpc.ClientConn
		ref    *pb.ScaledObjectRef
		code   codes.Code
		phrase string
	}{
		"within the limit":  {conn, shortKeys, codes.OK, ""},
		"a little over":     {conn, coresTrigger("nodeSelector", strings.Repeat("a", 200<<10)), codes.ResourceExhausted, "limits.metadata"},
		"far over":          {conn, huge, codes.ResourceExhausted, "larger than max"},
		"on the local port": {local, huge, codes.ResourceExhausted, "limits.metadata"},
		"on the only port":  {onlyPort, huge, codes.ResourceExhausted, "limits.metadata"},
	} {
		_, err := pb.NewExternalScalerClient(c.port).IsActive(t.Context(), c.ref)
		if got := status.Convert(err); got.Code() != c.code || !strings.Contains(got.Message(), c.phrase) {
			t.Errorf("%s: got %v, want %s with %q", name, err, c.code, c.phrase)
		}
	}
}

func TestAStreamPastTheLimitIsResourceExhausted(t *testing.T) {
	_, conn, _ := servePlain(t)
	open := func() error {
		stream, err := pb.NewExternalScalerClient(conn).StreamIsActive(t.Context(), coresTrigger("", ""))
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	}
	limit := config.Default().Limits.StreamsPerNamespace
	for range limit {
		if err := open(); err != nil {
			t.Fatal(err)
		}
	}
	if err := open(); status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "limits.streamsPerNamespace") {
		t.Errorf("got %v", err)
	}
}

func TestStopEndsStreamsCleanly(t *testing.T) {
	_, conn, stop := servePlain(t)
	stream, err := pb.NewExternalScalerClient(conn).StreamIsActive(t.Context(), coresTrigger("", ""))
	if err != nil {
		t.Fatal(err)
	}
	if push, err := stream.Recv(); err != nil || !push.GetResult() {
		t.Fatalf("the first push is %v, %v", push, err)
	}
	stop()
	if push, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("after the stop: %v, %v; want a clean end", push, err)
	}
}

func TestProbesAndMetrics(t *testing.T) {
	s, conn, _ := servePlain(t)
	updates, err := healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	for update := (*healthpb.HealthCheckResponse)(nil); err == nil && update.GetStatus() != healthpb.HealthCheckResponse_SERVING; {
		update, err = updates.Recv()
	}
	if err != nil {
		t.Fatal(err)
	}
	_, _ = pb.NewExternalScalerClient(conn).IsActive(t.Context(), &pb.ScaledObjectRef{})
	for path, want := range map[string]string{
		"/healthz": "ok", "/readyz": "ok", "/metrics": `farscale_calls_total{code="InvalidArgument",method="IsActive"} 1`,
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.HTTPAddress()+path, http.NoBody)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK || !strings.Contains(string(body), want) {
			t.Errorf("%s: %s\n%s", path, response.Status, body)
		}
	}
}

func TestRefusesToListenOpenly(t *testing.T) {
	for phrase, options := range map[string]Options{
		"--allow-unauthenticated": {Listen: ":0"},
		"--local-listen":          {Listen: "127.0.0.1:0", LocalListen: ":0", AllowUnauthenticated: true},
		"--tls-cert-file":         {Listen: "127.0.0.1:0", TLS: TLSFiles{ClientCAFile: "ca.crt"}},
	} {
		if _, err := listenOnOneNode(t, options); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%+v: got %v, want an error with %s", options, err, phrase)
		}
	}
}

func TestThousandthsSurviveKEDA(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		thousandths := random.Int64N(1 << random.IntN(40))
		if sent := survivingKEDA(float64(thousandths) / 1000); int64(sent*1000) != thousandths {
			t.Fatalf("KEDA reads %v as %dm, want %dm", sent, int64(sent*1000), thousandths)
		}
	}
}
