// Package scaleproxy is the ScaleProxy controller, the one part of farscale that writes.
//
// Tenants decide what it writes with its rights. So it writes one integer, in the
// proxy's own namespace, to listed kinds only, and only if the object has not
// changed since it was read. decide.go chooses each write.
package scaleproxy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

const (
	// controllerName names the Lease, the field manager and the source of events.
	controllerName = "farscale-proxy-controller"

	workers        = 16
	workersPerKind = 4
)

// Options configure the controller.
type Options struct {
	// Kinds are all that a proxy may target.
	Kinds []config.ProxiedKind
	// HTTPListen is the address of /healthz, /readyz and /metrics; empty for none.
	HTTPListen string
	// LeaseNamespace defaults to the pod's own, or outside a cluster to "default".
	LeaseNamespace string
	// Log defaults to slog's.
	Log *slog.Logger
	// WatchIdle is how long a kind stays watched when no proxy needs it. It defaults to 10 minutes.
	WatchIdle time.Duration
}

// Run runs the controller until ctx ends, and then releases the lease. If it
// loses the lease it returns an error, on which the process must exit.
func Run(ctx context.Context, cluster *rest.Config, options Options) error {
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	options.Log = cmp.Or(options.Log, slog.Default())
	mgr, err := newManager(cluster, options)
	if err != nil {
		return fmt.Errorf("setting up the ScaleProxy controller: %w", err)
	}
	// Asking for the informer now starts it on a standby too.
	proxies, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.ScaleProxy{})
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster has no ScaleProxy CRD: apply the chart's crds folder, which helm upgrade skips: %w", err)
	}
	if err != nil {
		return fmt.Errorf("cannot reach the API server: check the kubeconfig and the network: %w", err)
	}
	metrics := newMetrics(mgr.GetCache(), proxies.HasSynced)
	if err := addController(ctx, mgr, options, metrics); err != nil {
		return fmt.Errorf("setting up the ScaleProxy controller: %w", err)
	}
	if options.HTTPListen != "" {
		server := &manager.Server{Name: "http", Server: newHTTPServer(options.HTTPListen, metrics), ShutdownTimeout: new(5 * time.Second)}
		if err := mgr.Add(server); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

func newManager(cluster *rest.Config, options Options) (manager.Manager, error) {
	logger := logr.FromSlogHandler(options.Log.Handler())
	log.SetLogger(logger)

	cluster = rest.CopyConfig(cluster)
	if cluster.QPS == 0 {
		cluster.QPS = -1 // The default of 5 would queue one tenant behind another; the workers bound the load.
	}
	if options.LeaseNamespace == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		options.LeaseNamespace = metav1.NamespaceDefault
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return manager.New(cluster, manager.Options{
		Scheme:  scheme,
		Logger:  logger,
		Cache:   cache.Options{NewInformer: newListingInformer},
		Client:  client.Options{FieldOwner: controllerName},
		Metrics: metricsserver.Options{BindAddress: "0"}, // Served beside the probes.

		LeaderElection:                true,
		LeaderElectionID:              controllerName,
		LeaderElectionNamespace:       options.LeaseNamespace,
		LeaderElectionReleaseOnCancel: true,
	})
}

func addController(ctx context.Context, mgr manager.Manager, options Options, metrics *metrics) error {
	r, err := newReconciler(ctx, mgr, options, metrics)
	if err != nil {
		return err
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.ScaleProxy{}, targetIndex, func(proxy client.Object) []string {
		return []string{targetKey(proxy)}
	})
	if err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		Named("scaleproxy").
		Watches(&v1alpha1.ScaleProxy{}, handler.EnqueueRequestsFromMapFunc(r.requestsFor)).
		WatchesRawSource(r.waiters).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			ReconciliationTimeout:   3 * targetTimeout,
			SkipNameValidation:      new(true), // Run may be called again in one process.
		}).
		Complete(r)
}

func newReconciler(ctx context.Context, mgr manager.Manager, options Options, metrics *metrics) (*reconciler, error) {
	cfg := config.Default()
	cfg.Freshness.Idle = cmp.Or(options.WatchIdle, cfg.Freshness.Idle)
	cfg.Limits.WatchedKinds, cfg.Limits.WatchesPerNamespace = math.MaxInt, math.MaxInt // The controller's RBAC rules are the limit.
	// Targets and workloads stay out of the manager's cache, where one missing or forbidden kind would block the rest.
	live, err := kube.NewLiveAs(ctx, kube.ProxyControllerAccount, mgr.GetConfig(), cfg, backend.NewReader(ctx, cfg.Freshness, cfg.Limits), options.Log)
	if err != nil {
		return nil, err
	}
	dynamicClient, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	kindWorkers := map[schema.GroupKind]*semaphore.Weighted{}
	for _, kind := range options.Kinds {
		kindWorkers[schema.GroupKind{Group: kind.Group, Kind: kind.Kind}] = semaphore.NewWeighted(workersPerKind)
	}
	return &reconciler{
		proxies:     mgr.GetClient(),
		targets:     &targets{listed: options.Kinds, client: dynamicClient},
		cluster:     live,
		waiters:     &waiters{},
		undone:      &undone{byProxy: map[types.NamespacedName]writes{}},
		events:      mgr.GetEventRecorder(controllerName),
		metrics:     metrics,
		kindWorkers: kindWorkers,
	}, nil
}

// newListingInformer lists and then watches. An informer that streams its list never syncs on etcd 3.4.
func newListingInformer(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	return toolscache.NewSharedIndexInformer(listThenWatch{source, toolscache.ToListerWatcherWithContext(source)}, example, resync, indexers)
}

type listThenWatch struct {
	toolscache.ListerWatcher
	toolscache.ListerWatcherWithContext
}

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }
