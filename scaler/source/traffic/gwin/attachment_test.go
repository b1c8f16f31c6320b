package gwin

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	fake "github.com/farscale/farscale/test/yandex"
)

// estate has a group of each layout. Rates differ, so a sum tells what was counted.
func estate(t *testing.T) *fake.Cloud {
	t.Helper()
	to := func(name string, targets ...string) fake.Backend {
		return fake.Backend{Name: name, TargetGroups: targets}
	}
	cloud := fake.New(t)
	for _, id := range []string{"tghere", "tgtwice", "tgpooled", "tgunused", "tgtcp"} {
		cloud.AddTargetGroups(fake.TargetGroup{ID: id})
	}
	cloud.AddTargetGroups(fake.TargetGroup{ID: "tgloose", Unattached: true}, fake.TargetGroup{ID: "tgfar", Folder: "b1gfar"})
	cloud.AddBackendGroups(
		fake.BackendGroup{ID: "bgone", Name: "one", Backends: []fake.Backend{to("main", "tgtwice")}},
		fake.BackendGroup{ID: "bgtwo", Type: "grpc", Backends: []fake.Backend{to("main", "tgtwice")}},
		fake.BackendGroup{ID: "bgpool", Backends: []fake.Backend{to("pool", "tgpooled", "tgmachines")}},
		fake.BackendGroup{ID: "bgtcp", Type: "stream", Backends: []fake.Backend{to("tcp", "tgtcp", "tgtwice")}},
		fake.BackendGroup{ID: "bgempty"},
		fake.BackendGroup{ID: "bgloose", Unattached: true, Backends: []fake.Backend{to("main", "tgloose")}},
		fake.BackendGroup{ID: "bgfar", Name: "one", Folder: "b1gfar", Backends: []fake.Backend{to("main", "tgfar")}},
		fake.BackendGroup{ID: "bgsplit", Backends: []fake.Backend{
			{Name: "here", Weight: "60", TargetGroups: []string{"tghere"}}, {Name: "there", Weight: "40", TargetGroups: []string{"tgthere"}},
		}},
	)
	cloud.SetRows(slices.Concat(
		fake.Requests("one", "main", 10), fake.Requests("bgtwo", "main", 20), fake.Requests("bgpool", "pool", 70), fake.Requests("bgloose", "main", 5),
		fake.Requests("bgsplit", "here", 600), fake.Requests("bgsplit", "there", 400),
		[]fake.Row{{Folder: "b1gfar", Group: "one", Backend: "main", Code: "total", Value: fake.Steady(3)}},
	)...)
	return cloud
}

const (
	mainID   = "rule.main.attach.backendGroup.id="
	apiID    = "rule.api.attach.backendGroup.id="
	allID    = "rules.attach.backendGroup.id="
	targetID = "attach.targetGroup.id="
)

type attachmentCase struct {
	manifests string
	query     Query
	want      outcome
}

func checkAttachments(t *testing.T, object string, cases map[string]attachmentCase) {
	t.Helper()
	cloud := estate(t)
	for name, test := range cases {
		t.Run(name, func(t *testing.T) { test.want.check(t, newFixture(t, cloud, test.manifests).read(object, test.query)) })
	}
}

func TestService(t *testing.T) {
	policy := func(name, scope, id string) string {
		return gwinYAML("ServicePolicy", name, scope+"policy: {attach: {targetGroup: {id: "+id+"}}}")
	}
	const byName, byOtherName = "targetRefs: [{kind: Service, name: web}], ", "targetRefs: [{kind: Service, name: web-admin}], "
	const byLabel, byOtherLabel = "selector: {matchExpressions: [{key: app, operator: In, values: [web]}]}, ", "selector: {matchLabels: {app: db}}, "
	unattached := invalid("attached to no target group")
	checkAttachments(t, "Service/web", map[string]attachmentCase{
		"60 and 40 for two clusters":  {serviceYAML(targetID + "tghere"), Query{}, is(600)},
		"id as typed":                 {serviceYAML(targetID + " TGhere\n"), Query{}, is(600)},
		"the other cluster's backend": {serviceYAML(targetID + "tghere"), Query{Backend: "there"}, invalid("one of here")},
		"in two groups":               {serviceYAML(targetID + "tgtwice"), Query{}, is(30)},
		"one of two namesakes":        {serviceYAML(targetID + "tgtwice"), Query{Backend: "bgtwo/main"}, is(20)},
		"namesakes are listed apart":  {serviceYAML(targetID + "tgtwice"), Query{Backend: "x"}, invalid("bgone/main, bgtwo/main")},
		"pooled with machines":        {serviceYAML(targetID + "tgpooled"), Query{}, invalid("set backend to one of pool")},
		"pool counted whole":          {serviceYAML(targetID + "tgpooled"), Query{Backend: "pool"}, is(70)},
		"in another folder":           {serviceYAML(targetID + "tgfar"), Query{}, is(3)},
		"in no group":                 {serviceYAML(targetID + "tgunused"), Query{}, noData("no backend group")},
		"in a stream group":           {serviceYAML(targetID + "tgtcp"), Query{}, invalid("TCP")},
		"unknown id":                  {serviceYAML(targetID + "tgnone"), Query{}, outcome{class: fault.NotFound, phrase: "target group tgnone"}},
		"rule":                        {serviceYAML(targetID + "tghere"), Query{Rule: "main"}, invalid("remove rule")},
		"not attached":                {serviceYAML(), Query{}, unattached},

		"policy by name":            {serviceYAML() + policy("p", byName, "tghere"), Query{}, is(600)},
		"policy by label":           {serviceYAML() + policy("p", byLabel, "tghere"), Query{}, is(600)},
		"policy for all":            {serviceYAML() + policy("p", "", "tghere"), Query{}, is(600)},
		"policy's label differs":    {serviceYAML() + policy("p", byName+byOtherLabel, "tghere"), Query{}, unattached},
		"policy's name differs":     {serviceYAML() + policy("p", byOtherName+byLabel, "tghere"), Query{}, unattached},
		"policy in other namespace": {serviceYAML() + policy("p, namespace: other", "", "tghere"), Query{}, unattached},
		"policy agrees":             {serviceYAML(targetID+"tghere") + policy("p", byName, "tghere"), Query{}, is(600)},
		"policy conflicts":          {serviceYAML(targetID+"tghere") + policy("p", byName, "tgtwice"), Query{}, invalid("ServicePolicy/p names tgtwice")},
		"policies conflict":         {serviceYAML() + policy("p", "", "tghere") + policy("q", "", "tgtwice"), Query{}, invalid("two ids")},
		"malformed selector":        {serviceYAML() + policy("p", "selector: {matchExpressions: [{key: a, operator: Is}]}, ", "tghere"), Query{}, invalid("selector")},
	})
}

func TestRoute(t *testing.T) {
	policy := func(kind, settings string) string {
		return gwinYAML("RoutePolicy", "p", "targetRefs: [{group: "+kinds.GatewayGroup+", kind: "+kind+", name: web}], policy: {"+settings+"}")
	}
	one, two := attachParent+oneRule, attachParent+twoRules
	const canary = attachParent + "rules: [{name: main, backendRefs: [{name: web}, {name: canary}]}]"
	const nameHere, nameThere = "rule.main.backend.0.albBackendName=here", "rule.main.backend.1.albBackendName=there"
	checkAttachments(t, "HTTPRoute/web", map[string]attachmentCase{
		"one rule":                {routeYAML(one, mainID+"bgone"), Query{}, is(10)},
		"unnamed rule":            {routeYAML(attachParent+"rules: [{}]", allID+"bgone"), Query{}, is(10)},
		"rules add up":            {routeYAML(two, mainID+"bgone", apiID+"bgtwo"), Query{}, is(30)},
		"a group counts once":     {routeYAML(two, allID+"bgone"), Query{}, is(10)},
		"rule picks one":          {routeYAML(two, mainID+"bgone", apiID+"bgtwo"), Query{Rule: "API"}, is(20)},
		"rule shares its group":   {routeYAML(two, allID+"bgone"), Query{Rule: "api"}, invalid("cannot be told apart")},
		"misspelt rule":           {routeYAML(two, allID+"bgone"), Query{Rule: "mian"}, invalid("did you mean main?")},
		"rule is not attached":    {routeYAML(two, mainID+"bgone"), Query{Rule: "api"}, invalid("rule.api.attach")},
		"annotation names no one": {routeYAML(one, apiID+"bgone"), Query{}, invalid("attached to no backend group")},
		"other rule is dead":      {routeYAML(two, mainID+"bgone"), Query{}, is(10)},
		"other rule is served":    {routeYAML(gatewayParent+twoRules, mainID+"bgone"), Query{}, invalid("set rule")},
		"general and specific":    {routeYAML(one, allID+"bgone", mainID+"bgtwo"), Query{}, invalid("two ids")},

		"two backends":         {routeYAML(one, mainID+"bgsplit"), Query{}, invalid("one of here, there")},
		"backend picks one":    {routeYAML(one, mainID+"bgsplit"), Query{Backend: "Here"}, is(600)},
		"backend is named":     {routeYAML(one, mainID+"bgsplit", nameHere), Query{}, is(600)},
		"two workloads, named": {routeYAML(canary, mainID+"bgsplit", nameHere, nameThere), Query{}, invalid("set backend")},
		"no backends":          {routeYAML(one, mainID+"bgempty"), Query{}, noData("no backends")},
		"stream":               {routeYAML(one, mainID+"bgtcp"), Query{}, invalid("TCP")},
		"in another folder":    {routeYAML(one, mainID+"bgfar"), Query{}, is(3)},
		"unknown id":           {routeYAML(one, mainID+"bgnone"), Query{}, outcome{class: fault.NotFound, phrase: "backend group bgnone"}},

		"policy for all rules": {routeYAML(one) + policy("HTTPRoute", "rules: {attach: {backendGroup: {id: bgone}}}"), Query{}, is(10)},
		"policy for one rule": {
			routeYAML(one) + policy("HTTPRoute", "rule: {main: {attach: {backendGroup: {id: bgsplit}}, backend: {'0': {albBackendName: there}}}}"), Query{}, is(400),
		},
		"policy for a namesake": {routeYAML(one, mainID+"bgone") + policy("GRPCRoute", "rules: {attach: {backendGroup: {id: bgtwo}}}"), Query{}, is(10)},
		"policy conflicts":      {routeYAML(one, mainID+"bgone") + policy("HTTPRoute", "rules: {attach: {backendGroup: {id: bgtwo}}}"), Query{}, invalid("RoutePolicy/p")},
	})
	checkAttachments(t, "GRPCRoute/web", map[string]attachmentCase{
		"gRPC": {strings.Replace(routeYAML(one, mainID+"bgtwo"), "HTTPRoute", "GRPCRoute", 1), Query{}, is(20)},
	})
}

func TestIngressBackendGroup(t *testing.T) {
	const here = "{name: here, backendRef: {name: web}}"
	checkAttachments(t, "IngressBackendGroup/web", map[string]attachmentCase{
		"one backend":            {groupYAML("web", "bgone", here), Query{}, is(10)},
		"its own of two":         {groupYAML("web", "bgsplit", here), Query{}, is(600)},
		"two ports of its own":   {groupYAML("web", "bgsplit", here+", {name: there, backendRef: {name: web}}"), Query{}, is(1000)},
		"two workloads":          {groupYAML("web", "bgsplit", here+", {name: there, backendRef: {name: db}}"), Query{}, invalid("one of here, there")},
		"a name the cloud lacks": {groupYAML("web", "bgsplit", here+", {name: new, backendRef: {name: web}}"), Query{}, invalid("set backend")},
		"not attached":           {groupYAML("web", "", here), Query{}, invalid("spec.attach.backendGroup.id")},
	})
	groups := groupYAML("a", "bgone", "") + groupYAML("b", "bgtwo", "")
	checkAttachments(t, "Ingress/web", map[string]attachmentCase{
		"each group once":  {groups + ingressYAML("web", toGroup("a"), toGroup("b"), toGroup("a")), Query{}, is(30)},
		"also a Service":   {groups + ingressYAML("web", toGroup("a"), "{service: {name: web}}"), Query{}, invalid("IngressBackendGroup/a")},
		"group is shared":  {groups + ingressYAML("web", toGroup("a")) + ingressYAML("twin", toGroup("a")), Query{}, invalid("another Ingress")},
		"group is missing": {groups + ingressYAML("web", toGroup("c")), Query{}, outcome{class: fault.NotFound, phrase: `"c"`}},
		"no group":         {groups + ingressYAML("web", "{service: {name: web}}"), Query{}, invalid("no IngressBackendGroup")},
	})
}

func TestAttached(t *testing.T) {
	servicePolicy := gwinYAML("ServicePolicy", "p", "policy: {attach: {targetGroup: {id: tghere}}}")
	routePolicy := gwinYAML("RoutePolicy", "p", "policy: {rules: {attach: {backendGroup: {id: bgone}}}}")
	cloud := fake.New(t)
	for i, test := range []struct {
		object, manifests        string
		configured, unconfigured bool
	}{
		{"IngressBackendGroup/web", groupYAML("web", "", ""), true, true},
		{"Ingress/web", ingressYAML("web", toGroup("a")), true, true},
		{"Ingress/web", ingressYAML("web", "{service: {name: web}}"), false, false},
		{"HTTPRoute/web", routeYAML(attachParent + oneRule), true, true},
		{"HTTPRoute/web", routeYAML(gatewayParent+oneRule, mainID+"bgone"), true, true},
		{"HTTPRoute/web", routeYAML(gatewayParent+oneRule, "rule.main.backend.0.albBackendName=a"), false, false},
		{"HTTPRoute/web", routeYAML(gatewayParent+oneRule) + routePolicy, true, false},
		{"Service/web", serviceYAML(targetID + "tghere"), true, true},
		{"Service/web", serviceYAML() + servicePolicy, true, false},
		{"Service/web", serviceYAML() + routePolicy, false, false},
	} {
		for cloud, want := range map[*fake.Cloud]bool{cloud: test.configured, nil: test.unconfigured} {
			f := newFixture(t, cloud, test.manifests)
			request, q := f.ask(test.object, Query{})
			if got, err := f.balancer.Attached(t.Context(), request, q); got != want || err != nil {
				t.Errorf("case %d, configured %t: got %t, %v", i, cloud != nil, got, err)
			}
		}
	}
	wantNoCalls(t, cloud)
}

func wantNoCalls(t *testing.T, cloud *fake.Cloud) {
	t.Helper()
	if calls := slices.Concat(cloud.Calls(fake.IAM), cloud.Calls(fake.ALB), cloud.Calls(fake.Monitoring)); len(calls) > 0 {
		t.Errorf("the cloud was called: %v", calls)
	}
}

func TestSaysWhatToConfigure(t *testing.T) {
	invalid("add yandex to its configuration").check(t, newFixture(t, nil, serviceYAML(targetID+"tghere")).read("Service/web", Query{}))
}

func TestAllowListComesBeforeTheCloudAndTheCache(t *testing.T) {
	cloud := estate(t)
	manifests := routeYAML(attachParent+twoRules, mainID+"bgone", apiID+"bgtwo") +
		groupYAML("theirs", "bgtwo", "") + groupYAML("unknown", "bgnone", "") + groupYAML("glob", `bgone|*`, "")
	f := newFixture(t, cloud, manifests, func(cfg *config.Config) {
		cfg.Yandex.Allow = map[string][]string{"default": {"bgone"}, "other": {"*"}}
	})
	wantRefusals := func() {
		t.Helper()
		for object, id := range map[string]string{"HTTPRoute/web": "bgtwo", "IngressBackendGroup/theirs": "bgtwo", "IngressBackendGroup/unknown": "bgnone"} {
			sourcetest.WantFault(t, f.read(object, Query{}).Err, fault.PermissionDenied, "{allow: {default: ["+id+"]}}")
		}
		invalid("not a Yandex Cloud id").check(t, f.read("IngressBackendGroup/glob", Query{}))
	}
	wantRefusals()
	wantNoCalls(t, cloud)

	own := f.read("HTTPRoute/web", Query{Rule: "main"})
	is(10).check(t, own)
	if shown := fmt.Sprint(own.Evidence); strings.Contains(shown, "bgtwo") {
		t.Errorf("the evidence shows another tenant's group: %s", shown)
	}
	wantRefusals() // bgtwo is in memory by now.
}

func TestEvidence(t *testing.T) {
	cloud := estate(t)
	evidence := newFixture(t, cloud, routeYAML(attachParent+oneRule, mainID+"bgsplit")).read("HTTPRoute/web", Query{Backend: "here"}).Evidence
	if got, want := fmt.Sprint(evidence.Counted, evidence.LeftOut, evidence.Findings), "[{bgsplit/here 600 requests a second}] [{bgsplit/there not this workload's backend}] []"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if evidence.CannotWake == "" || !strings.Contains(fmt.Sprint(evidence.Read), `backend_group="bgsplit"`) {
		t.Errorf("the query or CannotWake is missing from %+v", evidence)
	}

	f := newFixture(t, cloud, serviceYAML(targetID+"tgloose")+routeYAML(attachParent+twoRules, allID+"bgloose"))
	for _, object := range []string{"Service/web", "HTTPRoute/web"} {
		got := f.read(object, Query{})
		is(5).check(t, got)
		if findings := got.Evidence.Findings; len(findings) != 1 || findings[0].Code != "GroupNotAttached" {
			t.Errorf("%s has the findings %v", object, findings)
		}
	}
}
