package config

import (
	"fmt"
	"path/filepath"

	"github.com/farscale/farscale/scaler/internal/yamljson"
	"github.com/farscale/farscale/scaler/manifest"
)

const maxFileBytes = 1 << 20

// Load reads a configuration file, in YAML or JSON. No path gives the defaults.
//
// An error has one line per problem, each with the file, the line and the key.
// It never repeats a value, since any value may be a misplaced secret.
func Load(path string) (Config, error) {
	if path == "" {
		return Default(), nil
	}
	text, err := manifest.ReadText(path, maxFileBytes)
	if err != nil {
		return Config{}, fmt.Errorf("cannot read the configuration: %w", err)
	}
	return parse(path, text)
}

func parse(path string, text []byte) (Config, error) {
	cfg, f, err := decodeText(path, text)
	if err != nil {
		return Config{}, err
	}
	f.check(cfg)
	if err := f.err(); err != nil {
		return Config{}, err
	}
	cfg.setDirectory(filepath.Dir(path))
	return *cfg, nil
}

func decodeText(path string, text []byte) (*Config, *file, error) {
	root, err := yamljson.OnlyDocument(text)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	cfg, f := new(Default()), &file{path: path, lines: map[string]int{}}
	if root != nil {
		f.decodeInto(cfg, root)
	}
	return cfg, f, f.err()
}

// setDirectory makes each relative path start from the configuration file's folder.
func (c *Config) setDirectory(dir string) {
	var paths []*string
	for i := range c.Prometheus {
		http := &c.Prometheus[i].HTTPConfig
		if http.SetDirectory(dir); http.OAuth2 != nil {
			paths = append(paths, &http.OAuth2.ClientCertificateKeyFile) // SetDirectory misses it.
		}
	}
	if c.Yandex != nil {
		if paths = append(paths, &c.Yandex.ServiceAccountKeyFile); c.Yandex.Federation != nil {
			paths = append(paths, &c.Yandex.Federation.TokenFile)
		}
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
}
