package cluster

import (
	"context"
	"fmt"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/farscale/farscale/test/operator"
	"github.com/farscale/farscale/test/programs"
)

// CRDs is one project's set of CustomResourceDefinitions.
type CRDs string

// The sets that InstallCRDs knows.
const (
	KEDACRDs       CRDs = "KEDA"
	RolloutsCRDs   CRDs = "Argo Rollouts"
	GatewayCRDs    CRDs = "Gateway API"
	TraefikCRDs    CRDs = "Traefik"
	OperatorCRDs   CRDs = "example operator"
	ScaleProxyCRDs CRDs = "ScaleProxy"
)

// InstallCRDs installs each set once, without building or starting its controller.
func (c *Cluster) InstallCRDs(ctx context.Context, sets ...CRDs) error {
	var group errgroup.Group
	for _, set := range sets {
		group.Go(func() error {
			_, err := once(c, string(set)+" CRDs", func() (struct{}, error) { return struct{}{}, c.installCRDs(ctx, set) })
			return err
		})
	}
	return group.Wait()
}

func (c *Cluster) installCRDs(ctx context.Context, set CRDs) error {
	fromModule := func(module programs.Module, pattern string) error {
		dir, err := module.Dir(ctx)
		if err != nil {
			return err
		}
		return c.ApplyFiles(ctx, "", filepath.Join(dir, pattern))
	}
	switch set {
	case KEDACRDs:
		return fromModule(programs.KEDA(), "config/crd/bases/*.yaml")
	case RolloutsCRDs:
		return fromModule(programs.ArgoRollouts(), "manifests/crds/*-crd.yaml")
	case GatewayCRDs:
		return fromModule(programs.GatewayAPI(), "config/crd/standard/*.yaml")
	case TraefikCRDs:
		return c.TryApply(ctx, "", traefikCRDs())
	case OperatorCRDs:
		return c.TryApply(ctx, "", operator.CRDs())
	case ScaleProxyCRDs:
		return c.ApplyFiles(ctx, "", "deploy/helm/farscale/crds/*.yaml")
	}
	return fmt.Errorf("unknown set of CRDs %q", set)
}
