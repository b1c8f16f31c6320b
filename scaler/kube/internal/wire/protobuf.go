package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// magic begins Kubernetes' protobuf, and no JSON.
const magic = "k8s\x00"

// The numbers of the fields of runtime.Unknown, which wraps every answer, and of every list.
const (
	envelopeType, envelopeContent = 1, 2
	listMetadata, listItem        = 1, 2
)

// Each visits the items of a list, in protobuf or JSON. An item's bytes are valid only during its visit.
func Each(body io.Reader, visitProtobuf, visitJSON func(item []byte) error) (Head, error) {
	buffered := bufio.NewReader(body)
	if start, _ := buffered.Peek(len(magic)); string(start) != magic {
		return EachJSON(buffered, visitJSON)
	}
	_, _ = buffered.Discard(len(magic)) // The bytes are in the buffer.
	return (&fieldReader{body: buffered}).list(visitProtobuf)
}

// fieldReader reads messages whose fields all have a length, as those of an envelope and a list do.
type fieldReader struct {
	body   *bufio.Reader
	offset uint64
	value  bytes.Buffer
}

func (r *fieldReader) list(visit func([]byte) error) (head Head, err error) {
	for complete := false; ; {
		if _, err := r.body.Peek(1); err == io.EOF && complete {
			return head, nil
		}
		number, length, err := r.header()
		switch {
		case err != nil:
		case number == envelopeContent:
			complete, err = true, r.items(r.offset+length, &head, visit)
		default:
			var typ runtime.TypeMeta
			if err = r.read(length); err == nil && number == envelopeType {
				err = typ.Unmarshal(r.value.Bytes())
				head.Kind = typ.Kind
			}
		}
		if err != nil {
			return head, err
		}
	}
}

func (r *fieldReader) items(end uint64, head *Head, visit func([]byte) error) error {
	for r.offset < end {
		number, length, err := r.header()
		if err == nil {
			err = r.read(length)
		}
		switch {
		case err != nil:
		case number == listItem:
			err = visit(r.value.Bytes())
		case number == listMetadata:
			var metadata metav1.ListMeta
			err = metadata.Unmarshal(r.value.Bytes())
			head.Version, head.Continue = metadata.ResourceVersion, metadata.Continue
		}
		if err != nil {
			return err
		}
	}
	if r.offset != end {
		return errNoList
	}
	return nil
}

// ReadByte counts what binary.ReadUvarint reads. An answer must not end within a field.
func (r *fieldReader) ReadByte() (byte, error) {
	r.offset++
	b, err := r.body.ReadByte()
	return b, unexpected(err)
}

func (r *fieldReader) header() (protowire.Number, uint64, error) {
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, err
	}
	number, wireType := protowire.DecodeTag(tag)
	if wireType != protowire.BytesType {
		return 0, 0, errNoList
	}
	length, err := binary.ReadUvarint(r)
	return number, length, err
}

// read grows the buffer as the bytes arrive, so a length alone allocates nothing.
func (r *fieldReader) read(length uint64) error {
	if length > maxItem {
		return errLargeItem
	}
	r.offset += length
	r.value.Reset()
	for rest := int(length); rest > 0; {
		chunk, err := r.body.Peek(min(rest, r.body.Size()))
		if err != nil {
			return unexpected(err)
		}
		r.value.Write(chunk)
		_, _ = r.body.Discard(len(chunk)) // The bytes are in the buffer.
		rest -= len(chunk)
	}
	return nil
}

func unexpected(err error) error {
	if err == io.EOF { //nolint:errorlint // A reader returns EOF itself.
		return io.ErrUnexpectedEOF
	}
	return err
}
