package server

import (
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// gRPC's own pool has no size between 32 KiB and 1 MiB, so each call with a long trigger
// would take a megabyte. The codec uses only the default pool, which is set at start.
func init() {
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(256, 4<<10, 16<<10, 32<<10, 68<<10, 128<<10, 272<<10, 1<<20))
}
