package server

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"

	"github.com/farscale/farscale/scaler/internal/memory"
)

// gRPC's own pool has no size between 32 KiB and 1 MiB, so each call with a long trigger
// would take a megabyte. The codec uses only the default pool, which is set at start.
func init() {
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(256, 4<<10, 16<<10, 32<<10, 68<<10, 128<<10, 272<<10, 1<<20))
}

// receiveAside decodes a stream's request without growing the stack that then waits for hours.
func receiveAside(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return handler(service, asideStream{stream})
}

type asideStream struct{ grpc.ServerStream }

func (s asideStream) RecvMsg(message any) error {
	return memory.Aside(func() error { return s.ServerStream.RecvMsg(message) })
}
