package fault

import "errors"

// Reason refines a class, so that no caller has to match an error's text.
type Reason string

// The reasons. Most faults have none.
const (
	// NotConfigured means that the configuration lacks the backend that a trigger needs.
	NotConfigured Reason = "NotConfigured"
	// Forbidden means that the API server refused the account that reads it.
	Forbidden Reason = "Forbidden"
	// Panic means that farscale has a bug.
	Panic Reason = "Panic"
)

type reasoned struct {
	reason Reason
	error
}

func (r reasoned) Unwrap() error { return r.error }

// Wrap gives err the reason, and keeps its class and its text.
func (r Reason) Wrap(err error) error { return reasoned{r, err} }

// ReasonOf returns the outermost reason in err's chain, or "".
func ReasonOf(err error) Reason {
	found, _ := errors.AsType[reasoned](err)
	return found.reason
}
