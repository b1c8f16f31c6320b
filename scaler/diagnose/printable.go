package diagnose

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/farscale/farscale/scaler/fault"
)

// MakePrintable replaces unprintable characters with spaces in every string of a message, so
// that none can control a terminal. Only a fix keeps its line breaks.
func MakePrintable(message proto.Message) {
	m := message.ProtoReflect()
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		clean := func(value protoreflect.Value) protoreflect.Value {
			if field.Kind() == protoreflect.StringKind {
				return protoreflect.ValueOfString(printable(value.String(), field.Name() == "fix"))
			}
			if field.Kind() == protoreflect.MessageKind {
				MakePrintable(value.Message().Interface())
			}
			return value
		}
		if !field.IsList() {
			m.Set(field, clean(value))
			return true
		}
		for list, i := value.List(), 0; i < list.Len(); i++ {
			list.Set(i, clean(list.Get(i)))
		}
		return true
	})
}

func printable(text string, multiline bool) string {
	if !multiline {
		return fault.Printable(text)
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = fault.Printable(line)
	}
	return strings.Join(lines, "\n")
}
