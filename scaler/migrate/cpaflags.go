package migrate

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/cpa"
	"github.com/farscale/farscale/scaler/kube"
)

var variable = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) with its value. Like the kubelet, it leaves an unknown name as it is.
func expand(text string, environment map[string]string) string {
	return variable.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, known := environment[match[2:len(match)-1]]; known {
			return value
		}
		return match
	})
}

// flagsOf returns the CPA flags of a container that runs in the given namespace.
func (in Input) flagsOf(ctx context.Context, namespace string, c corev1.Container) (cpa.Flags, error) {
	environment, err := in.environment(ctx, namespace, c)
	if err != nil {
		return cpa.Flags{}, err
	}
	words := slices.Concat(c.Command, c.Args)
	for i := range words {
		words[i] = expand(words[i], environment)
	}
	flags := cpa.ParseFlags(words)
	if _, set := flags.Values["namespace"]; !set {
		flags.Values["namespace"] = environment["MY_POD_NAMESPACE"]
	}
	for _, name := range []string{"target", "configmap", "namespace", "default-params", "nodelabels"} {
		if unknown := variable.FindString(flags.Values[name]); unknown != "" {
			return flags, fmt.Errorf("--%s uses %s, whose value is not in the input: write the value in its place, or add the ConfigMap that holds it", name, fault.Quote(unknown))
		}
	}
	for _, name := range []string{"target", "configmap", "namespace"} {
		if flags.Values[name] == "" {
			return flags, fmt.Errorf("container %s has no --%s: add it to command or args, as an item of its own and not inside a shell script", fault.Quote(c.Name), name)
		}
	}
	return flags, nil
}

// environment returns a container's variables, except those from a Secret or from the running pod.
func (in Input) environment(ctx context.Context, namespace string, c corev1.Container) (map[string]string, error) {
	environment := map[string]string{}
	for _, from := range c.EnvFrom {
		if from.ConfigMapRef == nil {
			continue
		}
		data, _, err := in.configMapData(ctx, namespace, from.ConfigMapRef.Name)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			environment[from.Prefix+key] = value
		}
	}
	for _, v := range c.Env {
		value, known := expand(v.Value, environment), v.ValueFrom == nil
		switch from := v.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil:
			value, known = namespace, from.FieldRef.FieldPath == "metadata.namespace"
		case from.ConfigMapKeyRef != nil:
			data, _, err := in.configMapData(ctx, namespace, from.ConfigMapKeyRef.Name)
			if err != nil {
				return nil, err
			}
			value, known = data[from.ConfigMapKeyRef.Key]
		}
		if environment[v.Name] = value; !known {
			delete(environment, v.Name)
		}
	}
	return environment, nil
}

func (in Input) configMapData(ctx context.Context, namespace, name string) (data map[string]string, found bool, err error) {
	o, err := in.find(ctx, kube.ConfigMaps.GroupKind, namespace, name)
	if err != nil || o.Unstructured == nil {
		return nil, false, err
	}
	var configMap corev1.ConfigMap
	err = o.Into(&configMap)
	return configMap.Data, true, err
}
