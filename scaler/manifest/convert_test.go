package manifest

import (
	"reflect"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func objectWith(t testing.TB, fields string) Object {
	t.Helper()
	objects, err := read("apiVersion: v1\nkind: A\n" + fields)
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

func TestConvertRefusesAQuantityThatWouldHang(t *testing.T) {
	const tooLong = ": the quantity has too many digits"
	for _, c := range []struct {
		fields string
		typed  any
		want   string
	}{
		{`spec: {behavior: {scaleUp: {tolerance: "1e-999999999"}}}`, &autoscalingv2.HorizontalPodAutoscaler{}, "spec.behavior.scaleUp.tolerance" + tooLong},
		{`status: {allocatable: {cpu: " 1E+999999999 "}}`, &corev1.Node{}, "status.allocatable.cpu" + tooLong},
		{`status: {allocatable: {cpu: "` + strings.Repeat("9", 500_000) + `"}}`, &corev1.Node{}, "status.allocatable.cpu" + tooLong},
		{"metadata: {name: 123e4567}\nspec: {containers: [{}, {resources: {limits: {cpu: '1e-999999999'}}}]}", &corev1.Pod{}, "spec.containers.resources.limits.cpu" + tooLong},
		{`spec: {volumes: [{emptyDir: {sizeLimit: "1e-999999999"}}]}`, &corev1.Pod{}, "spec.volumes.emptyDir.sizeLimit" + tooLong},
		// The converter skips a key in the wrong letter case, but the search for the bad field does not.
		{"spec: {unschedulable: maybe}\nstatus: {Allocatable: {cpu: '1e-999999999'}}", &corev1.Node{}, "spec.unschedulable is a string"},
		{"metadata: {name: 123e4567}\nstatus: {allocatable: {memory: 4GB}}", &corev1.Node{}, "status.allocatable.memory: quantities must"},
	} {
		if err := Convert(objectWith(t, c.fields).Unstructured, c.typed); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%.80s gives %v, want %s", c.fields, err, c.want)
		}
	}
}

func TestConvertDoesNotSearchInsideAValueOfTheWrongType(t *testing.T) {
	for _, brackets := range [][2]string{{"{a: ", "}"}, {"[", "]"}} {
		deep := strings.Repeat(brackets[0], 5000) + "1" + strings.Repeat(brackets[1], 5000)
		object := objectWith(t, "status: {allocatable: {cpu: "+deep+"}}")
		var err error
		allocations := testing.AllocsPerRun(1, func() { err = Convert(object.Unstructured, &corev1.Node{}) })
		if err == nil || !strings.HasPrefix(err.Error(), "status.allocatable.cpu: quantities must") || allocations > 1e6 {
			t.Errorf("got %.80v after %v allocations", err, allocations)
		}
	}
}

func TestConvertKeepsTextThatOnlyLooksLikeAQuantity(t *testing.T) {
	const fields = `
metadata: {labels: {commit: 123e4567}}
binaryData: {key: "123e4567"}
spec:
  unknown: "1e-999999999"
  containers: [{args: ["1e-999999999"], livenessProbe: {tcpSocket: {port: "1e99999"}}, resources: {limits: {cpu: "1e3"}}}]
`
	for _, got := range []any{&corev1.Pod{}, &corev1.ConfigMap{}} {
		object, want := objectWith(t, fields), newLike(got)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, want); err != nil {
			t.Fatal(err)
		}
		if err := Convert(object.Unstructured, got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v (%v), want %v", got, err, want)
		}
		if !reflect.DeepEqual(object, objectWith(t, fields)) {
			t.Errorf("the object was changed to %v", object.Object)
		}
	}
}

// BenchmarkConvert shows what the check of quantities adds to Kubernetes' converter.
func BenchmarkConvert(b *testing.B) {
	const container = "{name: web, image: 'nginx:1.27', env: [{name: A, value: b}], resources: {requests: {cpu: 100m, memory: 1Gi}}}"
	pod := objectWith(b, "metadata: {name: web, labels: {app: web}}\nspec: {containers: ["+container+", "+container+"]}")
	for name, convert := range map[string]func(any) error{
		"checked":   pod.Into,
		"unchecked": func(typed any) error { return runtime.DefaultUnstructuredConverter.FromUnstructured(pod.Object, typed) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := convert(&corev1.Pod{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
