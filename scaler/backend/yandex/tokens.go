package yandex

import (
	"context"
	"time"

	"github.com/farscale/farscale/scaler/fault"
)

// Tokens last up to 12 hours, and Yandex advises asking for one every hour.
const renewAfter = time.Hour

type token struct {
	text    string
	expires time.Time
}

type loginFunc func(context.Context) (token, error)

// tokenCache keeps one IAM token fresh for all calls.
type tokenCache struct {
	login loginFunc
	// retry is how long to wait after a failed login.
	retry time.Duration

	lock      chan struct{} // Guards the fields below. It is a channel so that a caller can stop waiting.
	current   token
	nextLogin time.Time
	failure   error
}

func newTokenCache(login loginFunc, retry time.Duration) *tokenCache {
	return &tokenCache{login: login, retry: retry, lock: make(chan struct{}, 1)}
}

// get returns a token, renewing it if it is due or is the one that was rejected.
func (t *tokenCache) get(ctx context.Context, rejected string) (string, error) {
	select {
	case t.lock <- struct{}{}:
		defer func() { <-t.lock }()
	case <-ctx.Done():
		return "", fault.Down("logging in to Yandex Cloud takes too long: check farscale's network")
	}
	if rejected != "" && rejected == t.current.text {
		t.current = token{}
	}
	if !time.Now().Before(t.nextLogin) || (t.failure == nil && !t.usable()) {
		t.renew(ctx)
	}
	// If renewal failed, keep using the old token until it expires.
	if t.failure != nil && !t.usable() {
		return "", t.failure
	}
	return t.current.text, nil
}

func (t *tokenCache) usable() bool { return time.Now().Before(t.current.expires) }

func (t *tokenCache) renew(ctx context.Context) {
	var fresh token
	if fresh, t.failure = t.login(ctx); t.failure != nil {
		t.nextLogin = time.Now().Add(t.retry)
		return
	}
	t.current = fresh
	t.nextLogin = time.Now().Add(min(renewAfter, time.Until(fresh.expires)/2))
}
