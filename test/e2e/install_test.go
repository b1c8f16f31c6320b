//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/farscale/farscale/test/cluster"
)

func TestInstalledPodsAreAdmittedAndRoll(t *testing.T) {
	t.Parallel()
	ns := stack.Namespace(t)
	stack.Patch(t, "", "namespace/"+ns, `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	release := stack.Release(ns, "farscale-rolled")
	helm := func(verb, kind string, args ...string) {
		_, err := release.Helm(t.Context(), verb, "scaleProxy: {enabled: true, kinds: [{group: example.com, kind: "+kind+"}]}", args...)
		cluster.Must(t, err)
		stack.WaitReadyPods(t, ns, "app.kubernetes.io/name=farscale", 4)
	}
	pods := func() []string { return strings.Fields(stack.Kubectl(t, "get", "pods", "-n", ns, "-o", "name")) }
	helm("install", "One", "--wait", "--timeout=2m")
	old := pods()
	helm("upgrade", "Another")
	cluster.Eventually(t, func() error {
		if now := pods(); slices.ContainsFunc(now, func(pod string) bool { return slices.Contains(old, pod) }) {
			return fmt.Errorf("the pods were %q, and are %q", old, now)
		}
		return nil
	})
	cluster.Must(t, release.Uninstall(t.Context()))
	stack.WaitReadyPods(t, ns, "app.kubernetes.io/name=farscale", 0)
}

// This release is outside KEDA's namespace, unlike the stack's.
func TestTriggerOfTheNotesScalesAcrossARotation(t *testing.T) {
	t.Parallel()
	ctx, ns := t.Context(), stack.Namespace(t)
	release := stack.Release(ns, "farscale-rotated")
	const values = "replicaCount: 0\ndrainSeconds: 0\ncertificates: {extraNames: [127.0.0.1]}"
	notes, err := release.Helm(ctx, "install", values)
	cluster.Must(t, err)
	farscale, err := release.StartFarscale(ctx)
	cluster.Must(t, err)
	t.Cleanup(farscale.Kill)

	addNodes := func(from, to int) {
		for i := from; i < to; i++ {
			stack.AddNodes(t, cluster.Node{Name: fmt.Sprintf("%s-%d", ns, i), Labels: map[string]string{"test": ns}})
		}
	}
	addNodes(0, 4)
	triggers := regexp.MustCompile(`(?m)^  triggers:\n(    .*\n)+`).FindString(notes)
	triggers = strings.Replace(triggers, release.Name+"."+ns+":9090", farscale.Address(), 1)
	if !strings.Contains(triggers, farscale.Address()) {
		t.Fatalf("the notes have no trigger for this release:\n%s", notes)
	}
	var spec struct{ Triggers [1]json.RawMessage }
	cluster.Must(t, yaml.Unmarshal([]byte(triggers+"        nodeSelector: test="+ns), &spec))
	stack.Apply(t, ns, plainDeployment("web", 1)+deploymentScaler("web", "pollingInterval: 1", string(spec.Triggers[0])))
	stack.WaitReplicas(t, ns, "deploy/web", 2)

	_, err = release.Helm(ctx, "upgrade", values, "--set=certificates.revision=2")
	cluster.Must(t, err)
	cluster.Must(t, release.SyncVolumes(ctx))
	addNodes(4, 6)
	stack.WaitReplicas(t, ns, "deploy/web", 3)

	// KEDA's connection outlives its certificate. Without it, KEDA has to read its Secret again.
	cluster.Must(t, farscale.Restart(ctx))
	addNodes(6, 8)
	stack.WaitReplicas(t, ns, "deploy/web", 4)
	cluster.Must(t, release.Uninstall(ctx))
}
