// Package overload hears when a server asks to be left alone. client-go would retry
// ten times by itself, and does not tell its caller of a Retry-After header.
package overload

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

const (
	// An API server asks for one second while it fills the cache of a kind that nobody
	// has read yet. That is no trouble, and client-go waits it out within the first read.
	shortWait = time.Second
	// longestWait keeps a wrong header from stopping a read for good.
	longestWait = 5 * time.Minute
	// maxErrorBytes bounds the body of an error, which client-go reads whole.
	maxErrorBytes = 64 << 10
)

type busyError struct {
	status int
	wait   time.Duration
}

func (e *busyError) Error() string {
	return fmt.Sprintf("it answers %d %s, and asks to wait %s", e.status, http.StatusText(e.status), e.wait)
}

// Wait returns how long the server behind err asked to wait, or zero.
func Wait(err error) time.Duration {
	if busy, ok := errors.AsType[*busyError](err); ok {
		return busy.wait
	}
	return 0
}

// Transport turns an answer that asks for a wait into an error for Wait.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections below.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	if status := response.StatusCode; status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		if wait := retryAfter(response.Header.Get("Retry-After")); wait > shortWait {
			_ = response.Body.Close()
			return nil, &busyError{status, wait}
		}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.LimitReader(response.Body, maxErrorBytes), response.Body}
	return response, nil
}

// retryAfter reads seconds, or a date.
func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return min(time.Until(date).Round(time.Second), longestWait)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32) // Too large a number gives the largest.
	return min(time.Duration(seconds)*time.Second, longestWait)
}
