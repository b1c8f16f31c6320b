//go:build e2e

package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/internal/fixture"
	farscalev1 "github.com/farscale/farscale/proto/farscale/v1"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/test/cluster"
)

const (
	greedyNamespace   = "greedy"
	manyScaledObjects = 2000
	manyStreams       = 30_000
	ownedPods         = 10
)

// greedyTenant does all that a namespace can do with no grant.
type greedyTenant struct {
	*testing.T
	cluster *cluster.Cluster
	keda    pb.ExternalScalerClient
	// people is the address of the Explain service.
	people string
}

func inParallel(count int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func joined(count int, format, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func (g *greedyTenant) createObjects() {
	c, ctx := g.cluster, g.Context()
	c.Apply(g, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+greedyNamespace+"}}")
	c.Apply(g, greedyNamespace, leader(1)+ruleMap)
	c.Apply(g, greedyNamespace, traefikIngress("a-web")) // Its Service does not exist.
	createReadyPod(g.T, c, greedyNamespace, sampledPod, sampledPod)
	cluster.Must(g, inParallel(200, func(i int) error {
		dashboard := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("dashboard-", i)}, Data: map[string]string{"json": strings.Repeat("x", 1e6)}}
		_, err := c.Client.CoreV1().ConfigMaps(greedyNamespace).Create(ctx, dashboard, metav1.CreateOptions{})
		return err
	}))
	cluster.Must(g, inParallel(manyScaledObjects, func(i int) error {
		object := fixture.ScaledObject{Name: fmt.Sprint("app-", i), Triggers: []string{"{type: external, metadata: {source: cluster, measure: nodes, targetValue: '1'}}"}}
		if i == 0 {
			object.Spec = `advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {tolerance: "1e-999999999"}}}}`
		}
		return c.TryApply(ctx, greedyNamespace, object.String())
	}))
}

func (g *greedyTenant) deleteWatchedObjects() {
	scaledObjects := g.cluster.Dynamic.Resource(schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"})
	cluster.Must(g, scaledObjects.Namespace(greedyNamespace).DeleteCollection(g.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	cluster.Must(g, g.cluster.Client.CoreV1().Pods(greedyNamespace).DeleteCollection(g.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// doEverything keeps its triggers in use until ctx ends. done is closed once each input has had its outcome.
func (g *greedyTenant) doEverything(ctx context.Context, work *sync.WaitGroup) (done <-chan struct{}) {
	var inputs sync.WaitGroup
	start := func(name string, input func() error) {
		inputs.Go(func() {
			started := time.Now()
			if err := input(); err != nil {
				g.Errorf("%s: %.500v", name, err)
			}
			g.Logf("%s: %s", name, time.Since(started).Round(100*time.Millisecond))
		})
	}
	// The few triggers get their own outcomes first. A full budget, or an unreadable pod, would fail them early.
	var first sync.WaitGroup
	for name, p := range fewTriggers() {
		g.keepPolling(ctx, work, p)
		first.Add(1)
		start(name, func() error { defer first.Done(); return p.awaitOutcome(ctx) })
	}
	start("streams", func() error { return g.openStreams(ctx) })
	start("made-up owners", func() error { first.Wait(); return g.editOwnedPods(ctx) })
	start("explain", func() error { return g.explain(ctx) })
	start("long selectors", func() error {
		first.Wait()
		// It is 63 KB, and just within the limits on a selector.
		terms := joined(99, "a%d notin ("+joined(10, strings.Repeat("b", 61)+"%d", ",")+")", ",")
		p := &polled{count: 2000, want: "limits.memoryPerNamespace", metadata: func(i int) []string {
			return []string{"source", "cluster", "measure", "nodes", "targetValue", "1", "nodeSelector", fmt.Sprint(terms, ",b!=", i)}
		}}
		g.keepPolling(ctx, work, p)
		return p.awaitOutcome(ctx)
	})
	finished := make(chan struct{})
	work.Go(func() { inputs.Wait(); close(finished) })
	return finished
}

// polled is count triggers of one sort.
type polled struct {
	count    int
	metadata func(i int) []string
	// want is in the status of one of their answers.
	want string

	// outcome is the wanted answer once there has been one, and until then the latest.
	outcome atomic.Pointer[string]
	rounds  atomic.Int32
}

func fewTriggers() map[string]*polled {
	const refused, failed = "ResourceExhausted", "rpc error"
	query := func(count int, want, text string, more ...string) *polled {
		return &polled{count: count, want: want, metadata: func(i int) []string {
			return append([]string{"source", "prometheus", "targetValue", "1", "query", fmt.Sprint(text, " + ", i)}, more...)
		}}
	}
	one := func(want string, metadata ...string) *polled {
		return &polled{count: 1, want: want, metadata: func(int) []string { return metadata }}
	}
	hugeLabel := `label_replace(vector(1), "a", "` + strings.Repeat("x", 27) + `", "a", "")`
	for range 3 {
		hugeLabel = `label_replace(` + hugeLabel + `, "a", "` + strings.Repeat("$1", 100) + `", "a", "(.*)")`
	}
	return map[string]*polled{
		"a 27 MB label":      query(20, refused, hugeLabel),
		"repeats":            query(3, refused, "up{a=~`"+strings.Repeat("x{1000}", 2300)+"`}"),
		"wide ranges":        query(3, refused, "up{a=~`(?i)"+strings.Repeat("[B-\U0001e942]", 1200)+"`}"),
		"a fine subquery":    query(1, refused, "count_over_time(vector(1)[31d:1ms])"),
		"a null value":       query(1, failed, "null", "server", "troubled"),
		"a partial answer":   query(1, failed, "partial", "server", "troubled"),
		"a 422":              query(1, failed, "unprocessable", "server", "troubled"),
		"a 429":              query(1, failed, "busy", "server", "troubled"),
		"a rule":             one("OK", "source", "cluster", "configMap", "rule"),
		"a ConfigMap":        one("", "source", "workload", "object", "ConfigMap/dashboard-1", "measure", "readyPods", "targetValue", "1"),
		"pods by owner":      one("", "source", "workload", "object", "deploy/leader", "measure", "readyPods", "targetValue", "1"),
		"more pod metrics":   one("OK", "source", "workload", "podSelector", "app="+sampledPod, "measure", "memory", "targetValue", "100Mi"),
		"a tiny tolerance":   one("not a quantity", "source", "cluster", "measure", "nodes", "targetValue", "1", "tolerance", "1e-999999999"),
		"1 MB of metadata":   {count: 67, want: refused, metadata: func(i int) []string { return []string{"source", strings.Repeat("x", 1e6+i)} }},
		"200 KB of the same": {count: 67, want: "limits.metadata", metadata: func(i int) []string { return []string{"source", strings.Repeat("x", 2e5+i)} }},
	}
}

func (g *greedyTenant) keepPolling(ctx context.Context, work *sync.WaitGroup, p *polled) {
	work.Go(func() {
		for ctx.Err() == nil {
			_ = inParallel(p.count, func(i int) error {
				ref := trigger(greedyNamespace, fmt.Sprint("trigger-", i), p.metadata(i)...)
				_, _ = g.keda.GetMetricSpec(ctx, ref)
				_, err := g.keda.IsActive(ctx, ref)
				if before := p.outcome.Load(); before == nil || !strings.Contains(*before, p.want) {
					p.outcome.CompareAndSwap(before, new(fmt.Sprint(status.Code(err), " ", err)))
				}
				return nil
			})
			p.rounds.Add(1)
			select {
			case <-ctx.Done():
			case <-time.After(5 * time.Second):
			}
		}
	})
}

func (p *polled) awaitOutcome(ctx context.Context) error {
	return cluster.Poll(ctx, cluster.Patience, func(context.Context) error {
		if p.rounds.Load() == 0 {
			return errors.New("not all have been answered")
		}
		if got := *p.outcome.Load(); !strings.Contains(got, p.want) {
			return fmt.Errorf("want %q, got %s", p.want, got)
		}
		return nil
	})
}

// openStreams leaves open all the streams that it can.
func (g *greedyTenant) openStreams(ctx context.Context) error {
	ref := trigger(greedyNamespace, "streams", "source", "cluster", "measure", "nodes", "targetValue", "1")
	var open atomic.Int64
	var group errgroup.Group
	group.SetLimit(100)
	for range manyStreams {
		group.Go(func() error {
			stream, err := g.keda.StreamIsActive(ctx, ref)
			if err == nil {
				_, err = stream.Recv()
			}
			if err == nil {
				open.Add(1)
			} else if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "limits.streamsPerNamespace") {
				return err
			}
			return nil
		})
	}
	if err, limit := group.Wait(), config.Default().Limits.StreamsPerNamespace; err != nil || int(open.Load()) != limit {
		return errors.Join(fmt.Errorf("%d streams are open, want %d", open.Load(), limit), err)
	}
	return nil
}

func (g *greedyTenant) editOwnedPods(ctx context.Context) error {
	pods := g.cluster.Client.CoreV1().Pods(greedyNamespace)
	for i := range ownedPods {
		pod := newPod(fmt.Sprint("owned-", i), "owned")
		// An empty entry keeps the API server from tracking the fields, which takes it seconds.
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		for j := range 6000 {
			kind := fmt.Sprintf("K%dx%d", i, j)
			pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{APIVersion: "a/v1", Kind: kind, Name: "a", UID: types.UID(kind)})
		}
		if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	for i := range 100 {
		patch := fmt.Appendf(nil, `{"metadata": {"managedFields": [{}], "labels": {"edit": "%d"}}}`, i)
		if _, err := pods.Patch(ctx, fmt.Sprint("owned-", i%ownedPods), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// explain asks about every ScaledObject, and about manifests that are awkward to read.
func (g *greedyTenant) explain(ctx context.Context) error {
	connection, err := grpc.NewClient(g.people, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64*mi)))
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client := farscalev1.NewExplainServiceClient(connection)

	all, err := client.Explain(ctx, &farscalev1.ExplainRequest{AllNamespaces: true})
	if explained := len(all.GetScaledObjects()); err != nil || explained != manyScaledObjects {
		return errors.Join(fmt.Errorf("%d ScaledObjects are explained", explained), err)
	}
	if findings := all.GetScaledObjects()[0].GetFindings(); len(findings) != 1 || findings[0].GetCode() != "Unreadable" {
		return fmt.Errorf("the tiny tolerance has the findings %v", findings)
	}
	nested := strings.Repeat("{a: ", 3000) + "1" + strings.Repeat("}", 3000)
	for _, object := range []fixture.ScaledObject{
		{Name: "keys", Metadata: "annotations: {" + joined(50_000, "k%d: v", ", ") + "}"},
		{Name: "nested", Spec: "advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {tolerance: " + nested + "}}}}"},
	} {
		_, err := client.Explain(ctx, &farscalev1.ExplainRequest{Namespace: greedyNamespace, Name: object.Name, Manifests: object.String()})
		if code := status.Code(err); code != codes.OK && code != codes.InvalidArgument {
			return err
		}
	}
	return nil
}
