package server

import (
	"cmp"
	"context"
	"math"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/engine"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
)

// externalScaler is KEDA's service.
type externalScaler struct {
	pb.UnimplementedExternalScalerServer
	engine *engine.Engine
	// stopping ends the streams, which would otherwise hold up a graceful stop.
	stopping <-chan struct{}
}

// maxCallBytes has room for the names, and for any metadata within its limit,
// however short the keys that protobuf frames one by one.
func maxCallBytes(metadata config.Bytes) int { return 4*int(min(metadata, 256<<20)) + 16<<10 }

func callerOf(ref *pb.ScaledObjectRef) source.Caller {
	return source.Caller{Namespace: ref.GetNamespace(), Name: ref.GetName(), Metadata: ref.GetScalerMetadata()}
}

func (s *externalScaler) GetMetricSpec(_ context.Context, ref *pb.ScaledObjectRef) (*pb.GetMetricSpecResponse, error) {
	spec := s.engine.Spec(callerOf(ref))
	return &pb.GetMetricSpecResponse{MetricSpecs: []*pb.MetricSpec{{
		MetricName: spec.Metric, TargetSize: int64(math.Ceil(spec.Target)), TargetSizeFloat: survivingKEDA(spec.Target),
	}}}, nil
}

func (s *externalScaler) GetMetrics(ctx context.Context, request *pb.GetMetricsRequest) (*pb.GetMetricsResponse, error) {
	result, err := s.engine.Read(ctx, callerOf(request.GetScaledObjectRef()))
	if err == nil && request.GetMetricName() == engine.InvalidMetric {
		// That HPA has the placeholder target of 1, against which a real value means a huge count.
		err = fault.Invalid("the HPA was made while this trigger was invalid: edit or recreate the ScaledObject, so that KEDA makes it again")
	}
	if err != nil {
		return nil, statusOf(err)
	}
	return &pb.GetMetricsResponse{MetricValues: []*pb.MetricValue{{
		MetricName:  cmp.Or(request.GetMetricName(), result.Metric),
		MetricValue: int64(math.Ceil(result.Value)), MetricValueFloat: survivingKEDA(result.Value),
	}}}, nil
}

func (s *externalScaler) IsActive(ctx context.Context, ref *pb.ScaledObjectRef) (*pb.IsActiveResponse, error) {
	active, err := s.engine.Active(ctx, callerOf(ref))
	if err != nil {
		return nil, statusOf(err)
	}
	return &pb.IsActiveResponse{Result: active}, nil
}

// StreamIsActive never sends false, on which KEDA before 2.18 scales to zero at
// once. Unless it is refused, it ends without an error, on which KEDA reconnects soonest.
func (s *externalScaler) StreamIsActive(ref *pb.ScaledObjectRef, stream pb.ExternalScaler_StreamIsActiveServer) error {
	err := s.engine.FollowUntil(stream.Context(), s.stopping, callerOf(ref), func() error { return stream.Send(&pb.IsActiveResponse{Result: true}) })
	if fault.ClassOf(err) == fault.ResourceExhausted {
		return statusOf(err)
	}
	return err
}

// survivingKEDA moves a value up by its last bit where an older KEDA, which
// truncates value*1000, would lose a thousandth: 1.001*1000 is 1000.9999999999999.
func survivingKEDA(value float64) float64 {
	if thousandths := math.Round(value * 1000); thousandths/1000 == value && value*1000 < thousandths {
		return math.Nextafter(value, math.Inf(1))
	}
	return value
}

var codeOf = map[fault.Class]codes.Code{
	fault.InvalidArgument:    codes.InvalidArgument,
	fault.PermissionDenied:   codes.PermissionDenied,
	fault.NotFound:           codes.NotFound,
	fault.FailedPrecondition: codes.FailedPrecondition,
	fault.Unavailable:        codes.Unavailable,
	fault.ResourceExhausted:  codes.ResourceExhausted,
}

func statusOf(err error) error { return status.Error(codeOf[fault.ClassOf(err)], fault.Line(err)) }
