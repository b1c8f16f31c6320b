package migrate

import (
	"fmt"
	"hash/crc32"
	"maps"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/source"
)

// scaledObject is a manifest that a migration fills.
type scaledObject struct{ keda.Manifest }

// maxNameLength is a label value's, because KEDA puts a ScaledObject's name in one, and its HPA's too.
const maxNameLength = 63

func newScaledObject(namespace, name string, target kinds.VersionedReference, minimum, maximum int32) *scaledObject {
	so := &scaledObject{}
	so.APIVersion, so.Kind = kinds.KEDAGroup+"/v1alpha1", kinds.ScaledObject.Kind
	so.Metadata.Namespace, so.Metadata.Name = namespace, name
	so.Spec.ScaleTargetRef, so.Spec.MinReplicaCount, so.Spec.MaxReplicaCount = target, minimum, &maximum
	return so
}

// shorten keeps two long names apart by a checksum.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := fmt.Sprintf("-%08x", crc32.ChecksumIEEE([]byte(name)))
	return strings.TrimRight(name[:limit-len(sum)], ".-") + sum
}

// addTrigger takes keys that check has passed.
func (so *scaledObject) addTrigger(address, sourceName string, keys map[string]string, metricType autoscalingv2.MetricTargetType) {
	t := keda.Trigger{
		Type: keda.External, MetricType: metricType,
		AuthenticationRef: kinds.VersionedReference{Kind: kinds.ClusterTriggerAuthentication.Kind, Name: "farscale"},
		Metadata:          map[string]string{"scalerAddress": address, "source": sourceName},
	}
	if so.Spec.MinReplicaCount == 0 {
		t.Type = keda.ExternalPush // It wakes the target without waiting for a poll.
	}
	maps.Copy(t.Metadata, keys)
	maps.DeleteFunc(t.Metadata, func(_, value string) bool { return value == "" })
	so.Spec.Triggers = append(so.Spec.Triggers, t)
}

// check has the real source parse its keys.
func check(s source.Source, keys map[string]string) error {
	m := source.NewMetadata(keys)
	s.Parse(m)
	return m.Err()
}
