package cli

import (
	"io"

	"github.com/farscale/farscale/scaler/manifest"
)

// readManifests reads the files and folders given with -f. The path "-" is standard input.
func readManifests(paths []string, stdin io.Reader, limit int64) ([]manifest.Object, error) {
	var all []manifest.Object
	for _, path := range paths {
		var objects []manifest.Object
		var err error
		if path == "-" {
			objects, err = manifest.Read("standard input", stdin, limit)
		} else {
			objects, err = manifest.Load(path, limit)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}
