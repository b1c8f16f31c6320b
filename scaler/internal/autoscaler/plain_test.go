package autoscaler

import (
	"slices"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

func TestPlainHPA(t *testing.T) {
	const (
		cpu    = "{resource: {name: cpu, target: {averageUtilization: 50}}}"
		memory = "{containerResource: {name: memory, target: {averageUtilization: 50}}}"
		perPod = "{pods: {target: {averageValue: 500m}}}"
	)
	pods := func(count int, value float64, others ...Pod) Reading {
		for i := range others {
			others[i].Request = 1
		}
		return Reading{Pods: append(slices.Repeat([]Pod{{Value: value, Request: 1}}, count), others...)}
	}
	silent, pending, starting := Pod{NoSample: true}, Pod{Pending: true}, Pod{Starting: true, Value: 3}

	for name, test := range map[string]struct {
		metric  string
		from    int32
		reading Reading
		asks    int32
		reason  Reason
	}{
		"utilization":                              {cpu, 4, pods(4, 0.75), 6, MetricAsked},
		"the default is 80% of the CPU":            {"", 4, pods(4, 1), 5, MetricAsked},
		"utilization is a whole percentage":        {cpu, 4, pods(4, 0.559), 4, WithinTolerance},
		"an average is not":                        {perPod, 4, pods(4, 0.559), 5, MetricAsked},
		"surge pods are not adopted":               {cpu, 4, pods(6, 0.5), 4, WithinTolerance},
		"surge pods count outside the tolerance":   {cpu, 4, pods(6, 0.6), 8, MetricAsked},
		"going up, a silent pod uses nothing":      {cpu, 4, pods(3, 1, silent), 6, MetricAsked},
		"which can end within the tolerance":       {cpu, 4, pods(3, 0.7, silent), 4, WithinTolerance},
		"but never turns the change around":        {cpu, 4, pods(1, 0.6, silent, silent, silent), 4, MetricAsked},
		"going down, it uses all that it requests": {cpu, 6, pods(5, 0.1, silent), 3, Stabilised},
		"or is at an average's target":             {perPod, 6, pods(5, 0.1, silent), 2, Stabilised},
		"going up, a pending pod uses nothing":     {cpu, 4, pods(2, 1, pending, pending), 4, WithinTolerance},
		"going down, it is left out":               {cpu, 4, pods(2, 0.2, pending, pending), 1, Stabilised},
		"a starting pod's CPU is distrusted":       {cpu, 4, pods(3, 0.5, starting), 4, WithinTolerance},
		"its memory is not":                        {memory, 5, pods(3, 0.5, starting), 9, MetricAsked},
		"fewer pods than replicas do not lower it": {cpu, 9, pods(2, 1, silent), 9, MetricAsked},
		"no sample at all":                         {cpu, 2, pods(0, 0, silent, pending), 2, MetricFailed},
		"no request":                               {cpu, 1, Reading{Pods: []Pod{{Value: 1}}}, 1, MetricFailed},
		"an external average":                      {"{external: {target: {averageValue: 10}}}", 2, Reading{Value: 31}, 4, MetricAsked},
		"an object's value":                        {"{object: {target: {type: Value, value: 10}}}", 2, Reading{Value: 15}, 3, MetricAsked},
	} {
		t.Run(name, func(t *testing.T) {
			spec := parse[autoscalingv2.HorizontalPodAutoscalerSpec](t, "maxReplicas: 100, metrics: ["+test.metric+"]")
			got := startPlain(t, spec, Cluster{}, &world{spec: test.from, readings: []Reading{test.reading}}).Step()
			if got.Asked != test.asks || got.Reason != test.reason {
				t.Errorf("got %+v, want it to ask for %d, with the reason %s", got, test.asks, test.reason)
			}
		})
	}
}

func TestNewPlainHPARefuses(t *testing.T) {
	for _, spec := range []string{"", "minReplicas: 0, maxReplicas: 1", "maxReplicas: 1, metrics: [{pods: {target: {value: 1}}}]"} {
		if _, err := NewPlainHPA(parse[autoscalingv2.HorizontalPodAutoscalerSpec](t, spec), Cluster{}, &world{}); err == nil {
			t.Errorf("{%s} is accepted", spec)
		}
	}
}
