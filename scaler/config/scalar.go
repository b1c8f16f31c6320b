package config

import (
	"errors"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/farscale/farscale/scaler/internal/quantity"
)

// decodeScalar fills into if its type is written as one value, and reports whether it is such a type.
func decodeScalar(node *yaml.Node, into reflect.Value) (bool, error) {
	text := strings.TrimSpace(node.Value)
	var err error
	switch target := into.Addr().Interface().(type) {
	case *string:
		*target = text
	case *promconfig.Secret:
		*target = promconfig.Secret(node.Value)
	case *Access:
		*target = Access(strings.ToLower(text))
	case *bool:
		*target, err = parseBool(text)
	case *int:
		*target, err = parseCount(text)
	case *Bytes:
		*target, err = parseBytes(text)
	case *time.Duration:
		*target, err = parseDuration(text)
	case *promconfig.TLSVersion:
		if *target = promconfig.TLSVersions[strings.ToUpper(text)]; *target == 0 {
			err = errors.New("not a TLS version: write TLS12 or TLS13")
		}
	case *promconfig.URL:
		if target.URL, err = url.Parse(text); err != nil {
			err = errors.New("not a URL: write it like http://proxy:3128")
		}
	case *any: // A claim of an OAuth2 assertion.
		if node.Decode(target) != nil {
			return true, errors.New("not a value that JSON can hold: put it in quotes")
		}
		return true, nil
	default:
		return false, nil
	}
	if node.Kind != yaml.ScalarNode {
		return true, errors.New("expected one value here, not a list or keys: put a value that begins with { or [ in quotes")
	}
	return true, err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("write true or false")
}

// parseWhole also reads 5e+06, which is how Helm prints a large number.
func parseWhole(text string) (int64, bool) {
	// The dot of 5.000 may separate thousands, and 1000m is more likely a slip for 1000M than 1.
	if groupedPattern.MatchString(text) || strings.ContainsAny(text, "num") {
		return 0, false
	}
	parsed, err := quantity.Parse(strings.ReplaceAll(text, " ", ""))
	value := quantity.Float(parsed)
	return int64(value), err == nil && value < 1<<53 && value == float64(int64(value))
}

var groupedPattern = regexp.MustCompile(`^\d{1,3}\.\d{3}$`)

func parseCount(text string) (int, error) {
	count, ok := parseWhole(text)
	if !ok {
		return 0, errors.New("not a whole number: write it like 5000, with no separators")
	}
	return int(count), nil
}

func parseBytes(text string) (Bytes, error) {
	size, ok := parseWhole(text)
	if !ok {
		return 0, errors.New("not a size: write it like 65536, 64Ki or 32Mi (the suffix's letter case matters)")
	}
	return Bytes(size), nil
}

func parseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if duration, err := time.ParseDuration(text); err == nil {
		return duration, nil
	}
	if duration, err := model.ParseDuration(text); err == nil {
		return time.Duration(duration), nil
	}
	return 0, errors.New("not a length of time: write it with a unit, like 90s, 2m or 31d")
}
