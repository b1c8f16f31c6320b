package traffic

// The tests that use the engine are in another package, because the engine imports this one.
var (
	ConfigAnswering, Scraped, CallerIn                     = configAnswering, scraped, callerIn
	SnapshotOf                                             = snapshotOf
	ObjectYAML, ServiceYAML, IngressYAML, Annotated        = objectYAML, serviceYAML, ingressYAML, annotated
	GatewayYAML, RouteYAML, RuleTo, GrantYAML, ForeignRule = gatewayYAML, routeYAML, ruleTo, grantYAML, foreignRule
)
