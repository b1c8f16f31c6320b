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

// maxNameLength is the limit of a label value. KEDA puts the names of a ScaledObject and of its HPA in labels.
const maxNameLength = 63

func newScaledObject(namespace, name string, target kinds.VersionedReference, minimum, maximum int32) *scaledObject {
	so := &scaledObject{}
	so.APIVersion, so.Kind = kinds.KEDAGroup+"/v1alpha1", kinds.ScaledObject.Kind
	so.Metadata.Namespace, so.Metadata.Name = namespace, name
	so.Spec.ScaleTargetRef, so.Spec.MinReplicaCount, so.Spec.MaxReplicaCount = target, minimum, &maximum
	return so
}

// shorten cuts a long name and adds a checksum, so that different names stay different.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := fmt.Sprintf("-%08x", crc32.ChecksumIEEE([]byte(name)))
	return strings.TrimRight(name[:limit-len(sum)], ".-") + sum
}

// addTrigger adds a trigger. Its keys must have passed check.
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

// check validates a trigger's keys with the source's own parser.
func check(s source.Source, keys map[string]string) error {
	m := source.NewMetadata(keys)
	s.Parse(m)
	return m.Err()
}
