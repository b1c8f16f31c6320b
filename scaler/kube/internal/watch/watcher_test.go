package watch

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/store"
	"github.com/farscale/farscale/scaler/kube/internal/wire"
	"github.com/farscale/farscale/scaler/wake"
)

type behaviour int

const (
	healthy behaviour = iota
	refusing
	silent
	hangingUp
	unreachable // Takes a watch's whole time to fail to connect, which client-go reports as an empty watch.
	expiring    // Accepts a watch, calls it too old, and fails the list that follows.
	forbidding
	unserved
	failingSecondPage
	panicking
)

// faultyServer is an API server of pods, two pages of them, that misbehaves on request.
type faultyServer struct {
	mu        sync.Mutex
	behaviour behaviour
	requests  int
}

func (s *faultyServer) set(b behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviour = b
}

func (s *faultyServer) answer(ctx context.Context) (behaviour, error) {
	s.mu.Lock()
	b := s.behaviour
	s.requests++
	s.mu.Unlock()
	switch b { //nolint:exhaustive // The others answer.
	case refusing:
		return b, errors.New("connection refused")
	case silent:
		<-ctx.Done()
		return b, ctx.Err()
	case panicking:
		panic("a bug in a decoder")
	case forbidding:
		return b, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	case unserved:
		return b, apierrors.NewNotFound(schema.GroupResource{}, "")
	}
	return b, nil
}

func (s *faultyServer) list(ctx context.Context, options metav1.ListOptions, add func(metav1.Object, int)) (wire.Head, error) {
	b, err := s.answer(ctx)
	switch {
	case err != nil:
		return wire.Head{}, err
	case b == expiring || b == hangingUp || b == unreachable || (b == failingSecondPage && options.Continue != ""):
		return wire.Head{}, apierrors.NewServiceUnavailable("busy")
	case options.Continue == "":
		add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, 100)
		return wire.Head{Continue: "more"}, nil
	}
	add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "b"}}, 100)
	return wire.Head{Version: "1"}, nil
}

func (s *faultyServer) version(ctx context.Context) (string, error) {
	_, err := s.answer(ctx)
	return "1", err
}

func (s *faultyServer) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	b, err := s.answer(ctx)
	if err != nil {
		return nil, err
	}
	events := apiwatch.NewRaceFreeFake()
	switch b { //nolint:exhaustive // The others run their time.
	case hangingUp:
		events.Stop()
	case unreachable:
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(*options.TimeoutSeconds) * time.Second):
		}
		return apiwatch.NewEmptyWatch(), nil
	case expiring:
		events.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second)
	context.AfterFunc(ctx, func() { events.Stop(); cancel() })
	return events, nil
}

var podShape = &store.Shape[metav1.Object]{
	Protobuf: true,
	Trim:     func(pod metav1.Object) (metav1.Object, error) { return pod, nil },
	KeysOf: func(pod metav1.Object) store.Keys {
		return store.Keys{Namespace: pod.GetNamespace(), Name: pod.GetName()}
	},
}

func testOptions() Options {
	return Options{Freshness: config.Default().Freshness, Log: slog.New(slog.DiscardHandler)}
}

func idleWatcher(b behaviour) (*watcher, *faultyServer) {
	server := &faultyServer{behaviour: b}
	return newWatcher(kinds.Pods, server, podShape.NewStore(kinds.Pods), testOptions()), server
}

func startWatcher(t *testing.T, b behaviour) (*watcher, *faultyServer) {
	t.Helper()
	w, server := idleWatcher(b)
	go w.run(t.Context())
	return w, server
}

func wantClass(t *testing.T, when string, err error, want fault.Class) {
	t.Helper()
	if fault.ClassOf(err) != want {
		t.Fatalf("%s: got %v, want %q", when, err, want)
	}
}

func TestQuietWatchStaysFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, server := startWatcher(t, healthy)
		time.Sleep(time.Hour - time.Second)
		wantClass(t, "after an hour", w.usable(t.Context()), "")
		if synctest.Wait(); w.store.Size() != 2 || server.requests != 2+120 {
			t.Errorf("%d pods from %d requests, want 2 from two pages and a watch every 30 s", w.store.Size(), server.requests)
		}
	})
}

func TestWatchIsAnErrorAfterTwoMinutesWithoutContact(t *testing.T) {
	for name, b := range map[string]behaviour{"refusing": refusing, "silent": silent, "hanging up": hangingUp, "unreachable": unreachable, "expiring": expiring, "panicking": panicking} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, server := startWatcher(t, healthy)
				synctest.Wait()
				server.set(b) // The running watch ends in 30 s, which is the last contact.
				time.Sleep(30*time.Second + 2*time.Minute)
				wantClass(t, "at the bound", w.usable(t.Context()), "")
				time.Sleep(time.Millisecond)
				wantClass(t, "past the bound", w.usable(t.Context()), fault.Unavailable)

				stream := wake.NewWaiter()
				w.asked(stream)
				server.set(healthy)
				<-stream.Woken()
				wantClass(t, "on recovery", w.usable(t.Context()), "")
			})
		})
	}
}

func TestRefusalVoidsTheStoreAtOnce(t *testing.T) {
	for b, class := range map[behaviour]fault.Class{forbidding: fault.PermissionDenied, unserved: fault.NotFound} {
		synctest.Test(t, func(t *testing.T) {
			w, server := startWatcher(t, healthy)
			synctest.Wait()
			server.set(b)
			time.Sleep(31 * time.Second)
			wantClass(t, "at the next renewal", w.usable(t.Context()), class)
			server.set(healthy)
			time.Sleep(5 * time.Second)
			wantClass(t, "once put right", w.usable(t.Context()), "")
		})
	}
}

func TestARefusalOutlastsALostConnectionAsDataDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, server := startWatcher(t, forbidding)
		synctest.Wait()
		server.set(refusing)
		time.Sleep(119 * time.Second)
		wantClass(t, "within the bound", w.usable(t.Context()), fault.PermissionDenied)
		time.Sleep(10 * time.Second)
		wantClass(t, "past it", w.usable(t.Context()), fault.Unavailable)
	})
}

func TestPartOfAListIsNeverServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := startWatcher(t, failingSecondPage)
		wantClass(t, "after one page", w.usable(t.Context()), fault.Unavailable)
		if w.store.Size() != 0 {
			t.Errorf("the store has %d pods", w.store.Size())
		}
	})
}

func TestOnlyTheFirstReadWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := startWatcher(t, silent)
		started := time.Now()
		for range 3 {
			if err := w.usable(t.Context()); !errors.Is(err, ErrLoading) {
				t.Fatalf("got %v", err)
			}
		}
		if waited := time.Since(started); waited != 2*time.Second {
			t.Errorf("three reads waited %v", waited)
		}
	})
}
