package cli

import (
	"bufio"
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/engine"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/snapshot"
)

func newSnapshotCommand() *cobra.Command {
	var (
		conn       connection
		configFile string
		all        bool
	)
	command := &cobra.Command{
		Use:   "snapshot [-n NAMESPACE | -A]",
		Short: "Print what the ScaledObjects need, to try changes offline or attach to a bug report",
		Long: "Print what the ScaledObjects and ScaledJobs need, as YAML that --snapshot reads.\n" +
			"It holds no environment values, commands, Secrets, or metadata of other scalers' triggers.",
		Example: "  farscale snapshot -n shop > shop.yaml\n  farscale explain -A --snapshot shop.yaml",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			namespace := conn.namespace()
			if all {
				namespace = ""
			}
			taken, err := takeSnapshot(command.Context(), &conn, configFile, namespace)
			if err != nil {
				return err
			}
			for _, warning := range taken.Warnings {
				command.PrintErrln("warning:", warning)
			}
			out := bufio.NewWriter(command.OutOrStdout())
			if err := taken.Write(out); err != nil {
				return err
			}
			return out.Flush()
		},
	}
	flags := command.Flags()
	conn.addFlags(flags)
	conn.addNamespaceFlag(flags)
	flags.BoolVarP(&all, "all-namespaces", "A", false, "save the ScaledObjects of every namespace")
	flags.StringVar(&configFile, "config", "", "farscale's configuration `file`, for its access setting and limits")
	command.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	return command
}

func takeSnapshot(ctx context.Context, conn *connection, configFile, namespace string) (*snapshot.Snapshot, error) {
	cfg, err := config.Load(configFile)
	if err != nil {
		return nil, err
	}
	// Allow a long first read: no HPA is waiting, and a large cluster takes a while to list.
	cfg.Freshness.FirstRead = max(cfg.Freshness.FirstRead, 2*time.Minute)
	// A snapshot queries no backend, so their credential files need not exist.
	cfg.Prometheus, cfg.Yandex = nil, nil
	rest, err := conn.restConfig()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reads := backend.NewReader(ctx, cfg.Freshness, cfg.Limits)
	cluster := snapshot.Cluster{Config: cfg}
	if cluster.View, err = kube.NewLiveAs(ctx, kube.UserAccount, rest, cfg, reads, slog.New(slog.DiscardHandler)); err != nil {
		return nil, err
	}
	if cluster.Objects, err = snapshot.NewObjects(rest); err != nil {
		return nil, err
	}
	if cluster.Sources, err = engine.Sources(cfg, reads); err != nil {
		return nil, err
	}
	return snapshot.Take(ctx, cluster, namespace)
}
