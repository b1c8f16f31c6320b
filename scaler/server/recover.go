package server

import (
	"context"

	"google.golang.org/grpc"

	"github.com/farscale/farscale/scaler/fault"
)

// A panic in a handler fails its own call, and not the process.

func recoverUnary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	defer panicAsStatus(&err)
	defer fault.Recover(&err)
	return handler(ctx, request)
}

func recoverStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	defer panicAsStatus(&err)
	defer fault.Recover(&err)
	return handler(service, stream)
}

func panicAsStatus(err *error) {
	if fault.ReasonOf(*err) == fault.Panic {
		*err = statusOf(*err)
	}
}
