package scaleproxy

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

func TestDecide(t *testing.T) {
	agreedOn := func(replicas int32) syncRecord { return syncRecord{ProxyUID: "p", TargetUID: "t", Replicas: replicas} }
	writing := func(from, to int32, generation int64) syncRecord {
		record := agreedOn(from)
		record.Intent = intent{to, generation}
		return record
	}
	asks := func(replicas int32, record syncRecord) proxyState {
		return proxyState{uid: "p", replicas: &replicas, record: record}
	}
	declares := func(replicas int32, record syncRecord) proxyState {
		return proxyState{uid: "p", replicas: &replicas, declared: true, record: record}
	}
	has := func(replicas int32, generation int64) targetState { return targetState{"t", generation, replicas} }
	adopts := func(replicas int32, cause string) step { return step{adopt, replicas, agreedOn(replicas), cause} }
	scales := func(from, to int32, generation int64) step { return step{scale, to, writing(from, to, generation), ""} }

	for name, test := range map[string]struct {
		proxy  proxyState
		target targetState
		want   step
	}{
		"new":                        {proxyState{uid: "p"}, has(3, 1), adopts(3, causeNew)},
		"new, of a target at 0":      {proxyState{uid: "p"}, has(0, 1), adopts(0, causeNew)},
		"new, with a count":          {asks(0, syncRecord{}), has(3, 1), adopts(3, causeNew)},
		"restored from a backup":     {asks(9, syncRecord{ProxyUID: "old", TargetUID: "t", Replicas: 3}), has(3, 1), adopts(3, causeNew)},
		"in agreement":               {asks(3, agreedOn(3)), has(3, 7), step{idle, 3, agreedOn(3), ""}},
		"asked for more":             {asks(5, agreedOn(3)), has(3, 7), scales(3, 5, 7)},
		"asked for 0":                {asks(0, agreedOn(3)), has(3, 7), scales(3, 0, 7)},
		"asked to wake":              {asks(1, agreedOn(0)), has(0, 7), scales(0, 1, 7)},
		"count removed":              {proxyState{uid: "p", record: agreedOn(3)}, has(3, 1), adopts(3, causeUnset)},
		"manifest applied again":     {declares(1, agreedOn(3)), has(3, 1), adopts(3, causeDeclared)},
		"manifest that agrees":       {declares(3, agreedOn(3)), has(3, 1), step{idle, 3, agreedOn(3), ""}},
		"target edited":              {asks(3, agreedOn(3)), has(8, 2), adopts(8, causeEdited)},
		"both changed":               {asks(5, agreedOn(3)), has(8, 2), adopts(8, causeEdited)},
		"recreated with that count":  {asks(5, syncRecord{ProxyUID: "p", TargetUID: "old", Replicas: 3}), has(3, 1), adopts(3, causeRecreated)},
		"killed before the write":    {asks(5, writing(3, 5, 7)), has(3, 7), scales(3, 5, 7)},
		"then another field changed": {asks(5, writing(3, 5, 7)), has(3, 8), scales(3, 5, 8)},
		"then the request withdrawn": {asks(3, writing(3, 5, 7)), has(3, 7), step{note, 3, agreedOn(3), ""}},
		"killed after the write":     {asks(5, writing(3, 5, 7)), has(5, 8), step{note, 5, agreedOn(5), ""}},
		"killed after writing 0":     {asks(0, writing(3, 0, 7)), has(0, 8), step{note, 0, agreedOn(0), ""}},
		"then a newer request":       {asks(6, writing(3, 5, 7)), has(5, 8), scales(5, 6, 8)},
		"then the old count asked":   {asks(3, writing(3, 5, 7)), has(5, 8), scales(5, 3, 8)},
		"then an edit":               {asks(5, writing(3, 5, 7)), has(9, 9), adopts(9, causeEdited)},
		"then an edit that undid it": {asks(5, writing(3, 5, 7)), has(3, 9), adopts(3, causeEdited)},
	} {
		t.Run(name, func(t *testing.T) {
			if got := decide(test.proxy, test.target); got != test.want {
				t.Errorf("got %+v\nwant %+v", got, test.want)
			}
		})
	}
}

func TestADamagedRecordIsNone(t *testing.T) {
	for _, text := range []string{"", "{", "[]", `{"proxyUID": "p", "targetUID": "t", "replicas": "3"}`} {
		proxy := &v1alpha1.ScaleProxy{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{recordAnnotation: text}}}
		if got := recordOf(proxy); got != (syncRecord{}) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestSeniority(t *testing.T) {
	proxy := func(name string, second int64, record string) v1alpha1.ScaleProxy {
		return v1alpha1.ScaleProxy{ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: "p", CreationTimestamp: metav1.Unix(second, 0), Annotations: map[string]string{recordAnnotation: record},
		}}
	}
	const attached = `{"proxyUID": "p"}`
	for name, pair := range map[string][2]v1alpha1.ScaleProxy{
		"the older":                    {proxy("z", 1, ""), proxy("a", 2, attached)},
		"in one second, the incumbent": {proxy("z", 1, attached), proxy("a", 1, `{"proxyUID": "copied"}`)},
		"and then the first by name":   {proxy("a", 1, ""), proxy("z", 1, "")},
	} {
		if oldestFirst(pair[0], pair[1]) >= 0 || oldestFirst(pair[1], pair[0]) <= 0 {
			t.Errorf("%s does not win", name)
		}
	}
}

func TestRequeueAfterBacksOff(t *testing.T) {
	now := time.Now()
	for age, want := range map[time.Duration]time.Duration{-time.Hour: time.Second, 0: time.Second, 10 * time.Second: 5 * time.Second, time.Hour: longestRetry} {
		broken := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(now.Add(-age))}
		if got := requeueAfter(v1alpha1.ScaleProxyStatus{Conditions: []metav1.Condition{broken}}, now); got != want {
			t.Errorf("after %s: %s, want %s", age, got, want)
		}
	}
}
