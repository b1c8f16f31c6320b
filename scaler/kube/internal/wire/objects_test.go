package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/farscale/farscale/internal/costtest"
	"github.com/farscale/farscale/scaler/internal/quantity"
	"github.com/farscale/farscale/scaler/kube/internal/store"
)

var pods = NewObjects(corev1.SchemeGroupVersion.WithKind("Pod"), &corev1.Pod{})

func encodings(t *testing.T, object runtime.Object) map[string][]byte {
	t.Helper()
	var packed bytes.Buffer
	text, err := json.Marshal(object)
	if err = errors.Join(err, protobuf.NewSerializer(nil, nil).Encode(object, &packed)); err != nil {
		t.Fatal(err)
	}
	return map[string][]byte{"protobuf": packed.Bytes(), "JSON": text}
}

func podList(count, size int) *corev1.PodList {
	list := &corev1.PodList{TypeMeta: metav1.TypeMeta{Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"}}
	for i := range count {
		list.Items = append(list.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Status: corev1.PodStatus{Message: strings.Repeat("x", size)}})
	}
	return list
}

func TestAListIsWholeOrAnError(t *testing.T) {
	for count, want := range [][]string{nil, {"0"}, {"0", "1"}} {
		for format, body := range encodings(t, podList(count, 10)) {
			for cut := range len(body) + 1 {
				var got []string
				head, err := pods.List(bytes.NewReader(body[:cut]), func(pod metav1.Object, _ int) { got = append(got, pod.GetName()) })
				if (err == nil || cut == len(body)) && (err != nil || !slices.Equal(got, want) || head != Head{"PodList", "7", "more"}) {
					t.Fatalf("%d of %d bytes of %s give %v, %v and %v", cut, len(body), format, got, head, err)
				}
			}
		}
	}
	for _, body := range []string{"{}", "[]", `{"kind":"Status"}`, `{"kind":"PodList","items":{}}`} {
		if _, err := pods.List(strings.NewReader(body), nil); err == nil {
			t.Errorf("%s reads as a list", body)
		}
	}
}

func TestAListIsNotHeldWhole(t *testing.T) {
	const count, size = 20, 1 << 20
	for format, body := range encodings(t, podList(count, size)) {
		before, held := costtest.LiveHeap(), 0
		_, err := pods.List(bytes.NewReader(body), func(metav1.Object, int) { held = max(held, costtest.LiveHeap()-before) })
		if err != nil || held > 8*size {
			t.Errorf("%s: %d bytes were held, with %v", format, held, err)
		}
	}
}

func TestAQuantityThatWouldHangFailsItsObject(t *testing.T) {
	const harmless, hanging = "123456789012", "1e-999999999"
	amount := resource.MustParse(harmless)
	amounts := corev1.ResourceList{"cpu": amount}
	for name, pod := range map[string]*corev1.Pod{
		"in a map":              {Spec: corev1.PodSpec{Containers: []corev1.Container{{}, {Resources: corev1.ResourceRequirements{Limits: amounts}}}}},
		"in an inlined struct":  {Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: &amount}}}}}},
		"in the status":         {Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{AllocatedResources: amounts}}}},
		"in text, which is not": {Status: corev1.PodStatus{Message: harmless}},
	} {
		pod.Name = "web"
		decoded, _, err := pods.Decode(bytes.ReplaceAll(encodings(t, pod)["protobuf"], []byte(harmless), []byte(hanging)), nil, nil)
		undecoded, refused := decoded.(*store.Undecoded)
		if err != nil || refused != (pod.Status.Message == "") || refused && (undecoded.Name != "web" || !errors.Is(undecoded.Err, quantity.ErrOversized)) {
			t.Errorf("%s: got %v and %v", name, decoded, err)
		}
	}
}

func TestAStatusIsNotTakenForAnObject(t *testing.T) {
	for format, body := range encodings(t, &metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Code: 410}) {
		decoded, _, err := pods.Decode(body, nil, nil)
		if status, ok := decoded.(*metav1.Status); err != nil || !ok || status.Code != 410 {
			t.Errorf("%s: got %v and %v", format, decoded, err)
		}
	}
}
