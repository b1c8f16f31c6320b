package labeltemplate

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var web = Values{Namespace: "shop", Name: "my.site", Kind: "httproute", Service: "web", Port: "80", PortName: "http", Rule: "1"}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		template, value string
		values          Values
		want            bool
	}{
		{"{namespace}_{service}_{port}", "shop_web_80", web, true},
		{"{ Namespace }_{SERVICE}_{portName}", "shop_web_http", web, true},
		{"{kind}/{namespace}/{name}", "HTTPRoute/shop/my.site", web, true},
		{"{namespace}_{service}_{port}", "shop_web_8080", web, false},
		{"{namespace}_{service}_{port}", "x_shop_web_80", web, false},
		{"{namespace}.{name}", "shop.myxsite", web, false},
		{"*/{namespace}_{service}_*", "a/b/shop_web_", web, true},
		{"{namespace}_{service}_{port}", "a-b_c_1", Values{}, true},
		{"{namespace}_{service}_{port}", "a_b_c_1", Values{}, false},
		{"{namespace}_{service}_{port}", "a__1", Values{}, false},
		{"{namespace}*", "shop" + strings.Repeat("x", MaxValue), web, false},
	} {
		template, err := Parse(c.template)
		if got := template.Matches(c.value, &c.values); err != nil || got != c.want {
			t.Errorf("%s on %.40s: %v, %v; want %v", c.template, c.value, got, err, c.want)
		}
	}
	for _, text := range []string{"{ns}", "{namespace", "a}", "{{name}}", "{}"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

// A template must agree with its regular expression, and whatever matches must be found by its key.
func FuzzTemplate(f *testing.F) {
	f.Add("*/cilium-*/{namespace}_{service}_{port}", "a/cilium-b/shop_web_80")
	f.Add("{kind}.{namespace}.{name}.*.{rule}.*", "httproute.shop.my.site.a.1.0")
	f.Add("{port}{namespace}*{service}", "80shopweb")
	f.Add("*{port}", "x80")
	f.Fuzz(func(t *testing.T, text, value string) {
		template, err := Parse(text)
		if err != nil || len(text) > 200 || len(value) > 200 || strings.ContainsFunc(text+value, func(r rune) bool { return r > '~' }) {
			return
		}
		want := regexp.MustCompile("(?s)^" + template.Fill(&web, regexp.QuoteMeta) + "$").MatchString(strings.ToLower(value))
		if got := template.Matches(value, &web); got != want {
			t.Errorf("%q on %q: %v, want %v", text, value, got, want)
		}
		if keys := slices.Collect(template.Keys(value)); want && !slices.Contains(keys, template.Key(&web)) {
			t.Errorf("%q on %q: the key %q is not among %q", text, value, template.Key(&web), keys)
		}
	})
}
