package route

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/kube"
)

// Service is what farscale keeps of a Service.
type Service struct {
	kube.Meta
	Ports []Port
	Gwin  []GwinSetting
}

// Port is a port of a Service. One that has no name goes by its number.
type Port struct{ Number, Name string }

var serviceShape = kube.Declare(saved(fields.Under("spec.ports", "name port")), func(service *corev1.Service) *Service {
	s := &Service{Gwin: GwinSettings(service.Annotations)}
	for _, port := range service.Spec.Ports {
		number := strconv.Itoa(int(port.Port))
		s.Ports = append(s.Ports, Port{number, cmp.Or(port.Name, number)})
	}
	return s
}, kube.Services.GroupKind)

// GetService returns a Service.
func GetService(ctx context.Context, cluster kube.Reader, namespace, name string) (*Service, error) {
	services, err := kube.Open(ctx, cluster, kube.Services, serviceShape)
	if err != nil {
		return nil, err
	}
	return services.Get(namespace, name)
}

// HasService reports whether a Service exists, in any namespace.
func HasService(ctx context.Context, cluster kube.Reader, namespace, name string) (bool, error) {
	_, found, err := lookUp(ctx, cluster, kube.Services.GroupKind, serviceShape, namespace, name)
	return found, err
}

// AsRoute returns a route to each of the Service's ports, by number and by name. It stands
// for the routes of kinds that farscale does not read, whose series are named after the Service.
func (s *Service) AsRoute() *Route {
	r := &Route{Meta: s.Meta, Kind: kube.Services.GroupKind}
	for _, port := range s.Ports {
		for _, written := range slices.Compact([]string{port.Number, port.Name}) {
			r.Rules = append(r.Rules, Rule{Refs: []BackendRef{{Reference{Kind: r.Kind, Name: s.Name}, written, 1}}})
		}
	}
	return r
}

// PortOf returns the port that a backend leads to, and whether its Service has it. If not, the port is
// as the backend wrote it. A Service with no ports, such as an ExternalName, is taken to have any.
func PortOf(ctx context.Context, cluster kube.Reader, b Backend) (port Port, exists bool, err error) {
	to, written := b.Service(), b.Ref().Port
	port.Name = written
	if _, err := strconv.Atoi(written); err == nil {
		port.Number = written
	}
	service, found, err := lookUp(ctx, cluster, kube.Services.GroupKind, serviceShape, to.Namespace, to.Name)
	if !found {
		return port, false, err
	}
	if i := slices.IndexFunc(service.Ports, func(p Port) bool { return p.Number == written || p.Name == written }); i >= 0 {
		return service.Ports[i], true, nil
	}
	return port, len(service.Ports) == 0, nil
}
