package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/manifest"
)

// completionTimeout keeps an unreachable cluster from freezing the shell.
const completionTimeout = 3 * time.Second

func (o *explainOptions) completeNames(command *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	if o.snapshot != "" {
		names = o.namesInSnapshot()
	} else {
		names = o.namesInCluster(command.Context())
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		_, err := kube.ParseName(name)
		return err != nil || !strings.HasPrefix(name, begun)
	})
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

func (o *explainOptions) namesInSnapshot() (names []string) {
	objects, _ := manifest.Load(o.snapshot, int64(config.Default().Limits.Snapshot))
	for _, object := range objects {
		kind, namespace := object.GroupVersionKind().GroupKind(), object.GetNamespace()
		here := namespace == o.chosenNamespace() || namespace == "" && o.chosenNamespace() == metav1.NamespaceDefault
		if here && (kind == kube.ScaledObjectKind || kind == kube.ScaledJobKind) {
			names = append(names, object.GetName())
		}
	}
	return names
}

// namesInCluster lists only one namespace, so that it needs no cluster-wide rights.
func (o *explainOptions) namesInCluster(ctx context.Context) (names []string) {
	cluster, err := o.restConfig()
	if err != nil {
		return nil
	}
	client, err := metadata.NewForConfig(cluster)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	for _, resource := range []string{"scaledobjects", "scaledjobs"} {
		kind := schema.GroupVersionResource{Group: kube.ScaledObjectKind.Group, Version: "v1alpha1", Resource: resource}
		if list, err := client.Resource(kind).Namespace(o.chosenNamespace()).List(ctx, metav1.ListOptions{}); err == nil {
			for _, item := range list.Items {
				names = append(names, item.Name)
			}
		}
	}
	return names
}
