package config

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	promconfig "github.com/prometheus/common/config"
)

func diff(want, got Config) string {
	return cmp.Diff(want, got, cmpopts.IgnoreUnexported(promconfig.ProxyConfig{}))
}

func mustParse(t *testing.T, text string) Config {
	t.Helper()
	cfg, err := parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return cfg
}

func TestLoad(t *testing.T) {
	want := Default()
	want.Access = AccessOpen
	want.Prometheus = []Prometheus{
		{Name: "main", URL: "http://prometheus.monitoring:9090", NamespaceLabels: []string{"namespace", "exported_namespace"}, HTTPConfig: promconfig.HTTPClientConfig{EnableHTTP2: true}},
		{
			Name: "mimir", URL: "https://mimir.example.com/prometheus", NamespaceLabels: []string{"k8s_namespace_name"}, Matchers: map[string]string{"cluster": "prod"},
			HTTPConfig: promconfig.HTTPClientConfig{
				EnableHTTP2:   true,
				Authorization: &promconfig.Authorization{Type: "Bearer", CredentialsFile: filepath.Join("testdata", "token")},
				TLSConfig:     promconfig.TLSConfig{CAFile: "/etc/ca.crt", MinVersion: tls.VersionTLS13},
				HTTPHeaders:   &promconfig.Headers{Headers: map[string]promconfig.Header{"X-Scope-OrgID": {Values: []string{"team-a"}}}},
			},
		},
	}
	want.Traffic = map[string]Controller{"ingress-nginx": {map[string]string{"job": "ingress-nginx"}}}
	want.Yandex = &Yandex{FolderID: "b1gexample", ServiceAccountKeyFile: filepath.Join("testdata", "key.json"), Allow: map[string][]string{"shop": {"ds7example", "*"}}}
	want.ScaleProxy.Kinds = []ProxiedKind{{"example.com", "Cache", ".spec.size"}}
	want.Freshness.Prometheus.MaxAge = 90 * time.Second
	want.Limits.Query, want.Limits.QueryRange, want.Limits.Reads = 32<<10, 7*24*time.Hour, 100000

	got, err := Load("testdata/full.yaml")
	if d := diff(want, got); err != nil || d != "" {
		t.Errorf("error %v, difference:\n%s", err, d)
	}
	if got, err := Load(""); err != nil || diff(Default(), got) != "" {
		t.Errorf("no path gives %v, %v", got, err)
	}
	if _, err := Load("testdata/absent.yaml"); err == nil || !strings.Contains(err.Error(), "absent.yaml") {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestAFileSavedOnWindows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte("\ufeffaccess: open\r\nlimits:\r\n  reads: 9\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Load(path); err != nil || got.Access != AccessOpen || got.Limits.Reads != 9 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestSpellingsOfOneConfiguration(t *testing.T) {
	for clean, spellings := range map[string][]string{
		"{}":           {"", "# nothing\n", "---\n---\n", "null", "prometheus:\nlimits:\nyandex:", "access: Granted", "yandex: {}", "access: ''", "limits: {reads: ''}"},
		"access: open": {"ACCESS: ' Open '", "---\n---\naccess: open\n---\n", "{\n\t\"access\": \"open\"\n}"},
		"limits: {query: 2048, reads: 5000000, queryRange: 36h}": {
			`limits: {query: 2Ki, reads: 5e+06, queryRange: 1d12h}`, `Limits: {Query: "2 Ki", reads: "5000000.0", query_range: 36H}`,
		},
		"traffic: {istio: {matchers: {a: '1.10', B: 'no'}}}": {"traffic: {Istio: {matchers: {a: 1.10, B: no}}}"},
		"prometheus: [{name: a, url: 'http://p', namespaceLabels: [ns], httpConfig: {bearer_token_file: f}}]": {
			"prometheus: {name: a, URL: 'http://p', namespaceLabels: ns, httpconfig: {bearerTokenFile: f, follow_redirects: No}}",
			`{"prometheus": [{"name": "a", "url": "http:\/\/p", "namespaceLabels": ["ns"], "httpConfig": {"bearer_token_file": "f"}}]}`,
		},
		"prometheus: [{name: a, url: 'http://p'}, {name: b, url: 'http://p'}]": {"prometheus: [&a {name: a, url: 'http://p'}, {<<: *a, name: b}]"},
	} {
		for _, spelling := range spellings {
			if d := diff(mustParse(t, clean), mustParse(t, spelling)); d != "" {
				t.Errorf("%q differs from %q:\n%s", spelling, clean, d)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	const (
		server = "prometheus:\n- name: a\n  url: http://p\n"
		http   = server + "  httpConfig:\n    "
		yandex = "yandex:\n  folderId: f\n  serviceAccountKeyFile: k\n"
	)
	for text, want := range map[string]string{
		"acess: open":                                                         `c.yaml:1: unknown key "acess": did you mean access?`,
		"```yaml\naccess: open\n```":                                          "remove the ``` lines",
		"// mine\n{}":                                                         "start comments with #",
		"access: opn":                                                         "c.yaml:1: access: not a way of access: did you mean open?",
		"access: open\nAccess: open":                                          "c.yaml:2: Access: already set on line 1",
		"access: [open]":                                                      "access: expected one value",
		"s3cr3t":                                                              "c.yaml:1: expected keys and values",
		"access: open\n---\naccess: open":                                     "line 3: a second document",
		"limits:\n\treads: 1":                                                 "line 2: found character that cannot start any token: indent with spaces",
		"limits:\n  reads: 0":                                                 "c.yaml:2: limits.reads: must be above zero",
		"limits: {reads: '5,000'}":                                            "limits.reads: not a whole number",
		"limits: {reads: 5.000}":                                              "limits.reads: not a whole number",
		"limits: {reads: 1e999999999}":                                        "limits.reads: not a whole number",
		"limits: {answer: 32m}":                                               "limits.answer: not a size",
		"limits: {answer: 32000m}":                                            "limits.answer: not a size",
		"limits: {answer: -1}":                                                "limits.answer: must be above zero",
		"freshness: {idle: 600}":                                              "freshness.idle: not a length of time",
		"freshness:\n  metrics:\n    minRefresh: 20s":                         "c.yaml:3: freshness.metrics.minRefresh: 20s is above refresh",
		"freshness:\n  metrics:\n    minRefresh: -1s":                         "c.yaml:3: freshness.metrics.minRefresh: must be above zero",
		"freshness:\n  prometheus:\n    refresh: 1m":                          "c.yaml:2: freshness.prometheus.maxAge: 1m0s is not above refresh",
		"traffic: {nginx-ingress: {}}":                                        "traffic.nginx-ingress: unknown controller",
		"traffic: {istio: {matchers: {job: }}}":                               "traffic.istio.matchers.job: has no value",
		"prometheus: [{url: 'http://p'}]":                                     "prometheus[0].name: give the server a name",
		"prometheus: [{name: a, url: 'p:9090'}]":                              "prometheus[0].url: write an http or https URL",
		"prometheus: [{url: 'http://me:s3cr3t@p'}]":                           "must not hold a user or password",
		"prometheus: [{url: 'http://me:s3cr3t/@p'}]":                          "write an http or https URL",
		"prometheus: [{url: 'http://p?token=s3cr3t'}]":                        "write the base URL",
		server + "- name: A\n  url: http://q":                                 "c.yaml:4: prometheus[1].name: prometheus[0] has this name too",
		server + "  namespaceLabels: [ns, a-b]":                               "c.yaml:4: prometheus[0].namespaceLabels[1]: not a label name",
		server + "  matchers: {__name__: up}":                                 "matchers.__name__: not a label name",
		server + "  scrapeInterval: 10ms":                                     "c.yaml:4: prometheus[0].scrapeInterval: must be from 1s to 1h",
		server + "  password: s3cr3t":                                         `c.yaml:4: prometheus[0]: unknown key "password"`,
		http + "basic_auth: {pasword: s3cr3t}":                                `c.yaml:5: prometheus[0].httpConfig.basic_auth: unknown key "pasword": did you mean password?`,
		http + "basic_auth: {password:s3cr3t}":                                `unknown key "password:..."`,
		http + "basic_auth: {password: ab,s3cr3t}":                            "unknown key with no value",
		http + "basic_auth: s3cr3t":                                           "basic_auth: expected keys and values",
		http + "basic_auth: {password_ref: a}":                                "use password_file",
		http + "bearer_token: *s3cr3t":                                        "put it in quotes",
		http + "bearer_token: !s3cr3t":                                        "put the value in quotes",
		http + "bearer_token: &s3cr3t":                                        "put the value in quotes",
		http + "proxy_url: 'http://me:s3cr3t/@p'":                             "proxy_url: not a URL",
		http + "follow_redirects: true":                                       "never follows a redirect",
		http + "tls_config: {cert_file: a}":                                   "c.yaml:5: prometheus[0].httpConfig.tls_config: exactly one of key",
		http + "oauth2: {client_secret: s3cr3t}":                              "client_id must be configured",
		http + "http_headers: {Host: {values: a}}":                            "not allowed",
		http + "{bearer_token: s3cr3t, bearer_token_file: f}":                 "at most one of",
		"yandex: {folderId: f}":                                               "yandex: set exactly one of",
		yandex + "  federation: {serviceAccountId: a, tokenFile: t}":          "yandex: set exactly one of",
		yandex + "  allow: {a: 'x, y'}":                                       "yandex.allow.a[0]: not a group's id",
		yandex + "  endpoints: {iam: iam.example.com}":                        "c.yaml:4: yandex.endpoints.iam: write an http or https URL",
		"scaleProxy: {kinds: [{kind: A, replicasPath: '.spec.a[0].n'}]}":      "like .spec.nodeSets[name].count",
		"scaleProxy: {kinds: [{kind: A, replicasPath: '.spec.a[x].b[y].n'}]}": "in one list",
		"scaleProxy: {kinds: [{kind: A, replicasPath: .status.n}]}":           "kinds[0].replicasPath: name a field under .spec",
		"scaleProxy: {kinds: [{kind: A, group: a.b/v1}]}":                     "kinds[0].group: not an API group",
		"scaleProxy: {kinds: [{kind: A}, {kind: A}]}":                         "is the same kind",
		"limits: &a {<<: *a}":                                                 "use fewer aliases",
		"a: 1\nb: 1":                                                          "\nc.yaml:2: unknown key",
	} {
		if _, err := parse("c.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q:\ngot  %v\nwant %s, and no secret", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	full, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(full)
	f.Add([]byte("prometheus: [&a {name: a, url: 'http://p', httpConfig: {oauth2: {claims: {a: [1]}}}}, {<<: [*a]}]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		cfg, err := parse("c.yaml", text)
		if err != nil && !strings.HasPrefix(err.Error(), "c.yaml:") {
			t.Errorf("the error does not name the file: %v", err)
		}
		if err == nil && (cfg.Limits.ConcurrentQueries < 1 || cfg.Freshness.Metrics.Refresh <= 0) {
			t.Errorf("accepted %+v", cfg)
		}
	})
}
