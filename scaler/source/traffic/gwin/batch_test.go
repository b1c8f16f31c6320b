package gwin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/budget"
	fake "github.com/farscale/farscale/test/yandex"
)

// manyGroups returns a cloud in which group i gets i requests a second, and an object for each.
func manyGroups(t *testing.T, count int) (cloud *fake.Cloud, rows []fake.Row, manifests string) {
	t.Helper()
	cloud = fake.New(t)
	var documents []string
	for i := range count {
		id := fmt.Sprint("bg", i)
		cloud.AddBackendGroups(fake.BackendGroup{ID: id, Name: fmt.Sprint("group-", i), Backends: []fake.Backend{{Name: "main"}}})
		rows = append(rows, fake.Row{Group: id, Backend: "main", Code: "total", Value: fake.Steady(float64(i))})
		documents = append(documents, groupYAML(id, id, ""))
	}
	cloud.SetRows(rows...)
	return cloud, rows, strings.Join(documents, "")
}

func neverRefresh(cfg *config.Config) { cfg.Freshness.Yandex.Refresh = time.Hour }

func TestAThousandTriggersCostTwentyReads(t *testing.T) {
	const count = 1000
	cloud, _, manifests := manyGroups(t, count)
	f := newFixture(t, cloud, manifests, neverRefresh)
	for i := range count {
		is(float64(i)).check(t, f.read(fmt.Sprint("IngressBackendGroup/bg", i), Query{}))
	}
	for api, want := range map[fake.API]int{fake.Monitoring: 20, fake.ALB: count/fake.PageSize + 1, fake.IAM: 1} {
		if got := len(cloud.Calls(api)); got != want {
			t.Errorf("%d calls to %s, want %d", got, api, want)
		}
	}
}

func TestOneGroupsTroubleStaysItsOwn(t *testing.T) {
	cloud, rows, manifests := manyGroups(t, 8)
	// Two groups fill an answer together, and a third overflows one alone.
	for id, zones := range map[string]int{"bg0": 300, "bg1": 300, "bg2": 600} {
		for zone := range zones {
			rows = append(rows, fake.Row{Group: id, Backend: "main", Zone: fmt.Sprint(zone), Code: "total", Value: fake.Steady(1)})
		}
	}
	cloud.SetRows(rows...)
	f := newFixture(t, cloud, manifests+groupYAML("unknown", "bgnone", "")+groupYAML("broken", `bg7"}`, ""))
	for name, want := range map[string]outcome{
		"unknown": {class: fault.NotFound}, "broken": invalid("not a Yandex Cloud id"),
		"bg0": is(300), "bg1": is(301), "bg2": {class: fault.ResourceExhausted, phrase: "500 series"}, "bg3": is(3), "bg7": is(7),
	} {
		want.check(t, f.read("IngressBackendGroup/"+name, Query{}))
	}
}

func TestGroupsThatNobodyMayReadAreNotBilled(t *testing.T) {
	cloud, _, manifests := manyGroups(t, 3)
	f := newFixture(t, cloud, manifests, func(cfg *config.Config) { cfg.Yandex.Allow = map[string][]string{"default": {"bg1"}} })
	listed, err := reading{Balancer: f.balancer}.listFolder(t.Context(), fake.Folder)
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(listed.byID["bg1"].batches[requestsMetric].labels, " "); got != "bg1 group-1" {
		t.Errorf("the query asks for %s", got)
	}
}

func TestTheLastAnswerBridgesA429UntilItIsTooOld(t *testing.T) {
	for name, maxAge := range map[string]time.Duration{"bridged": time.Hour, "too old": 100 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			cloud, _, manifests := manyGroups(t, 2)
			f := newFixture(t, cloud, manifests, func(cfg *config.Config) {
				cfg.Freshness.Yandex = config.Cadence{Refresh: 10 * time.Millisecond, MaxAge: maxAge}
			})
			eventually := func(done func() bool) {
				t.Helper()
				for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
					if time.Now().After(deadline) {
						t.Fatal("gave up waiting")
					}
				}
			}
			read := func() error { return f.read("IngressBackendGroup/bg1", Query{}).Err }
			eventually(func() bool { return read() == nil })

			before := len(cloud.Calls(fake.Monitoring))
			cloud.Throttle(fake.Monitoring, "600")
			if name == "too old" {
				eventually(func() bool { err := read(); return err != nil && strings.Contains(err.Error(), "429") })
				return
			}
			// Listings go on at the same pace, and so measure the refreshes that Monitoring was spared.
			eventually(func() bool { return len(cloud.Calls(fake.Monitoring)) > before })
			listings := len(cloud.Calls(fake.ALB))
			eventually(func() bool { return len(cloud.Calls(fake.ALB)) > listings+10 })
			is(1).check(t, f.read("IngressBackendGroup/bg1", Query{}))
		})
	}
}

func TestANamespacePaysForTheAnswersOfItsOwnWindows(t *testing.T) {
	cloud, _, manifests := manyGroups(t, 50)
	f := newFixture(t, cloud, manifests, neverRefresh)
	for window, want := range map[time.Duration]fault.Class{2 * time.Minute: "", 5 * time.Minute: "", 59 * time.Minute: fault.ResourceExhausted} {
		request, q := f.ask("IngressBackendGroup/bg1", Query{Window: window})
		namespace := window.String()
		request.Cluster.Asker.Namespace, request.Cluster.Asker.Budget = namespace, budget.New(16<<10)
		if _, err := f.balancer.Read(t.Context(), request, q); fault.ClassOf(err) != want {
			t.Errorf("a window of %v gives %v, want %q", window, err, want)
		}
	}
}
