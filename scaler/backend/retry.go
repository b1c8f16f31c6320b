package backend

import "time"

// RetryAfter marks a fetch's error with the wait that the server asked for. The error
// keeps its text and its class. A nil error, or a wait that is not positive, marks nothing.
func RetryAfter(err error, wait time.Duration) error {
	if err == nil || wait <= 0 {
		return err
	}
	return &retryAfterError{err, wait}
}

type retryAfterError struct {
	error
	wait time.Duration
}

func (e *retryAfterError) Unwrap() error { return e.error }
