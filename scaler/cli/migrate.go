package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/manifest"
	"github.com/farscale/farscale/scaler/migrate"
)

// migration is one of migrate's subcommands.
type migration struct {
	// kind is the kind of the object given as NAME.
	kind    kube.Kind
	rewrite func(context.Context, migrate.Input) (*migrate.Plan, error)

	conn  connection
	files []string
	input migrate.Input
}

func newMigrateCommand() *cobra.Command {
	fromCPA := (&migration{kind: kube.Deployments, rewrite: migrate.CPA}).command(&cobra.Command{
		Use:     "cpa NAME | -f FILE",
		Short:   "Rewrite a cluster-proportional-autoscaler's Deployment",
		Example: "  farscale migrate cpa dns-autoscaler -n kube-system | kubectl apply -f -",
	})

	hpa := &migration{kind: kube.Autoscalers, rewrite: migrate.HPA}
	fromHPA := hpa.command(&cobra.Command{
		Use:     "hpa NAME | -f FILE",
		Short:   "Rewrite a HorizontalPodAutoscaler",
		Example: "  farscale migrate hpa web -n shop | kubectl apply -f -\n  farscale migrate hpa -f hpa.yaml --metric-namespace nginx-ingress",
	})
	fromHPA.Flags().StringVar(&hpa.input.MetricNamespace, "metric-namespace", "", "read Object metrics in this `namespace`, and print its grant")
	fromHPA.Flags().StringVar(&hpa.input.PodSelector, "pod-selector", "", "the label `selector` of the pods behind Pods metrics; default: the target's")

	command := &cobra.Command{
		Use:   "migrate cpa|hpa",
		Short: "Print the ScaledObjects that replace an autoscaler, and change nothing",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("say what to migrate: cpa or hpa") },
	}
	command.AddCommand(fromCPA, fromHPA)
	return command
}

func (m *migration) command(command *cobra.Command) *cobra.Command {
	command.Args, command.RunE = cobra.MaximumNArgs(1), m.run
	flags := command.Flags()
	m.conn.addFlags(flags)
	m.conn.addNamespaceFlag(flags)
	flags.StringArrayVarP(&m.files, "filename", "f", nil, "a `file` or folder of manifests, or - for standard input; no cluster is asked")
	flags.StringVar(&m.input.ScalerAddress, "scaler-address", "farscale.keda:9090", "the `address` at which KEDA reaches farscale")
	return command
}

func (m *migration) run(command *cobra.Command, args []string) error {
	if (len(args) == 0) == (len(m.files) == 0) {
		return usagef("give either a name or -f FILE")
	}
	if m.input.ScalerAddress = strings.TrimSpace(m.input.ScalerAddress); m.input.ScalerAddress == "" {
		return usagef("--scaler-address is empty: write it like farscale.keda:9090")
	}
	m.input.Namespace = m.conn.namespace()
	var err error
	if len(args) == 1 {
		err = m.fetch(command.Context(), args[0])
	} else {
		err = m.load(command)
	}
	if err != nil {
		return err
	}

	plan, err := m.rewrite(command.Context(), m.input)
	if err != nil {
		return err
	}
	if err := plan.Write(command.OutOrStdout()); err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		command.PrintErrln("warning:", warning)
	}
	for _, step := range plan.Steps {
		command.PrintErrln("next:", step)
	}
	return nil
}

// fetch gets the autoscaler from the cluster. It accepts a name, or the kind/name that
// kubectl get -o name prints.
func (m *migration) fetch(ctx context.Context, name string) error {
	if kind, rest, found := strings.Cut(name, "/"); found && m.isKind(kind) {
		name = rest
	}
	name, err := kube.ParseName(name)
	if err != nil {
		return usageError{err}
	}
	cluster, err := m.conn.restConfig()
	if err != nil {
		return err
	}
	if m.input.Cluster, err = migrate.Connect(cluster); err != nil {
		return err
	}
	object, err := m.input.Cluster.Get(ctx, m.kind.GroupKind, m.input.Namespace, name)
	m.input.Objects = []manifest.Object{object}
	return err
}

func (m *migration) isKind(spelling string) bool {
	return slices.Contains(m.kind.Spellings(), strings.ToLower(spelling))
}

func (m *migration) load(command *cobra.Command) error {
	objects, err := readManifests(m.files, command.InOrStdin(), int64(config.Default().Limits.Snapshot))
	if err != nil {
		return err
	}
	m.input.Objects = objects
	if !command.Flags().Changed("namespace") {
		return nil
	}
	for _, o := range m.input.Objects {
		if stated := o.GetNamespace(); o.GetKind() == m.kind.Kind && stated != "" && stated != m.input.Namespace {
			return fmt.Errorf("%s: %s %q is in namespace %q, and -n says %q: leave out -n", o.Origin, o.GetKind(), o.GetName(), stated, m.input.Namespace)
		}
	}
	return nil
}
