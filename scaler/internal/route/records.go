package route

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
)

// ReferenceFields are what a snapshot keeps of a reference. Its filters can hold a header's value.
const ReferenceFields = "group kind namespace name sectionName port weight"

// UncountedBy has the annotations with which a controller no longer counts all of an Ingress's requests, and that controller's name.
var UncountedBy = map[string]string{ //nolint:gosec // "passthrough" is no password.
	"nginx.ingress.kubernetes.io/ssl-passthrough": "ingress-nginx",
	"haproxy.org/ssl-passthrough":                 "haproxy",
	"ingress.cilium.io/tls-passthrough":           "cilium",
	"nginx.org/grpc-services":                     "f5-nginx",
}

var savedAnnotations = regexp.MustCompile(`^(kubernetes\.io/ingress\.class|ingressclass\.kubernetes\.io/is-default-class|` +
	`nginx\.ingress\.kubernetes\.io/canary|gateway\.istio\.io/name-override|` +
	strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(UncountedBy)), "|"), ".", `\.`) + `|` +
	`gwin\.yandex\.cloud/.*(attach\.(target|backend)Group\.id|albBackendName))$`)

func saved(paths ...[]string) kube.Saved {
	return kube.Saved{Fields: slices.Concat(paths...), Annotations: savedAnnotations}
}

// A route's matches and filters are not saved, because they can hold a header's value.
var (
	ingressShape = kube.Declare(saved(fields.Under("spec", "ingressClassName defaultBackend rules.host rules.http.paths")), ingressOf, kube.Ingresses.GroupKind)
	routeShape   = kube.Declare(saved(
		fields.Under("spec.parentRefs spec.rules.backendRefs status.parents.parentRef", ReferenceFields),
		[]string{"spec.rules.name", "status.parents.controllerName"},
	), routeOf, kinds.HTTPRoute, kinds.GRPCRoute)
	ingressClassShape = kube.Declare(saved(fields.Under("spec", "controller")), ingressClassOf, kube.IngressClasses.GroupKind)
	gatewayClassShape = kube.Declare(saved(fields.Under("spec", "controllerName")), gatewayClassOf, kinds.GatewayClass)
	gatewayShape      = kube.Declare(saved(fields.Under("spec", "gatewayClassName addresses")), gatewayOf, kinds.Gateway)
	listenerSetShape  = kube.Declare(saved(fields.Under("spec.parentRef", ReferenceFields)), listenerSetOf, kinds.ListenerSet, kinds.XListenerSet)
	grantShape        = kube.Declare(saved(fields.Under("spec.from spec.to", ReferenceFields)), grantOf, kinds.ReferenceGrant)
)

func ingressOf(ingress *networkingv1.Ingress) *Route {
	r := &Route{Kind: kube.Ingresses.GroupKind, class: ingress.Annotations["kubernetes.io/ingress.class"]}
	r.Canary, _ = strconv.ParseBool(ingress.Annotations["nginx.ingress.kubernetes.io/canary"])
	for key := range UncountedBy {
		if !slices.Contains([]string{"", "false", "f", "0", "disabled"}, strings.ToLower(ingress.Annotations[key])) {
			r.Uncounted = append(r.Uncounted, key)
		}
	}
	slices.Sort(r.Uncounted)
	if name := ingress.Spec.IngressClassName; name != nil {
		r.class = *name
	}
	for _, host := range ingress.Spec.Rules {
		if host.HTTP == nil {
			continue
		}
		for _, path := range host.HTTP.Paths {
			r.Rules = append(r.Rules, Rule{Host: host.Host, Path: path.Path, Refs: ingressRefs(path.Backend)})
		}
	}
	if fallback := ingress.Spec.DefaultBackend; fallback != nil {
		last := Rule{IsDefault: true, Refs: ingressRefs(*fallback)}
		if len(ingress.Spec.Rules) > 0 {
			last.Host = ingress.Spec.Rules[0].Host
		}
		r.Rules = append(r.Rules, last)
	}
	return r
}

// ingressRefs leaves out any resource backend but Gwin's.
func ingressRefs(backend networkingv1.IngressBackend) []BackendRef {
	if to := backend.Service; to != nil {
		return []BackendRef{{Reference{Kind: kube.Services.GroupKind, Name: to.Name}, cmp.Or(to.Port.Name, strconv.Itoa(int(to.Port.Number))), 1}}
	}
	if to := backend.Resource; to != nil && to.Kind == kinds.IngressBackendGroup.Kind {
		ref := referenceWire{Group: to.APIGroup, Kind: to.Kind, Name: to.Name}.reference(kinds.IngressBackendGroup)
		return []BackendRef{{Reference: ref, Weight: 1}}
	}
	return nil
}

type referenceWire struct {
	Group     *string `json:"group"`
	Kind      string  `json:"kind"`
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Port      int     `json:"port"`
	Weight    *int    `json:"weight"`
}

// reference takes from defaults the group or kind that was left out.
func (w referenceWire) reference(defaults schema.GroupKind) Reference {
	kind := schema.GroupKind{Group: defaults.Group, Kind: cmp.Or(w.Kind, defaults.Kind)}
	switch {
	case w.Kind == kube.Services.Kind && w.Group == nil, w.Group != nil && *w.Group == "core":
		kind.Group = ""
	case w.Group != nil:
		kind.Group = *w.Group
	}
	return Reference{kind, w.Namespace, w.Name}
}

type routeWire struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		ParentRefs []referenceWire `json:"parentRefs"`
		Rules      []struct {
			Name        string          `json:"name"`
			BackendRefs []referenceWire `json:"backendRefs"`
		} `json:"rules"`
	} `json:"spec"`
	Status struct {
		Parents []struct {
			ParentRef      referenceWire `json:"parentRef"`
			ControllerName string        `json:"controllerName"`
		} `json:"parents"`
	} `json:"status"`
}

func routeOf(wire *routeWire) *Route {
	r := &Route{Kind: schema.GroupKind{Group: kinds.GatewayGroup, Kind: wire.Kind}, Gwin: GwinSettings(wire.Metadata.Annotations)}
	for _, ref := range wire.Spec.ParentRefs {
		if parent := ref.reference(kinds.Gateway); !slices.Contains(r.Parents, parent) {
			r.Parents = append(r.Parents, parent)
		}
	}
	for _, status := range wire.Status.Parents {
		if status.ParentRef.reference(kinds.Gateway).Kind != kinds.Gateway {
			r.AcceptedBy = append(r.AcceptedBy, status.ControllerName)
		}
	}
	for _, written := range wire.Spec.Rules {
		rule := Rule{Name: written.Name}
		for _, ref := range written.BackendRefs {
			weight := max(0, *cmp.Or(ref.Weight, new(1)))
			rule.Refs = append(rule.Refs, BackendRef{ref.reference(kube.Services.GroupKind), strconv.Itoa(ref.Port), weight})
		}
		r.Rules = append(r.Rules, rule)
	}
	return r
}

// GwinPrefix begins the keys of Gwin's annotations.
const GwinPrefix = kinds.GwinGroup + "/"

// GwinSetting is one of Gwin's keys without the prefix, such as rule.api.attach.backendGroup.id.
type GwinSetting struct{ Key, Value string }

var gwinKey = regexp.MustCompile(`^gwin\.yandex\.cloud/(attach\.targetGroup\.id|(rules|rule\..+)\.(attach\.backendGroup\.id|albBackendName))$`)

// GwinSettings returns the annotations that name a cloud group or a backend, sorted by key.
func GwinSettings(annotations map[string]string) []GwinSetting {
	var settings []GwinSetting
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if value := strings.TrimSpace(annotations[key]); value != "" && gwinKey.MatchString(key) {
			settings = append(settings, GwinSetting{strings.TrimPrefix(key, GwinPrefix), value})
		}
	}
	return settings
}

// classRecord is an IngressClass or a GatewayClass.
type classRecord struct {
	kube.Meta
	controller string
	isDefault  bool
}

func ingressClassOf(class *networkingv1.IngressClass) *classRecord {
	return &classRecord{controller: class.Spec.Controller, isDefault: class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"}
}

func gatewayClassOf(class *unstructured.Unstructured) *classRecord {
	return &classRecord{controller: fields.Text(class.Object, "spec.controllerName")}
}

// Gateway is what farscale keeps of a Gateway.
type Gateway struct {
	kube.Meta
	Class string
	// Deployment is the name that Istio is told to give the gateway's Deployment.
	Deployment string
	// Hostname is set when the gateway's pods were deployed by hand. It names their Service.
	Hostname string
}

func gatewayOf(gateway *unstructured.Unstructured) *Gateway {
	g := &Gateway{Class: fields.Text(gateway.Object, "spec.gatewayClassName"), Deployment: gateway.GetAnnotations()["gateway.istio.io/name-override"]}
	for _, address := range fields.Maps(gateway.Object, "spec.addresses") {
		if address["type"] == "Hostname" {
			g.Hostname = strings.ToLower(fields.Text(address, "value"))
		}
	}
	return g
}

// listenerSet adds listeners to a Gateway, and can be a route's parent in its place.
type listenerSet struct {
	kube.Meta
	parent Reference
}

type listenerSetWire struct {
	Spec struct {
		ParentRef referenceWire `json:"parentRef"`
	} `json:"spec"`
}

func listenerSetOf(wire *listenerSetWire) *listenerSet {
	return &listenerSet{parent: wire.Spec.ParentRef.reference(kinds.Gateway)}
}

type referenceGrant struct {
	kube.Meta
	from, to []referenceWire
}

type grantWire struct {
	Spec struct {
		From []referenceWire `json:"from"`
		To   []referenceWire `json:"to"`
	} `json:"spec"`
}

func grantOf(wire *grantWire) *referenceGrant {
	return &referenceGrant{from: wire.Spec.From, to: wire.Spec.To}
}

func (g *referenceGrant) permits(r *Route, service string) bool {
	return slices.ContainsFunc(g.from, func(from referenceWire) bool {
		return from.Kind == r.Kind.Kind && from.Namespace == r.Namespace
	}) && slices.ContainsFunc(g.to, func(to referenceWire) bool {
		return to.reference(schema.GroupKind{}).Kind == kube.Services.GroupKind && (to.Name == "" || to.Name == service)
	})
}
