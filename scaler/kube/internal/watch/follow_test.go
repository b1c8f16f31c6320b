package watch

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/overload"
	"github.com/farscale/farscale/scaler/kube/internal/store"
	"github.com/farscale/farscale/scaler/kube/internal/wire"
)

const editInterval = 100 * time.Millisecond

// busyServer has one pod, whose version goes up with every editInterval.
type busyServer struct {
	started time.Time
	// delivery is the time that each event takes on its way.
	delivery time.Duration
	// listing is the time that a list takes.
	listing            time.Duration
	lists, checkpoints atomic.Int32
}

func (s *busyServer) editedAt(version int) time.Time {
	return s.started.Add(time.Duration(version-1) * editInterval)
}

func (s *busyServer) latest() string {
	return strconv.Itoa(1 + int(time.Since(s.started)/editInterval))
}

func podAt(version string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: version}}
}

func (s *busyServer) list(_ context.Context, _ metav1.ListOptions, add func(metav1.Object, int)) (wire.Head, error) {
	s.lists.Add(1)
	version := s.latest()
	add(podAt(version), 100)
	time.Sleep(s.listing)
	return wire.Head{Version: version}, nil
}

func (s *busyServer) version(context.Context) (string, error) {
	s.checkpoints.Add(1)
	return s.latest(), nil
}

func (s *busyServer) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	version, err := strconv.Atoi(options.ResourceVersion)
	events := make(chan apiwatch.Event)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second)
		defer cancel()
		defer close(events)
		for version++; ; version++ {
			select {
			case <-ctx.Done():
				return
			case <-time.After(max(s.delivery, time.Until(s.editedAt(version)))):
			}
			select {
			case <-ctx.Done():
				return
			case events <- apiwatch.Event{Type: apiwatch.Modified, Object: podAt(strconv.Itoa(version))}:
			}
		}
	}()
	return apiwatch.NewProxyWatcher(events), err
}

func TestABusyWatchIsFreshOnlyWhileItKeepsUp(t *testing.T) {
	for name, c := range map[string]struct {
		delivery, decoding time.Duration
		fallsBehind        bool
	}{
		"keeping up":     {},
		"a slow network": {delivery: 10 * editInterval, fallsBehind: true},
		"a slow decoder": {decoding: 50 * editInterval, fallsBehind: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := context.WithCancel(t.Context())
				server := &busyServer{started: time.Now(), delivery: c.delivery}
				pods := store.New(kinds.Pods, &store.Shape[metav1.Object]{KeysOf: podShape.KeysOf, Trim: func(pod metav1.Object) (metav1.Object, error) {
					time.Sleep(c.decoding)
					return pod, nil
				}})
				w := newWatcher(kinds.Pods, server, pods, testOptions())
				go w.run(ctx)

				stale := 0
				for time.Sleep(c.decoding); time.Since(server.started) < 10*time.Minute; {
					time.Sleep(time.Second)
					if err := w.usable(ctx); err != nil {
						if stale++; !strings.Contains(err.Error(), "behind") {
							t.Fatal(err)
						}
						continue
					}
					pod, _ := pods.Get(nil, "", "a")
					version, _ := strconv.Atoi(pod.GetResourceVersion())
					if age := time.Since(server.editedAt(version + 1)); age > w.Freshness.Watch {
						t.Fatalf("a pod that changed %v ago is served", age)
					}
				}
				if lists := server.lists.Load(); c.fallsBehind != (lists > 1) || !c.fallsBehind && stale > 0 || server.checkpoints.Load() > 20 {
					t.Errorf("%d stale readings, %d lists and %d checkpoints", stale, lists, server.checkpoints.Load())
				}
				stop()
				time.Sleep(c.decoding)
			})
		})
	}
}

// largeEdits has one object, which is edited once in each watch.
type largeEdits struct {
	busyServer
	size int
	open atomic.Int32
}

func (s *largeEdits) watch(ctx context.Context, _ metav1.ListOptions) (apiwatch.Interface, error) {
	edited, events := podAt(s.latest()), make(chan apiwatch.Event, 1)
	edited.Annotations = map[string]string{"a": string(make([]byte, s.size))}
	events <- apiwatch.Event{Type: apiwatch.Modified, Object: edited}
	s.open.Add(1)
	context.AfterFunc(ctx, func() { s.open.Add(-1); close(events) })
	return apiwatch.NewProxyWatcher(events), nil
}

func TestAWatchByNameDoesNotKeepTheBufferOfALargeEvent(t *testing.T) {
	for size, want := range map[int]int32{1 << 10: 1, 1 << 20: 0} {
		synctest.Test(t, func(t *testing.T) {
			server := &largeEdits{size: size}
			server.started = time.Now()
			w := newWatcher(kinds.Pods, server, podShape.NewStore(kinds.Pods), testOptions())
			w.named = true
			go w.run(t.Context())
			if synctest.Wait(); server.open.Load() != want {
				t.Errorf("after an event of %d bytes, %d watches are open, want %d", size, server.open.Load(), want)
			}
			if want == 0 {
				time.Sleep(10 * time.Minute)
				wantClass(t, "after many edits", w.usable(t.Context()), "")
			}
		})
	}
}

func TestASlowListOfABusyKindIsNotRepeated(t *testing.T) {
	for _, listing := range []time.Duration{50 * time.Second, 100 * time.Second, 200 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			server := &busyServer{started: time.Now(), listing: listing}
			w := newWatcher(kinds.Pods, server, podShape.NewStore(kinds.Pods), testOptions())
			ctx, stop := context.WithCancel(t.Context())
			go w.run(ctx)
			stale := 0
			for time.Sleep(listing); time.Since(server.started) < listing+3*time.Minute; {
				if time.Sleep(time.Second); w.usable(ctx) != nil {
					stale++
				}
			}
			if lists := server.lists.Load(); lists != 1 || stale > 0 {
				t.Errorf("a list of %v gives %d lists and %d stale readings", listing, lists, stale)
			}
			stop()
			time.Sleep(listing)
		})
	}
}

// pagedServer has objects of one size.
type pagedServer struct {
	client
	objects, size int
	// each is the time that an object takes to arrive.
	each           time.Duration
	pages, largest int
}

func (s *pagedServer) list(ctx context.Context, options metav1.ListOptions, add func(metav1.Object, int)) (head wire.Head, err error) {
	from, _ := strconv.Atoi(options.Continue)
	to := min(from+int(options.Limit), s.objects)
	for i := from; i < to; i++ {
		time.Sleep(s.each)
		add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}}, s.size)
	}
	if s.pages, s.largest = s.pages+1, max(s.largest, (to-from)*s.size); to < s.objects {
		head.Continue = strconv.Itoa(to)
	}
	return head, ctx.Err()
}

func TestPagesAreSizedByBytes(t *testing.T) {
	for server, pages := range map[*pagedServer]int{
		{objects: 200, size: 1e6}:                   24,
		{objects: 10_000, size: 2000}:               7,
		{objects: 50, size: 1e6, each: time.Second}: 6, // The first page takes longer than a call may.
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWatcher(kinds.Pods, server, podShape.NewStore(kinds.Pods), testOptions())
			if _, err := w.list(t.Context()); err != nil || w.store.Size() != server.objects || server.pages != pages || server.largest > 2*pageBytes {
				t.Errorf("%d objects and %v from %+v, want %d pages", w.store.Size(), err, server, pages)
			}
		})
	}
}

// troubledServer gives every request one error.
type troubledServer struct {
	status     int
	retryAfter string
	requests   atomic.Int32
}

func (s *troubledServer) RoundTrip(*http.Request) (*http.Response, error) {
	s.requests.Add(1)
	return &http.Response{StatusCode: s.status, Header: http.Header{"Retry-After": {s.retryAfter}}, Body: http.NoBody}, nil
}

func TestAWatchIsKindToAServerInTrouble(t *testing.T) {
	for server, within := range map[*troubledServer][2]int32{
		{status: 429, retryAfter: "120"}:      {5, 5},
		{status: 503, retryAfter: "99999999"}: {2, 2}, // The wait is cut to five minutes.
		{status: 429}:                         {25, 50},
		{status: 500}:                         {25, 50},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, err := newClient(&rest.Config{Host: "http://127.0.0.1", QPS: -1}, &http.Client{Transport: overload.Transport(server, 5*time.Minute)},
				kinds.Pods, types.NamespacedName{}, podShape)
			if err != nil {
				t.Fatal(err)
			}
			w := newWatcher(kinds.Pods, client, podShape.NewStore(kinds.Pods), testOptions())
			go w.run(t.Context())
			time.Sleep(10 * time.Minute)
			wantClass(t, "meanwhile", w.usable(t.Context()), fault.Unavailable)
			if got := server.requests.Load(); got < within[0] || got > within[1] {
				t.Errorf("%d with Retry-After %q gives %d requests in ten minutes, want %v", server.status, server.retryAfter, got, within)
			}
		})
	}
}

// versionServer is at version 42, and notes what it is asked.
type versionServer struct{ asked string }

func (s *versionServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.asked = request.URL.RequestURI()
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"metadata":{"resourceVersion":"42"}}`))}, nil
}

func TestACheckpointListsOneName(t *testing.T) {
	for want, kind := range map[string]kinds.Kind{
		"/apis/apps/v1/namespaces/default/deployments?fieldSelector=metadata.name%3Dfarscale": kinds.Deployments,
		"/api/v1/nodes?fieldSelector=metadata.name%3Dfarscale":                                kinds.Nodes,
	} {
		server := &versionServer{}
		client, err := newClient(&rest.Config{Host: "http://127.0.0.1"}, &http.Client{Transport: server}, kind, types.NamespacedName{}, podShape)
		if err != nil {
			t.Fatal(err)
		}
		if version, err := client.version(t.Context()); version != "42" || err != nil || server.asked != want {
			t.Errorf("got %q and %v from %s", version, err, server.asked)
		}
	}
}
