package custommetric

import (
	"context"
	"slices"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// selectsNoPod reports that there is no running pod whose sample the adapter could have missed.
func (t *trigger) selectsNoPod(ctx context.Context, request *source.Request) bool {
	table, err := request.Cluster.Except(kube.PodCounts).Pods(ctx)
	return err == nil && !slices.ContainsFunc(table.Select(request.Namespace, t.pods), func(pod *kube.Pod) bool { return !pod.Deleting && !pod.Finished })
}

// sumPods checks the adapter's answer against the pods that exist. An adapter
// silently omits a pod that has no sample, and the smaller sum would scale down.
//
// The grant covers only the metric, so nothing here names a pod that the adapter did not.
func (t *trigger) sumPods(ctx context.Context, request *source.Request, samples []kube.MetricSample) (source.Reading, error) {
	table, err := request.Cluster.Except(kube.PodCounts).Pods(ctx)
	if err != nil {
		return source.Reading{}, err
	}
	fresh := make([]kube.MetricSample, 0, len(samples))
	sampled := make(map[string]bool, len(samples))
	busiest := 0.0
	for _, sample := range samples {
		if t.stale(request, sample) {
			request.Evidence.LeaveOut(sample.Object, "its sample is stale")
			continue
		}
		fresh, sampled[sample.Object], busiest = append(fresh, sample), true, max(busiest, sample.Value)
	}
	if len(fresh) == 0 {
		return t.sum(request, samples)
	}
	reading, err := t.sum(request, fresh)
	if err != nil {
		return source.Reading{}, err
	}

	var running []*kube.Pod
	var starting, silent int
	for _, pod := range table.Select(request.Namespace, t.pods) {
		if pod.Deleting || pod.Finished {
			continue
		}
		switch running = append(running, pod); {
		case sampled[pod.Name], !pod.WasReady:
		case pod.Ready && request.Cluster.Now().Sub(pod.ReadyChanged()) <= t.maxAge:
			starting++
		default:
			silent++
		}
	}
	t.checkPodsPerReplica(ctx, request, running)
	perReplica := float64(t.podsPerReplica)
	if reading.Value /= perReplica; perReplica > 1 {
		request.Evidence.Stepf("with %d pods to a replica, that is %s", t.podsPerReplica, source.Number(reading.Value))
	}
	if silent == 0 && starting == 0 {
		return reading, nil
	}

	request.Evidence.Stepf("%d pods are too new to have a sample, and %d others have none", starting, silent)
	reading.Gap = &source.Gap{AtLeast: reading.Value, Kind: source.Faulty, Cause: fault.NoData(
		"custom metric %s is partial, with no fresh sample for %d of %d pods: check that every pod exports it (0 when idle) and is scraped, or narrow podSelector",
		t.describe(request), starting+silent, starting+silent+len(sampled))}
	if silent == 0 {
		reading.Gap.Kind = source.KindOfNewPods(starting, len(sampled), source.Routine)
		reading.Value += float64(starting) * max(t.target, busiest) / perReplica
	}
	return reading, nil
}

func (t *trigger) checkPodsPerReplica(ctx context.Context, request *source.Request, pods []*kube.Pod) {
	if request.Evidence == nil {
		return
	}
	caller, err := request.ScaledObject(ctx)
	if err != nil || target.Selecting(ctx, request.Cluster, caller, pods) == nil {
		return
	}
	if scaled, err := target.Of(ctx, request.Cluster, caller); err == nil {
		if object, err := scaled.Object(ctx); err == nil {
			request.Evidence.CheckPodsPerReplica(object, len(pods), t.podsPerReplica)
		}
	}
}
