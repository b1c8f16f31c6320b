//go:build bench

package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/test/cluster"
)

// The cluster grows in units of one node, and one workload with two triggers.
const (
	fullSize          = 5000
	podsPerWorkload   = 30
	readyPerWorkload  = 3 // Marking a pod Ready doubles the time to make it, and changes no record's size.
	workloadsPerTeam  = 100
	secondsToGoStale  = 20
	watchedResources  = "nodes pods deployments replicasets scaledobjects namespaces configmaps"
	standbyIdle       = 30 * time.Second
	limitsConfigLines = "prometheus: [{name: main, url: %q}]\nfreshness: {%s}"
)

func teamOf(workload int) string { return fmt.Sprint("team-", workload/workloadsPerTeam) }

// mixedTriggers gives each workload a CPU trigger, and one of another kind in a second ScaledObject.
func mixedTriggers(size int) []trigger {
	var triggers []trigger
	for i := range size {
		ns, name := teamOf(i), appName(i)+"-other"
		perReplica := 1 + i%50
		others := []trigger{
			newTrigger(ns, name, math.Ceil(float64(size/10)/float64(perReplica)),
				"source", "cluster", "linear", fmt.Sprintf(`{"nodesPerReplica": %d}`, perReplica), "nodeSelector", fmt.Sprint("pool=pool-", i%10)),
			newTrigger(ns, name, podsPerWorkload, "source", "workload", "object", "Deployment/"+appName(i^1), "measure", "replicas", "targetValue", "4"),
			newTrigger(ns, name, 7, "source", "prometheus", "query", "sum(queue_length)", "targetValue", "100"),
		}
		triggers = append(triggers, others[i%len(others)],
			newTrigger(ns, appName(i), 60*podsPerWorkload, "source", "workload", "measure", "cpu", "targetUtilization", "60"))
	}
	return triggers
}

// standInMetricsServer reports every pod of a team. The real one could not scrape 5,000 nodes here.
func standInMetricsServer() http.Handler {
	const metricsResolution, firstMemory = 15 * time.Second, "50001Ki"
	usage := corev1.ResourceList{"cpu": resource.MustParse("60m"), "memory": resource.MustParse(firstMemory)}
	containers := []metrics.ContainerMetrics{{Name: "app", Usage: usage}, {Name: "sidecar", Usage: usage}}
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_, _ = io.WriteString(w, `{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "metrics.k8s.io/v1beta1",
			"resources": [{"name": "pods", "kind": "PodMetrics", "namespaced": true, "verbs": ["list"]}]}`)
	})
	// It shares the cores with the servers that are timed, so it encodes each answer once, and then changes only its time and its memory.
	var answers sync.Map
	encoded := metav1.Now().Rfc3339Copy()
	encode := func(from, to int) []byte {
		list := &metrics.PodMetricsList{TypeMeta: metav1.TypeMeta{APIVersion: "metrics.k8s.io/v1beta1", Kind: "PodMetricsList"}}
		for i := from * podsPerWorkload; i < to*podsPerWorkload; i++ {
			list.Items = append(list.Items, metrics.PodMetrics{
				ObjectMeta: metav1.ObjectMeta{Namespace: teamOf(i / podsPerWorkload), Name: podName(i/podsPerWorkload, i%podsPerWorkload)},
				Timestamp:  encoded, Window: metav1.Duration{Duration: metricsResolution}, Containers: containers,
			})
		}
		var answer bytes.Buffer
		_ = protobuf.NewSerializer(nil, nil).Encode(list, &answer)
		return answer.Bytes()
	}
	serve := func(w http.ResponseWriter, from, to int) {
		answer, _ := answers.LoadOrStore([2]int{from, to}, sync.OnceValue(func() []byte { return encode(from, to) }))
		then, _ := encoded.Marshal()
		scraped := metav1.NewTime(time.Now().Truncate(metricsResolution))
		now, _ := scraped.Marshal()
		used := fmt.Append(nil, 51000+scraped.Unix()%1000, "Ki")
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		_, _ = w.Write(bytes.ReplaceAll(bytes.ReplaceAll(answer.(func() []byte)(), then, now), []byte(firstMemory), used))
	}
	// farscale asks for the whole cluster only at the smaller size.
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/pods", func(w http.ResponseWriter, _ *http.Request) { serve(w, 0, fullSize/10) })
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/namespaces/{team}/pods", func(w http.ResponseWriter, r *http.Request) {
		var team int
		_, _ = fmt.Sscanf(r.PathValue("team"), "team-%d", &team)
		serve(w, team*workloadsPerTeam, (team+1)*workloadsPerTeam)
	})
	return mux
}

func grow(b *testing.B, c *cluster.Cluster, from, to int) {
	b.Helper()
	for i := from; i < to; i += workloadsPerTeam {
		addNamespace(b, c, teamOf(i))
	}
	addNodes(b, c, from, to)
	addWorkloads(b, c, from, to, podsPerWorkload, readyPerWorkload, teamOf)
	triggers := mixedTriggers(to)
	each(b, 2*from, 2*to, func(i int) error {
		ref := triggers[i].ref
		metadata, err := json.Marshal(ref.GetScalerMetadata())
		if err != nil {
			return err
		}
		return c.TryApply(b.Context(), ref.GetNamespace(), fixture.ScaledObject{
			Name: ref.GetName(), Target: "name: " + appName(i/2), Triggers: []string{fmt.Sprintf("{type: external-push, metadata: %s}", metadata)},
		}.String())
	})
}

type cost struct{ start, round, peak, requests float64 }

// costAt runs a new farscale through a start, rounds of polls, and a relist.
func costAt(b *testing.B, c *cluster.Cluster, config string, size int, meanwhile func(caller, []trigger)) (measured cost) {
	b.Helper()
	triggers := mixedTriggers(size)
	started := time.Now()
	farscale := c.NewFarscale(b, cluster.FarscaleOptions{Config: config, Env: []string{chartMemoryLimit}, Args: []string{chartWarmUp}})
	defer farscale.Kill()
	keda := dial(b, farscale.Address())
	keda.awaitAnswers(b, triggers)
	measured.start = time.Since(started).Seconds()
	streams, hangUp := context.WithCancel(b.Context())
	defer hangUp()
	keda.openStreams(streams, b, triggers)

	before := readsServed(b, c)
	var rounds []float64
	for range 5 {
		rounds = append(rounds, float64(3*len(triggers))/keda.throughput(b, triggers, 3*len(triggers)))
	}
	measured.round, measured.requests = quantile(rounds, 0.5), readsServed(b, c)-before
	meanwhile(keda, triggers)

	// Frozen for longer than its watches stay fresh, it lists everything again.
	before = readsServed(b, c)
	farscale.Pause()
	time.Sleep((secondsToGoStale + 5) * time.Second)
	farscale.Resume()
	keda.awaitAnswers(b, triggers)
	if pages := readsServed(b, c) - before; pages < float64(size*podsPerWorkload/2500) {
		b.Fatalf("%v requests are too few for a relist", pages)
	}
	used := memory(b, farscale.Process)
	fmt.Printf("at %d nodes: %.0f MiB resident, %.0f MiB of heap in use\n", size, used.resident, sumOf(scrape(b, farscale.HTTPURL+"/metrics"), "go_memstats_heap_inuse_bytes")/(1<<20))
	measured.peak = used.peak
	return measured
}

// failOver turns all of KEDA's streams and calls at once to a replica that has had none for twice its idle time.
// The benchmark fails if any call does.
func failOver(b *testing.B, c *cluster.Cluster, config string) {
	b.Helper()
	triggers := mixedTriggers(fullSize)
	standby := c.NewFarscale(b, cluster.FarscaleOptions{Config: config, Env: []string{chartMemoryLimit}, Args: []string{chartWarmUp}})
	defer standby.Kill()
	time.Sleep(2 * standbyIdle)

	keda, before, started := dial(b, standby.Address()), readsServed(b, c), time.Now()
	streams, hangUp := context.WithCancel(b.Context())
	defer hangUp()
	var both sync.WaitGroup
	both.Go(func() { keda.openStreams(streams, b, triggers) })
	both.Go(func() { keda.throughput(b, triggers, 3*len(triggers)) })
	both.Wait()
	report("failover: s until all streams and a round of polls", time.Since(started).Seconds(), goal{})
	page := scrape(b, standby.HTTPURL+"/metrics")
	report("failover: failed readings", sumOf(page, "farscale_readings_total")-sumOf(page, "farscale_readings_total", `code="OK"`), atMost(0))
	report("failover: gets and lists of watched kinds", readsServed(b, c)-before, atMost(0))
	report("failover: peak memory, MiB", memory(b, standby.Process).peak, atMost(320))
}

// readsServed counts the API server's gets and lists of the kinds that farscale watches.
func readsServed(b *testing.B, c *cluster.Cluster) (count float64) {
	b.Helper()
	page, err := c.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())
	cluster.Must(b, err)
	for resource := range strings.FieldsSeq(watchedResources) {
		for _, verb := range []string{"GET", "LIST"} {
			series := []string{"apiserver_request_total{", `resource="` + resource + `"`, `verb="` + verb + `"`}
			count += sumOf(string(page), series...) - sumOf(string(page), append(series, `group="metrics.k8s.io"`)...)
		}
	}
	return count
}

func BenchmarkAtKubernetesLimits(b *testing.B) {
	c := cluster.New(b, cluster.Options{APIServerArgs: []string{"--enable-priority-and-fairness=false"}})
	cluster.Must(b, c.InstallCRDs(b.Context(), cluster.KEDACRDs))
	c.ServeAPI(b, "metrics.k8s.io/v1beta1", standInMetricsServer())
	prometheus := cluster.NewPrometheus(b)
	prometheus.Serve(b, cluster.Target{HonorLabels: true}, func() string {
		var page strings.Builder
		for i := 0; i < fullSize; i += workloadsPerTeam {
			fmt.Fprintf(&page, "queue_length{namespace=%q} 7\n", teamOf(i))
		}
		return page.String()
	})
	config := fmt.Sprintf(limitsConfigLines, prometheus.URL, fmt.Sprintf("watch: %ds", secondsToGoStale))

	grow(b, c, 0, fullSize/10)
	tenth := costAt(b, c, config, fullSize/10, func(caller, []trigger) {})
	grow(b, c, fullSize/10, fullSize)
	empty, p99 := startEmptyServer(b, c), 0.0
	full := costAt(b, c, config, fullSize, func(farscale caller, triggers []trigger) { p99 = compareCalls(b, farscale, empty, triggers) })
	// Until it was stopped, farscale's background reads also took time from the empty server.
	compare("the same p99, beside the empty server alone", p99, quantile(empty.latencies(b, mixedTriggers(fullSize), 3000, 75_000), 0.99), atMost(2))

	compare("start to last answer, s, beside a tenth of the size", full.start, tenth.start, atMost(12))
	compare("a round of polls, s, beside a tenth", full.round, tenth.round, atMost(12))
	compare("peak memory through a relist, MiB, beside a tenth", full.peak, tenth.peak, atMost(12))
	report("peak memory through a relist, MiB", full.peak, atMost(320))
	report("gets and lists of watched kinds in 150,000 calls", full.requests, atMost(0))
	failOver(b, c, fmt.Sprintf(limitsConfigLines, prometheus.URL, fmt.Sprint("idle: ", standbyIdle)))
}
