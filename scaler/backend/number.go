package backend

import (
	"bytes"
	"errors"
	"strconv"
)

// maxNumberBytes fits any float64 that is written without an exponent.
const maxNumberBytes = 512

var errNotANumber = errors.New("not a number")

// ParseNumber reads a decimal number, NaN or an infinity from a backend's answer.
// Its error does not quote the text, which may be of any length.
func ParseNumber(text []byte) (float64, error) {
	if len(text) > maxNumberBytes || bytes.ContainsAny(text, "xX_") {
		return 0, errNotANumber
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return 0, errNotANumber
	}
	return value, nil
}
