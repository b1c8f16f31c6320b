package cli

import (
	"bytes"
	"encoding/json"
	"io"

	"google.golang.org/protobuf/encoding/protojson"
	"sigs.k8s.io/yaml"

	pb "github.com/farscale/farscale/proto/farscale/v1"
)

// printData writes JSON or YAML. It includes empty fields, so that scripts need not handle missing ones.
func printData(out io.Writer, response *pb.ExplainResponse, format string) error {
	data, err := protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(response)
	if err != nil {
		return err
	}
	if format == "yaml" {
		if data, err = yaml.JSONToYAML(data); err == nil {
			_, err = out.Write(data)
		}
		return err
	}
	// protojson varies its spacing on purpose, so indent again to get stable output.
	var indented bytes.Buffer
	if err := json.Indent(&indented, data, "", "  "); err != nil {
		return err
	}
	indented.WriteByte('\n')
	_, err = indented.WriteTo(out)
	return err
}
