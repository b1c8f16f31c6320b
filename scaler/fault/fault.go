// Package fault holds the six classes of error that every layer returns.
//
// A fault is never turned into a value. On any fault, the HPA keeps the replica count and
// KEDA's fallback starts. The class tells the user who has to act.
package fault

import (
	"errors"
	"fmt"
)

// Class is a kind of fault, named after the gRPC code that carries it.
type Class string

// The classes.
const (
	InvalidArgument    Class = "InvalidArgument"
	PermissionDenied   Class = "PermissionDenied"
	NotFound           Class = "NotFound"
	FailedPrecondition Class = "FailedPrecondition"
	Unavailable        Class = "Unavailable"
	ResourceExhausted  Class = "ResourceExhausted"
)

type classified struct {
	class Class
	error
}

func (c classified) Unwrap() error { return c.error }

// Invalid means that the trigger, or the rule it names, is wrong.
func Invalid(format string, args ...any) error {
	return classified{InvalidArgument, fmt.Errorf(format, args...)}
}

// Denied means that a grant, or one of farscale's own rights, is missing.
func Denied(format string, args ...any) error {
	return classified{PermissionDenied, fmt.Errorf(format, args...)}
}

// Missing means that the object does not exist.
func Missing(format string, args ...any) error {
	return classified{NotFound, fmt.Errorf(format, args...)}
}

// NoData means that the data is absent, stale, or not a usable number.
func NoData(format string, args ...any) error {
	return classified{FailedPrecondition, fmt.Errorf(format, args...)}
}

// Down means that a backend is unreachable, slow, partial or not yet synced.
func Down(format string, args ...any) error {
	return classified{Unavailable, fmt.Errorf(format, args...)}
}

// OverLimit means that the request is past a documented limit.
func OverLimit(format string, args ...any) error {
	return classified{ResourceExhausted, fmt.Errorf(format, args...)}
}

// ClassOf returns the outermost class in err's chain, or "" for nil.
// An error that nobody classified is Unavailable.
func ClassOf(err error) Class {
	if err == nil {
		return ""
	}
	if c, ok := errors.AsType[classified](err); ok {
		return c.class
	}
	return Unavailable
}
