//go:build bench

package bench

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/farscale/farscale/test/cluster"
)

const (
	emptyServerVariable = "BENCH_EMPTY_SERVER"
	// scalerAddress is never dialled, and so is not the one that the cluster rewrites.
	scalerAddress = "farscale.keda.svc:9090"
)

// emptyServer answers KEDA's calls with constants: no scaler can be faster.
type emptyServer struct {
	pb.UnimplementedExternalScalerServer
}

func (emptyServer) GetMetricSpec(context.Context, *pb.ScaledObjectRef) (*pb.GetMetricSpecResponse, error) {
	return &pb.GetMetricSpecResponse{MetricSpecs: []*pb.MetricSpec{{MetricName: "empty", TargetSize: 1}}}, nil
}

func (emptyServer) GetMetrics(context.Context, *pb.GetMetricsRequest) (*pb.GetMetricsResponse, error) {
	return &pb.GetMetricsResponse{MetricValues: []*pb.MetricValue{{MetricName: "empty", MetricValue: 1}}}, nil
}

func (emptyServer) IsActive(context.Context, *pb.ScaledObjectRef) (*pb.IsActiveResponse, error) {
	return &pb.IsActiveResponse{Result: true}, nil
}

func serveEmpty(address string) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	pb.RegisterExternalScalerServer(server, emptyServer{})
	return server.Serve(listener)
}

// startEmptyServer runs it in a process of its own, as farscale is.
func startEmptyServer(b *testing.B, c *cluster.Cluster) caller {
	b.Helper()
	self, err := os.Executable()
	cluster.Must(b, err)
	address := cluster.FreeAddress().String()
	_, err = c.StartProcess(b.Context(), cluster.Command{Program: self, Name: "empty", Env: []string{emptyServerVariable + "=" + address}})
	cluster.Must(b, err)
	empty := dial(b, address)
	empty.awaitAnswers(b, []trigger{{&pb.ScaledObjectRef{}, 1}})
	return empty
}

// trigger is a call, with the value that it must give.
type trigger struct {
	ref  *pb.ScaledObjectRef
	want float64
}

func newTrigger(namespace, name string, want float64, pairs ...string) trigger {
	metadata := map[string]string{"scalerAddress": scalerAddress}
	for i := 0; i < len(pairs); i += 2 {
		metadata[pairs[i]] = pairs[i+1]
	}
	return trigger{&pb.ScaledObjectRef{Namespace: namespace, Name: name, ScalerMetadata: metadata}, want}
}

// caller plays KEDA, over one connection.
type caller struct{ pb.ExternalScalerClient }

func dial(b *testing.B, address string) caller {
	b.Helper()
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	cluster.Must(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return caller{pb.NewExternalScalerClient(conn)}
}

// call makes the nth call of an endless round of the triggers, three calls to each.
func (c caller) call(ctx context.Context, triggers []trigger, n int) (err error) {
	switch ref := triggers[n/3%len(triggers)].ref; n % 3 {
	case 0:
		_, err = c.GetMetricSpec(ctx, ref)
	case 1:
		_, err = c.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: ref})
	default:
		_, err = c.IsActive(ctx, ref)
	}
	return err
}

// awaitAnswers returns once every trigger has given its right value.
func (c caller) awaitAnswers(b *testing.B, triggers []trigger) {
	b.Helper()
	each(b, 0, len(triggers), func(i int) error {
		return cluster.Poll(b.Context(), 5*time.Minute, func(ctx context.Context) error {
			metrics, err := c.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: triggers[i].ref})
			if err == nil && metrics.GetMetricValues()[0].GetMetricValue() != int64(triggers[i].want) {
				return fmt.Errorf("%v gives %v, want %v", triggers[i].ref, metrics, triggers[i].want)
			}
			return err
		})
	})
}

// openStreams holds a stream for each trigger, all of which are active, until ctx ends.
func (c caller) openStreams(ctx context.Context, b *testing.B, triggers []trigger) {
	b.Helper()
	each(b, 0, len(triggers), func(i int) error {
		stream, err := c.StreamIsActive(ctx, triggers[i].ref)
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	})
}

// throughput returns the calls a second that 32 callers get, over a number of calls.
func (c caller) throughput(b *testing.B, triggers []trigger, calls int) float64 {
	b.Helper()
	var next atomic.Int64
	var callers sync.WaitGroup
	started := time.Now()
	for range 32 {
		callers.Go(func() {
			for n := int(next.Add(1)); n <= calls; n = int(next.Add(1)) {
				if err := c.call(b.Context(), triggers, n); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	return float64(calls) / time.Since(started).Seconds()
}

// latencies starts calls at a fixed rate, whether or not earlier ones have
// answered, and returns their times in milliseconds.
func (c caller) latencies(b *testing.B, triggers []trigger, perSecond, calls int) []float64 {
	b.Helper()
	took := make([]float64, calls)
	var pending sync.WaitGroup
	started := time.Now()
	for n := range calls {
		time.Sleep(time.Until(started.Add(time.Duration(n) * time.Second / time.Duration(perSecond))))
		sent := time.Now()
		pending.Go(func() {
			if err := c.call(b.Context(), triggers, n); err != nil {
				b.Error(err)
			}
			took[n] = time.Since(sent).Seconds() * 1000
		})
	}
	pending.Wait()
	return took
}

// compareCalls alternates between the two servers, so that both meet the same noise. It returns farscale's p99.
func compareCalls(b *testing.B, farscale, empty caller, triggers []trigger) float64 {
	b.Helper()
	var rates, times [2][]float64
	for range 5 {
		for side, server := range []caller{farscale, empty} {
			rates[side] = append(rates[side], server.throughput(b, triggers, 6*len(triggers)))
			times[side] = append(times[side], server.latencies(b, triggers, 3000, 15_000)...)
		}
	}
	compare("calls a second, beside an empty server", quantile(rates[0], 0.5), quantile(rates[1], 0.5), atLeast(0.8))
	compare("p99 at 3,000 calls a second, ms", quantile(times[0], 0.99), quantile(times[1], 0.99), atMost(2))
	return quantile(times[0], 0.99)
}
