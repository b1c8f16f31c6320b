package autoscaler_test

import (
	"fmt"
	"time"

	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/keda"
)

// queue has 30 messages from the first minute to the third, and pods that are ready at once.
type queue struct{ replicas int32 }

func (q *queue) Counts(time.Duration) autoscaler.Counts {
	return autoscaler.Counts{Spec: q.replicas, Status: q.replicas, ReadyPods: q.replicas}
}

func (*queue) Read(now time.Duration, _ int) autoscaler.Reading {
	if now >= time.Minute && now < 3*time.Minute {
		return autoscaler.Reading{Value: 30, Target: 3, Active: true}
	}
	return autoscaler.Reading{Target: 3}
}

func (q *queue) Scale(d autoscaler.Decision) {
	q.replicas = d.To
	fmt.Println(d.At, d.To, d.Reason)
}

func ExampleLoop() {
	object := autoscaler.ScaledObject{Triggers: []keda.Trigger{{Type: keda.External}}}
	loop, err := autoscaler.New(object, autoscaler.Cluster{}, &queue{})
	if err != nil {
		panic(err)
	}
	loop.RunUntil(time.Hour)
	// Output:
	// 1m0s 1 Activated
	// 1m0s 4 PolicyLimited
	// 1m15s 8 PolicyLimited
	// 1m30s 10 MetricAsked
	// 7m30s 0 Deactivated
}
