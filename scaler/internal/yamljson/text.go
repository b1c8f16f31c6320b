package yamljson

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Text returns data as UTF-8 with LF line ends, however an editor or a shell saved it.
// The other functions of this package take its result.
func Text(data []byte) ([]byte, error) {
	var err error
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		data, err = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("not UTF-8 or UTF-16 text: save it as UTF-8")
	}
	// Files joined with cat carry a byte order mark at each joint.
	data = replace(data, "\ufeff", "")
	return replace(replace(data, "\r\n", "\n"), "\r", "\n"), nil
}

// replace copies text only if it changes, because a snapshot can be very large.
func replace(text []byte, from, to string) []byte {
	if !bytes.Contains(text, []byte(from)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(from), []byte(to))
}

func countLineEnds(text []byte) int { return bytes.Count(text, []byte("\n")) }
