package clustersize

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/cpa"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// configMap holds a ConfigMap's rule, which is parsed once per edit. Other data is dropped.
type configMap struct {
	kube.Meta
	rule    *cpa.Rule
	problem error
}

var configMapShape = kube.Declare(kube.Saved{Edit: saveRule}, func(cm *corev1.ConfigMap) *configMap {
	parsed, problem := cpa.RuleIn(cm.Data)
	return &configMap{rule: parsed, problem: problem}
}, kube.ConfigMaps.GroupKind)

func saveRule(kept, whole *unstructured.Unstructured, _ kube.Saving) bool {
	rules, _, _ := unstructured.NestedStringMap(whole.Object, "data")
	maps.DeleteFunc(rules, func(key, _ string) bool { return !cpa.IsRuleKey(key) })
	return unstructured.SetNestedStringMap(kept.Object, rules, "data") == nil
}

func configuredRule(ctx context.Context, request *source.Request, name string) (*cpa.Rule, error) {
	cm, err := kube.GetOne(ctx, request.Cluster, kube.ConfigMaps, configMapShape, request.Namespace, name)
	if err != nil {
		return nil, err
	}
	if cm.problem != nil {
		return nil, fault.Invalid("ConfigMap %s/%s: %w", request.Namespace, name, cm.problem)
	}
	request.Evidence.Readf("the rule in ConfigMap %s/%s", request.Namespace, name)
	return cm.rule, nil
}
