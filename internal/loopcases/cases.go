package loopcases

func active(value float64) Reading { return Reading{Value: value, Active: true} }

var (
	inactive = Reading{}
	failed   = Reading{Failed: true}
)

func given(readings ...Reading) Phase { return Phase{Readings: readings} }

func (p Phase) goes(counts ...int32) Phase {
	p.Counts = counts
	return p
}

func (p Phase) briefly() Phase {
	p.Brief = true
	return p
}

func (p Phase) annotated(key, value string) Phase {
	p.Annotations = map[string]string{"autoscaling.keda.sh/" + key: value}
	return p
}

func behavior(fields string) string {
	return "advanced: {horizontalPodAutoscalerConfig: {behavior: {" + fields + "}}}"
}

func modifiers(fields string) string { return "advanced: {scalingModifiers: {" + fields + "}}" }

const (
	// A minimum of 1 also keeps KEDA's race from stopping a target whose trigger fails.
	awake    = "minReplicaCount: 1, "
	polling  = "pollingInterval: 2, "
	podsLoad = `maxReplicas: 50, metrics: [{type: Pods, pods: {metric: {name: load}, target: {type: AverageValue, averageValue: "10"}}}]`
)

// onlyKEDAScalesDown keeps the HPA from racing the cooldown.
var onlyKEDAScalesDown = behavior("scaleDown: {stabilizationWindowSeconds: 3600}")

// All are the cases.
var All = []Case{
	{
		Name: "scale-down stabilisation", Start: 8, Spec: awake + behavior("scaleDown: {stabilizationWindowSeconds: 24}"),
		Phases: []Phase{given(active(80)), given(active(20)).briefly(), given(active(50)).goes(5)},
	},
	{
		Name: "waking and cooldown", Spec: polling + "cooldownPeriod: 24, " + onlyKEDAScalesDown,
		Phases: []Phase{given(Reading{Value: 30}), given(active(30)).goes(1, 3), given(inactive).briefly(), given(inactive).goes(0)},
	},
	{
		Name: "default tolerance", Start: 20, Spec: awake,
		Phases: []Phase{given(active(220)), given(active(220.001)).goes(23), given(active(208)), given(active(206)).goes(21)},
	},
	{
		Name: "no tolerance", Start: 20, Spec: awake + behavior(`scaleUp: {tolerance: "0"}, scaleDown: {tolerance: "0"}`),
		Phases: []Phase{given(active(200.0004)), given(active(200.0006)).goes(21), given(active(200)).goes(20)},
	},
	{
		Name: "tolerance in one direction", Start: 20, Spec: awake + behavior(`scaleUp: {tolerance: "0"}, scaleDown: {tolerance: "0.3"}`),
		Phases: []Phase{given(active(210)).goes(21), given(active(150)), given(active(140)).goes(14)},
	},
	{
		Name: "surge is adopted", Start: 30, Surge: 1, Spec: awake,
		Phases: []Phase{{Readings: []Reading{active(300)}, Counts: []int32{31, 32, 33, 30, 31, 32}, Endless: true}},
	},
	{
		Name: "surge is not adopted without tolerance", Start: 30, Surge: 1, Spec: awake + behavior(`scaleUp: {tolerance: "0"}, scaleDown: {tolerance: "0"}`),
		Phases: []Phase{given(active(300)), given(active(320)).goes(32)},
	},
	{
		Name: "no behavior and the bounds", Start: 40, Spec: "minReplicaCount: 2, maxReplicaCount: 30",
		Phases: []Phase{given(active(10)).goes(30, 2), given(active(500)).goes(4, 8, 16, 30)},
	},
	{
		Name: "the smaller policy", Start: 2, Spec: awake + behavior(`
  scaleUp: {selectPolicy: Min, policies: [{type: Percent, value: 50, periodSeconds: 1}, {type: Pods, value: 3, periodSeconds: 1}]},
  scaleDown: {policies: [{type: Percent, value: 50, periodSeconds: 1}, {type: Pods, value: 3, periodSeconds: 1}]}`),
		Phases: []Phase{given(active(130)).goes(3, 5, 8, 11, 13), given(active(10)).goes(6, 3, 1)},
	},
	{
		Name: "a policy counts earlier changes", Start: 2, Spec: awake + behavior("scaleUp: {policies: [{type: Pods, value: 3, periodSeconds: 1800}]}"),
		Phases: []Phase{given(active(90)).goes(5), given(active(10)).goes(1), given(active(90)).goes(5)},
	},
	{
		Name: "idleReplicaCount", Start: 3, Spec: polling + "idleReplicaCount: 0, minReplicaCount: 3, cooldownPeriod: 2, " + onlyKEDAScalesDown,
		Phases: []Phase{given(Reading{Value: 30}).goes(0), given(active(50)).goes(3, 5), given(inactive).goes(0)},
	},
	{
		Name: "initial cooldown", Start: 2, Spec: polling + "initialCooldownPeriod: 3600, cooldownPeriod: 2, " + onlyKEDAScalesDown,
		Phases: []Phase{given(inactive), given(active(40)).goes(4), given(inactive).goes(0)},
	},
	{
		Name: "a push wakes", Spec: "pollingInterval: 3600", Triggers: []string{"type: external-push"},
		Phases: []Phase{given(Reading{Value: 30}), {Readings: []Reading{{Value: 30}}, Push: true, Counts: []int32{1, 3}}},
	},
	{
		Name: "static fallback", Spec: polling + "fallback: {failureThreshold: 2, replicas: 4}",
		Phases: []Phase{given(failed).goes(1, 4), given(active(70)).goes(7), given(failed).goes(4)},
	},
	{
		Name: "fallback to the current count if higher", Start: 6, Spec: awake + "fallback: {failureThreshold: 1, replicas: 4, behavior: currentReplicasIfHigher}",
		Phases: []Phase{given(failed), given(active(20)).goes(2), given(failed).goes(4)},
	},
	{
		Name: "a fallback to 0 takes a failure for inactivity", Start: 3, Spec: polling + "fallback: {failureThreshold: 999, replicas: 0}",
		Phases: []Phase{given(failed).goes(0)},
	},
	{
		Name: "a Value fallback cannot wake", Spec: "pollingInterval: 1, fallback: {failureThreshold: 1, replicas: 4}", Triggers: []string{"metricType: Value"},
		Phases: []Phase{given(failed), given(active(10)).goes(1)},
	},
	{
		Name: "a failing trigger beside a good one", Start: 4, Spec: awake, Triggers: []string{"", ""},
		Phases: []Phase{given(active(20), failed), given(active(60), failed).goes(6), given(active(20), failed), given(active(20), active(30)).goes(3)},
	},
	{
		Name: "metricType Value", Start: 7, Surge: 1, Pods: []Pod{Ready, Ready, Ready, Pending},
		Spec: awake + "fallback: {failureThreshold: 1, replicas: 5}", Triggers: []string{"metricType: Value"},
		Phases: []Phase{given(active(10.5)), given(active(30)).goes(9), given(active(5)).goes(2), given(failed).goes(4, 5)},
	},
	{
		Name: "a formula", Triggers: []string{"", ""}, Spec: polling + modifiers(`formula: "a + 2 * b", target: "5", activationTarget: "12"`),
		Phases: []Phase{given(active(2), active(5)), given(Reading{Value: 9}, active(5)).goes(1, 4), given(Reading{Value: 9}, active(10)).goes(6)},
	},
	{
		Name: "a formula that is negative or infinite", Start: 2, Triggers: []string{"", ""},
		Spec:   awake + "maxReplicaCount: 4, " + modifiers(`formula: "20 / a - b", target: "10"`),
		Phases: []Phase{given(active(1), active(21)).goes(4), given(active(1), active(0)).goes(2), given(active(0), active(0)).goes(1)},
	},
	{
		Name: "a formula's own fallback", Start: 2, Triggers: []string{"", ""},
		Spec:   awake + "fallback: {failureThreshold: 1, replicas: 6, behavior: scalingModifiers}, " + modifiers(`formula: "a ?? b", target: "10"`),
		Phases: []Phase{given(active(30), active(50)).goes(3), given(failed, active(50)).goes(5), given(failed, failed).goes(6)},
	},
	{
		Name: "pauses", Start: 3, Spec: awake,
		Phases: []Phase{
			given(active(10)).annotated("paused-scale-in", "true"),
			given(active(10)).annotated("paused-replicas", "5").goes(5),
			given(active(80)).goes(8),
		},
	},
	{
		Name: "a plain HPA with pods that have no sample", Start: 6, PlainHPA: podsLoad, Pods: []Pod{Ready, Ready, Ready, Ready, Silent, Pending},
		Phases: []Phase{given(active(14)), given(active(21)).goes(9), given(active(4)).goes(3)},
	},
}
