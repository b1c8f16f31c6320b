//go:build e2e

package faults

import (
	"fmt"
	"strings"

	"github.com/farscale/farscale/internal/fixture"
)

// scaledObject shrinks its target within seconds of one low value. Its cooldown
// is short, so that only farscale's pushes keep KEDA from stopping it during a longer fault.
func scaledObject(name, metadata string) string {
	return fixture.ScaledObject{
		Name: name, Spec: "minReplicaCount: 0, pollingInterval: 1, cooldownPeriod: 5", Triggers: []string{"{type: external-push, metadata: " + metadata + "}"},
	}.String()
}

const ruleMap = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: rule}, data: {ladder: '{"nodesToReplicas": [[0, 0], [1, 3]]}'}}
`

// spreadDeployment has one pod on each counted node.
var spreadDeployment = fixture.Deployment{
	Name: "memory", Replicas: wanted, PodMetadata: "annotations: {kwok.x-k8s.io/usage-memory: 85Mi}",
	PodSpec: `nodeSelector: {pool: counted}, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: memory}}}]}}`,
}.String()

// leader is paused, since only its count matters.
func leader(replicas int) string {
	return fixture.Deployment{Name: "leader", Replicas: replicas, Spec: "paused: true"}.String()
}

func definition(kind, version string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %ss.faults.test}
spec:
  group: faults.test
  scope: Namespaced
  names: {kind: %s, plural: %[1]ss}
  versions:
    - {name: %[3]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, strings.ToLower(kind), kind, version)
}

func resource(kind, version string, replicas int) string {
	return fmt.Sprintf("---\n{apiVersion: faults.test/%s, kind: %s, metadata: {name: one}, spec: {replicas: %d}}\n", version, kind, replicas)
}

// rights are farscale's, with more resources of the core group.
func rights(namespace string, more ...string) string {
	return fmt.Sprintf(`---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: farscale}
rules:
  - {apiGroups: [""], resources: [%s], verbs: [get, list, watch]}
  - {apiGroups: [apps, keda.sh, metrics.k8s.io, faults.test], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: farscale}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: farscale}
subjects: [{kind: ServiceAccount, name: farscale, namespace: %s}]
`, strings.Join(append(more, "nodes", "pods"), ", "), namespace)
}
