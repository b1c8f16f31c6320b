package yandex

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farscale/farscale/internal/costtest"
	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
)

func TestTheAnswerLimitAtItsEdge(t *testing.T) {
	const answer = `{"backendGroups": []}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }))
	defer server.Close()
	for limit, want := range map[int]fault.Class{len(answer): "", len(answer) - 1: fault.ResourceExhausted} {
		s := &service{base: server.URL, http: server.Client(), limit: int64(limit)}
		if _, err := s.send(t.Context(), request{method: http.MethodGet}); fault.ClassOf(err) != want {
			t.Errorf("with a limit of %d: got %v, want %q", limit, err, want)
		}
	}
}

func clientOf(t *testing.T, limit int64, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	login := func(context.Context) (token, error) { return token{"t", time.Now().Add(time.Hour)}, nil }
	return &Client{alb: &service{base: server.URL, http: server.Client(), limit: limit}, tokens: newTokenCache(login, time.Second)}
}

func TestTheAnswerLimitCoversAllPages(t *testing.T) {
	var pages atomic.Int32
	client := clientOf(t, 1000, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `%-100s`, fmt.Sprintf(`{"nextPageToken": "%d"}`, pages.Add(1)))
	})
	if _, err := client.BackendGroups(t.Context(), "folder"); fault.ClassOf(err) != fault.ResourceExhausted || pages.Load() != 11 {
		t.Errorf("got %v after %d pages, want a refusal after 11", err, pages.Load())
	}
}

func TestA503CanAskForAWait(t *testing.T) {
	client := clientOf(t, 1000, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	cfg := config.Default()
	cfg.Freshness.FirstRead = time.Minute
	earliest := time.Now().Add(119 * time.Second)
	_, err := backend.Get(t.Context(), backend.NewReader(t.Context(), cfg.Freshness, cfg.Limits), backend.Asker{}, backend.Read[Group]{
		Refresh: time.Second, Fetch: func(ctx context.Context) (Group, error) { return client.TargetGroup(ctx, "id") },
	})
	_, at, _ := strings.Cut(fmt.Sprint(err), "the next try is at ")
	if next, _ := time.Parse(time.RFC3339, at); next.Before(earliest) {
		t.Errorf("got %v, want a wait of two minutes", err)
	}
}

// maxDecodeBytes allows for a list of empty objects, each of which becomes a struct.
func maxDecodeBytes(body []byte) int { return 1<<20 + 500*len(body) }

func FuzzDecodeBackendGroups(f *testing.F) {
	f.Add([]byte(`{"backendGroups": [{"id": "a", "http": {"backends": [{"backendWeight": "0", "targetGroups": {"targetGroupIds": ["b"]}}]}}], "nextPageToken": "x"}`))
	f.Add([]byte(`{"backendGroups": [null, {"id": "A ", "labels": {"a": "b"}, "stream": {"backends": [{"backendWeight": null}]}}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		costtest.Within(t, maxDecodeBytes(body), func() {
			page, err := decode[backendGroupPage](&service{}, body)
			if err != nil {
				return
			}
			for _, listed := range page.Groups {
				if id := listed.trim().ID; id != "" && !idPattern.MatchString(string(id)) {
					t.Errorf("took the id %q", id)
				}
			}
		})
	})
}
