package cluster

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// SlowError is long enough for an HPA sync to fall within it.
const SlowError = HPASync + HPASync/4

// SlowErrors forwards KEDA's calls to a scaler's plain port on loopback, until the
// test ends, and returns its own address.
//
// It delays most evaluations' first error by SlowError, one at a time for each
// ScaledObject. The HPA's request fails while a poll waits, so KEDA takes each
// delayed poll for an inactive one.
func SlowErrors(t testing.TB, scaler string) (address string) {
	t.Helper()
	connection, err := grpc.NewClient(scaler, grpc.WithTransportCredentials(insecure.NewCredentials()))
	Must(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	server := grpc.NewServer()
	pb.RegisterExternalScalerServer(server, &slowErrors{scaler: pb.NewExternalScalerClient(connection)})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

type slowErrors struct {
	pb.UnimplementedExternalScalerServer
	scaler pb.ExternalScalerClient
	// waiting is false for a ScaledObject whose evaluation has begun, and true while its error waits.
	waiting sync.Map
}

func keyOf(ref *pb.ScaledObjectRef) string { return ref.GetNamespace() + "/" + ref.GetName() }

func (s *slowErrors) GetMetrics(ctx context.Context, request *pb.GetMetricsRequest) (*pb.GetMetricsResponse, error) {
	response, err := s.scaler.GetMetrics(ctx, request)
	if key := keyOf(request.GetScaledObjectRef()); err != nil && s.waiting.CompareAndSwap(key, false, true) {
		// A delayed HPA asks again at once. Unless some errors pass, no poll would get its turn.
		if rand.N(3) > 0 {
			time.Sleep(SlowError)
		}
		s.waiting.Delete(key)
	}
	return response, err
}

func (s *slowErrors) GetMetricSpec(ctx context.Context, ref *pb.ScaledObjectRef) (*pb.GetMetricSpecResponse, error) {
	s.waiting.LoadOrStore(keyOf(ref), false)
	return s.scaler.GetMetricSpec(ctx, ref)
}

func (s *slowErrors) IsActive(ctx context.Context, ref *pb.ScaledObjectRef) (*pb.IsActiveResponse, error) {
	return s.scaler.IsActive(ctx, ref)
}

func (s *slowErrors) StreamIsActive(ref *pb.ScaledObjectRef, to pb.ExternalScaler_StreamIsActiveServer) error {
	from, err := s.scaler.StreamIsActive(to.Context(), ref)
	for err == nil {
		var push *pb.IsActiveResponse
		if push, err = from.Recv(); err == nil {
			err = to.Send(push)
		}
	}
	return err
}
