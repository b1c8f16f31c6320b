// Command cluster runs the whole local stack, with the examples applied, until Ctrl-C.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/test/cluster"
	"github.com/farscale/farscale/test/programs"
)

const instructions = `
The cluster is running. Ctrl-C stops it and deletes its folder.

  export KUBECONFIG=%s
  %s get scaledobjects,hpa -A

farscale    %s (plain gRPC), %s/metrics
Prometheus  %s
logs        %s

The examples that read an ingress controller hold their count or fall back, since none runs here.
In a trigger that you apply yourself, set scalerAddress: %s
and authenticationRef: {kind: ClusterTriggerAuthentication, name: farscale}
`

// coreDNS is what the example of that name expects a cluster to have.
var coreDNS = fixture.Deployment{Name: "coredns", Replicas: 1}.String()

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	fmt.Fprintln(os.Stderr, "starting the cluster")
	kubectl, err := programs.Path(ctx, "kubectl")
	if err != nil {
		return err
	}
	stack, err := cluster.StartStack(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Remove()) }()
	if err := startOptionalComponents(ctx, stack); err != nil {
		return err
	}
	if err := errors.Join(stack.TryApply(ctx, "kube-system", coreDNS), stack.ApplyFiles(ctx, "", "deploy/examples/*.yaml")); err != nil {
		return err
	}
	fmt.Printf(instructions, stack.Kubeconfig, kubectl, stack.Farscale.LocalAddress(), stack.Farscale.HTTPURL, stack.PrometheusURL(), stack.Dir, stack.Farscale.Address())
	<-ctx.Done()
	return nil
}

func startOptionalComponents(ctx context.Context, stack *cluster.Stack) error {
	var group errgroup.Group
	group.Go(func() error { return stack.InstallCRDs(ctx, cluster.GatewayCRDs) })
	group.Go(func() error { _, err := stack.MetricsServer(ctx); return err })
	group.Go(func() error { _, err := stack.CustomMetrics(ctx); return err })
	group.Go(func() error { _, err := stack.Prometheus(ctx); return err })
	group.Go(func() error { _, err := stack.Rollouts(ctx); return err })
	group.Go(func() error { _, err := stack.Operator(ctx); return err })
	group.Go(func() error { _, err := stack.ProxyController(ctx); return err })
	return group.Wait()
}
