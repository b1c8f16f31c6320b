package prometheus

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/internal/costtest"
	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/budget"
)

type transport func(*http.Request) *http.Response

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	response := t(r)
	response.Request = r
	return response, nil
}

// inMemory is a server with no socket, so that synctest can run it and its memory is not counted.
func inMemory(t *testing.T, respond transport, adjust ...func(*config.Config)) *Server {
	t.Helper()
	server := open(t, "http://127.0.0.1", "", nil, adjust...)
	server.client.http = &http.Client{Transport: respond}
	return server
}

func ok(body io.Reader) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}
}

func sending(body string) transport {
	return func(*http.Request) *http.Response { return ok(strings.NewReader(body)) }
}

func withLabel(bytes int) string {
	return `{"metric":{"a":"` + strings.Repeat("x", bytes) + `"},"value":[1,"7"]}`
}

func TestASampleWithoutANumberIsAFault(t *testing.T) {
	for _, value := range []string{
		`null`, `[]`, `[1]`, `[1,null]`, `[1,""]`, `[null,"7"]`, `["x","7"]`, `[1e300,"7"]`, `[1,"1e999"]`, `[1,"0x7p0"]`, `[1,["7"]]`, `7`, `{}`,
	} {
		for _, body := range []string{
			vector(`{"metric":{},"value":`+value+`}`, ""),
			`{"status":"success","data":{"resultType":"scalar","result":` + value + `}}`,
		} {
			t.Run(body, func(t *testing.T) { expect(t, inMemory(t, sending(body)), "up", fault.Unavailable, "query API") })
		}
	}
	expect(t, inMemory(t, sending(vector(`{"metric":{}}`, ""))), "up", fault.Unavailable, "query API")
	later := inMemory(t, sending(vector(withLabel(1)+`,{"metric":{"a":"b"}}`, "")))
	if answer, err := later.QueryGrouped(t.Context(), backend.Asker{}, "up"); err == nil {
		t.Errorf("a later series without a value gives %v", answer.Value)
	}
}

func TestTheFormOfAnAnswer(t *testing.T) {
	one := withLabel(1)
	for body, text := range map[string]string{
		vector(one, `,"isPartial": true`):                     "partial",
		vector(one, ",\"isPartial\"\n:\ttrue"):                "partial",
		vector(one, `,"isPartial":true,"isPartial":false`):    "partial",
		vector(one, `,"warnings":[""]`):                       "partial",
		vector(one, `,"isPartial":"true"`):                    "query API",
		vector(one, "") + "x":                                 "query API",
		strings.TrimSuffix(vector(one, ""), "}"):              "query API",
		strings.Replace(seven, "scalar", "string", 1):         "query API",
		`{"status":"success","data":{"resultType":"vector"}}`: "query API",
		`{"status":"error","errorType":"x","error":"gone"}`:   "gone",
	} {
		t.Run(body, func(t *testing.T) { expect(t, inMemory(t, sending(body)), "up", fault.Unavailable, text) })
	}
	for _, body := range []string{
		vector(one, `,"stats":{"isPartial":[1]},"warnings":null`) + "\n",
		`{"data":{"result":[1.5,"7"],"resultType":"scalar"},"status":"success"}`,
	} {
		t.Run(body, func(t *testing.T) { expect(t, inMemory(t, sending(body)), "up", "", "") })
	}
}

func TestAProxyThatAllowsOnlyGET(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.Path != "/prefix/api/v1/query" || r.FormValue("query") != "a & b" {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		answering(http.StatusOK, seven)(w, r)
	}).URL
	expect(t, open(t, url+"/prefix/", "", nil), "a & b", "", "")
}

func TestAHugeLabelIsNotRead(t *testing.T) {
	server := inMemory(t, sending(vector(withLabel(27<<20), "")))
	costtest.Within(t, 20*(2<<20), func() {
		for i := range 20 {
			expect(t, server, fmt.Sprint(i), fault.ResourceExhausted, "limits.queryAnswer")
		}
	})
}

func TestManySeriesAreNotRead(t *testing.T) {
	server := inMemory(t, sending(vector(strings.Repeat(withLabel(100)+",", 100_000)+withLabel(1), "")))
	costtest.Within(t, 1<<20, func() { expect(t, server, "up", fault.FailedPrecondition, "more than one series") })
}

func TestATriggerKeepsLittleOfItsSeries(t *testing.T) {
	server, ledger := inMemory(t, sending(vector(withLabel(200<<10), ""))), budget.New(1<<20)
	kept := costtest.Kept(func() {
		for i := range 20 {
			asker := backend.Asker{Namespace: "shop", Budget: ledger}
			_, err := server.QueryOne(t.Context(), asker, fmt.Sprint(i))
			answer, errOrNone := server.QueryOneOrNone(t.Context(), asker, fmt.Sprint(i), "")
			if err != nil || errOrNone != nil || answer.Value[0].Value != 7 || !strings.HasPrefix(answer.Value[0].Metric.String(), `{a="xxx`) {
				t.Fatalf("got %.100v, %v, %v", answer.Value, err, errOrNone)
			}
		}
	})
	if charged := float64(ledger.Used("shop")); kept > 400<<10 || charged < kept/4 {
		t.Errorf("40 reads keep %.0f bytes, and %.0f are charged", kept, charged)
	}
}

func TestOnlyANamespacesOwnAnswersAreCharged(t *testing.T) {
	body := vector(strings.Repeat(withLabel(1000)+",", 499)+withLabel(1000), "")
	server, ledger := inMemory(t, sending(body), func(c *config.Config) { c.Limits.MemoryPerNamespace = 1 << 20 }), budget.New(1<<20)
	asker := backend.Asker{Namespace: "shop", Budget: ledger}
	if answer, err := server.Query(t.Context(), asker, "first"); err != nil || len(answer.Value[499].Metric["a"]) != 1000 {
		t.Fatalf("got %v, want whole labels", err)
	}
	if _, err := server.Query(t.Context(), asker, "second"); fault.ClassOf(err) != fault.ResourceExhausted {
		t.Errorf("got %v for a second answer, with %d bytes charged", err, ledger.Used("shop"))
	}
	if answer, err := server.QueryGrouped(t.Context(), asker, "shared"); err != nil || len(answer.Value[499].Metric["a"]) != 1000 {
		t.Errorf("got %v, want a shared answer with whole labels", err)
	}

	text := strings.NewReader(body)
	small := inMemory(t, func(*http.Request) *http.Response { return ok(text) }, func(c *config.Config) { c.Limits.MemoryPerNamespace = 10_000 })
	if _, err := small.Query(t.Context(), backend.Asker{}, "up"); fault.ClassOf(err) != fault.ResourceExhausted || text.Len() < len(body)/2 {
		t.Errorf("got %v with %d bytes unread, want an early refusal of what no budget can hold", err, text.Len())
	}
}

// stalled is the end of an answer. It reports that it was reached, and waits.
type stalled struct{ reached, resume chan struct{} }

func (s stalled) Read([]byte) (int, error) {
	s.reached <- struct{}{}
	<-s.resume
	return 0, io.EOF
}

func TestNamespacesLargeAnswersAreReadOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large := vector(strings.Repeat(withLabel(1000)+",", 1000)+withLabel(1), "")
		end := stalled{make(chan struct{}, 10), make(chan struct{})}
		server := inMemory(t, func(r *http.Request) *http.Response {
			switch r.FormValue("query") {
			case "small":
				return ok(strings.NewReader(seven))
			case "shared":
				return ok(strings.NewReader(large))
			}
			return ok(io.MultiReader(strings.NewReader(large), end))
		})
		errs := make(chan error)
		for i := range 5 {
			go func() {
				_, err := server.Query(t.Context(), backend.Asker{Namespace: "flood"}, fmt.Sprint(i))
				errs <- err
			}()
		}
		synctest.Wait()
		if len(end.reached) != 1 {
			t.Errorf("%d large answers are in memory", len(end.reached))
		}
		_, errSmall := server.Query(t.Context(), backend.Asker{Namespace: "shop"}, "small")
		if _, err := server.QueryGrouped(t.Context(), backend.Asker{Namespace: "shop"}, "shared"); err != nil || errSmall != nil {
			t.Errorf("other answers wait too: %v, %v", err, errSmall)
		}
		close(end.resume)
		for range 5 {
			if err := <-errs; err != nil {
				t.Error(err)
			}
		}
	})
}

func TestQueriesToAServerInTrouble(t *testing.T) {
	const failed = `{"status":"error","errorType":"%s","error":"no"}`
	inTwoMinutes := func() string { return time.Now().Add(2 * time.Minute).UTC().Format(http.TimeFormat) }
	for name, c := range map[string]struct {
		status     int
		body       string
		retryAfter func() string
		want       int
	}{
		"healthy":          {200, seven, always(""), 4},
		"429, for seconds": {429, "", always("120"), 1},
		"503, to a date":   {503, "", inTwoMinutes, 1},
		"429":              {429, "", always(""), 3},
		"422":              {422, fmt.Sprintf(failed, "execution"), always(""), 3},
		"timeout":          {503, fmt.Sprintf(failed, "timeout"), always(""), 3},
		"starting":         {503, "", always(""), 5},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				queries := make(chan struct{}, 100)
				server := inMemory(t, func(*http.Request) *http.Response {
					queries <- struct{}{}
					return &http.Response{StatusCode: c.status, Header: http.Header{"Retry-After": {c.retryAfter()}}, Body: io.NopCloser(strings.NewReader(c.body))}
				})
				_, err := server.QueryOne(t.Context(), backend.Asker{Namespace: "shop"}, "up")
				time.Sleep(50 * time.Second)
				if slowed := strings.Contains(fmt.Sprint(err), "the next try is at"); len(queries) != c.want || slowed != (c.want < 4) {
					t.Errorf("%d queries in 50 s, want %d; the error is %v", len(queries), c.want, err)
				}
			})
		})
	}
}

func FuzzDecodeAnswer(f *testing.F) {
	f.Add([]byte(seven))
	f.Add([]byte(vector(withLabel(1)+`,{"value":[1.5,"NaN"]},{"metric":null,"value":[2,"+Inf"]}`, `,"warnings":["x"],"isPartial": true`)))
	f.Add([]byte(vector(`{"histogram":[1,{"count":"1"}]},{"values":[[1,"1"]]}`, "")))
	f.Add([]byte(`{"status":"error","errorType":"bad_data","error":"no","data":` + strings.Repeat("[", 100)))
	f.Fuzz(func(t *testing.T, body []byte) {
		var got model.Vector
		var err error
		costtest.Within(t, 1<<20+200*len(body), func() {
			_, err = decodeAnswer(bytes.NewReader(body), func(s *model.Sample) error { got = append(got, s); return nil })
		})
		if err != nil {
			return
		}
		if !json.Valid(body) {
			t.Fatalf("took %q, which is not JSON", body)
		}
		// Where Prometheus's own types can read the answer, they must agree.
		var theirs struct{ Data struct{ Result model.Vector } }
		lower := strings.ToLower(string(body))
		repeatsKeys := strings.Count(lower, `"result"`) != 1 || strings.Count(lower, `"value"`) != len(got)
		if repeatsKeys || json.Unmarshal(body, &theirs) != nil || len(theirs.Data.Result) != len(got) {
			return
		}
		for i, want := range theirs.Data.Result {
			if value := float64(got[i].Value); want == nil || got[i].Value != want.Value && !math.IsNaN(value) {
				t.Fatalf("read %v from %q, want %v", got[i], body, want)
			}
		}
	})
}
