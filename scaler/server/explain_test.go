package server

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	farscalev1 "github.com/farscale/farscale/proto/farscale/v1"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func TestExplainHasTheGrantsOfTheScaledObjectsNamespace(t *testing.T) {
	follower := func(name, namespace string) string {
		return fixture.ScaledObject{Name: name, Namespace: namespace, Triggers: []string{
			`{type: external, metadata: {source: workload, namespace: shop, object: deploy/web, measure: replicas, targetValue: "2"}}`,
		}}.String()
	}
	grantTo := func(reader string) string {
		return `{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {readable-by.farscale.dev/` + reader + `: "*"}}}`
	}
	view := sourcetest.View(t,
		grantTo("friend"), follower("cache", "friend"), follower("cache", "stranger"),
		fixture.Deployment{Name: "web", Namespace: "shop", Replicas: 8}.String())
	service := &explainer{engine: enginetest.New(t, view, config.Default())}

	for name, test := range map[string]struct {
		request *farscalev1.ExplainRequest
		code    codes.Code
		// outcomes has each object's error class, or OK.
		outcomes string
	}{
		"granted":            {&farscalev1.ExplainRequest{Namespace: "friend", Name: "so/cache"}, codes.OK, "OK"},
		"not granted":        {&farscalev1.ExplainRequest{Namespace: "stranger"}, codes.OK, "PermissionDenied"},
		"all":                {&farscalev1.ExplainRequest{AllNamespaces: true}, codes.OK, "OK PermissionDenied"},
		"a manifest":         {&farscalev1.ExplainRequest{Namespace: "friend", Manifests: follower("new", "")}, codes.OK, "OK"},
		"a grant of its own": {&farscalev1.ExplainRequest{Namespace: "stranger", Manifests: follower("new", "") + "\n---\n" + grantTo("stranger")}, codes.OK, "PermissionDenied"},
		"no such object":     {&farscalev1.ExplainRequest{Name: "cache"}, codes.NotFound, ""},
		"no name":            {&farscalev1.ExplainRequest{Name: "a b"}, codes.InvalidArgument, ""},
		"no manifest":        {&farscalev1.ExplainRequest{Manifests: "{"}, codes.InvalidArgument, ""},
	} {
		t.Run(name, func(t *testing.T) {
			response, err := service.Explain(t.Context(), test.request)
			var outcomes []string
			for _, object := range response.GetScaledObjects() {
				trigger := object.GetTriggers()[0]
				if outcomes = append(outcomes, trigger.GetErrorClass()); trigger.GetError() == "" && trigger.GetReplicas().GetValue() == 4 {
					outcomes[len(outcomes)-1] = "OK"
				} else if trigger.GetValue() != nil || len(trigger.GetEvidence().GetRead()) > 0 {
					t.Errorf("a denial shows %v", trigger)
				}
			}
			if status.Code(err) != test.code || strings.Join(outcomes, " ") != test.outcomes {
				t.Errorf("got %v and %q, want %v and %q", err, outcomes, test.code, test.outcomes)
			}
		})
	}
}
