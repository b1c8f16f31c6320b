// Package overload hears when a server asks to be left alone. client-go would retry
// ten times by itself, and does not tell its caller of a Retry-After header.
package overload

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farscale/farscale/scaler/backend"
)

const (
	// An API server asks for one second while it fills the cache of a kind that nobody
	// has read yet. That is no trouble, and client-go waits it out within the first read.
	shortWait = time.Second
	// maxErrorBytes bounds the body of an error, which client-go reads whole.
	maxErrorBytes = 64 << 10
)

type busyError struct {
	status int
	wait   time.Duration
}

func (e *busyError) Error() string {
	return fmt.Sprintf("it answers %d %s, and asks to wait %s", e.status, http.StatusText(e.status), e.wait.Round(time.Second))
}

// Wait returns how long the server behind err asked to wait, or zero.
func Wait(err error) time.Duration {
	if busy, ok := errors.AsType[*busyError](err); ok {
		return busy.wait
	}
	return 0
}

// Is reports a server that is up, and to which each try adds work.
func Is(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && isBusy(int(status.ErrStatus.Code)) || Wait(err) > 0
}

func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// Mark gives the fault of a background read the wait that its cause asks for.
func Mark(fault, cause error) error {
	if apierrors.IsTooManyRequests(cause) {
		fault = backend.Costly(fault)
	}
	return backend.RetryAfter(fault, Wait(cause))
}

// Transport turns an answer that asks for a wait into an error for Wait. The
// longest wait keeps a wrong header from stopping a watch for good.
func Transport(next http.RoundTripper, longestWait time.Duration) http.RoundTripper {
	return transport{next, longestWait}
}

type transport struct {
	next        http.RoundTripper
	longestWait time.Duration
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	if wait := backend.ParseRetryAfter(response.Header.Get("Retry-After")); isBusy(response.StatusCode) && wait > shortWait {
		_ = response.Body.Close()
		return nil, &busyError{response.StatusCode, min(wait, t.longestWait)}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.LimitReader(response.Body, maxErrorBytes), response.Body}
	return response, nil
}
