package custommetric

import (
	"context"
	"slices"

	"github.com/farscale/farscale/scaler/fault"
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

	var starting, silent int
	for _, pod := range table.Select(request.Namespace, t.pods) {
		switch {
		case sampled[pod.Name], pod.Deleting, pod.Finished, !pod.WasReady:
		case pod.Ready && request.Cluster.Now().Sub(pod.ReadyChanged()) <= t.maxAge:
			starting++
		default:
			silent++
		}
	}
	if silent == 0 && starting == 0 {
		return reading, nil
	}
	if silent == 0 {
		if replicas, known := targetReplicas(ctx, request); known {
			// As in the HPA, a new pod may hold the count where it is, and never raises it.
			assumed := reading.Value + float64(starting)*max(t.target, busiest)
			reading.Value = max(reading.Value, min(assumed, t.target*float64(replicas)))
			request.Evidence.Stepf("%d new pods have no sample yet, and count as busy up to the present %d replicas: %s", starting, replicas, source.Number(reading.Value))
			return reading, nil
		}
	}
	return source.Reading{}, fault.NoData("custom metric %s is partial, with no fresh sample for %d of %d pods: check that every pod exports it (0 when idle) and is scraped, or narrow podSelector",
		t.describe(request), starting+silent, starting+silent+len(sampled))
}

// targetReplicas returns the desired count of the caller's own scale target.
func targetReplicas(ctx context.Context, request *source.Request) (int64, bool) {
	caller, err := request.ScaledObject(ctx)
	if err != nil {
		return 0, false
	}
	target, err := request.Cluster.Object(ctx, request.Caller.Namespace, caller.Target)
	if err != nil || target.Replicas == nil {
		return 0, false
	}
	return *target.Replicas, true
}
