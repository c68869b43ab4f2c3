package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"evalboard/app/eval"
	"evalboard/app/stats"
	"evalboard/db"
)

const orgCount, agentCount = 20, 500

// history is a server that holds a year of runs.
type history struct {
	*server
	runs int
	orgs []string
}

// agentOf draws an agent. Sizes fall off as 1/rank: the largest has a ninth of all runs.
func agentOf(r *rand.Rand) int { return int(math.Pow(agentCount+1, r.Float64())) - 1 }

func (h *history) run(r *rand.Rand, i, agent int, now time.Time) string {
	age := float64(h.runs-i) / float64(h.runs)
	level, model := 0.9, "model-a"
	if agent%25 == 3 && age < 0.03 {
		level, model = 0.6, "model-b"
	}
	grades := make([]string, 5)
	for c := range grades {
		grades[c] = fmt.Sprintf(`{"graderId":"tests","caseId":"case-%d","pass":%t}`, c, r.Float64() < level)
	}
	if grades[4] = fmt.Sprintf(`{"graderId":"judge","caseId":"case-0","score":%.2f,"reasoning":"Covers the question."}`, level-0.3*r.Float64()); r.IntN(500) == 0 {
		grades[4] = `{"graderId":"judge","caseId":"case-0","error":"timeout"}`
	}
	return fmt.Sprintf(`{"id":"run-%07d","agentCardId":"agent-%d","team":"team-%d","datasetId":"suite-%d","startedAt":%q,"elapsedMs":%d,"costUsd":0.01,`+
		`"labels":{"model":%q,"commit":"c%d"},"gradeResults":[%s]}`, i, agent, agent%60, agent%100,
		now.Add(-time.Duration(age*365*24*float64(time.Hour))).Format(time.RFC3339Nano), 1000+r.IntN(9000), model, i/20, strings.Join(grades, ","))
}

// load records the history through the API, unless a kept folder has it already.
func (h *history) load() {
	var listed struct{ Orgs []eval.Org }
	check(h.JSON(ctx, http.MethodGet, "/api/orgs", nil, &listed))
	loaded := len(listed.Orgs) > 1
	for i := range orgCount {
		if i >= len(listed.Orgs) {
			listed.Orgs = append(listed.Orgs, eval.Org{ID: gjson.GetBytes(h.post("/api/orgs", fmt.Appendf(nil, `{"name": "Org %02d"}`, i)), "id").Str})
		}
		h.orgs = append(h.orgs, listed.Orgs[i].ID)
	}
	if loaded {
		return
	}
	r, now := rand.New(rand.NewPCG(1, 1)), time.Now()
	var senders errgroup.Group
	senders.SetLimit(3)
	batches := make([][]string, orgCount)
	flush := func(org int) {
		if batch := batches[org]; len(batch) > 0 {
			senders.Go(func() error {
				h.post("/api/evals/runs?orgId="+h.orgs[org], batchOf(len(batch), func(i int) string { return batch[i] }))
				return nil
			})
		}
		batches[org] = nil
	}
	took := timed(func() {
		for i := range h.runs {
			agent := agentOf(r) * min(1, i%(h.runs/10)) // every tenth of the way is the largest agent's, to ask for by id
			org := agent % orgCount
			if batches[org] = append(batches[org], h.run(r, i, agent, now)); len(batches[org]) == 500 {
				flush(org)
			}
		}
		for org := range orgCount {
			flush(org)
		}
		check(senders.Wait())
	})
	h.post("/api/evals/runs", bigRun("huge", eval.MaxResultsPerRun))
	send(h.Client, http.MethodPut, "/api/agents/reviewed", "application/json", []byte(`{"evalConfig": {"enabled": true, "graders": ["human-grader/v1"]}}`))
	for range h.runs / 10_000 {
		h.post("/api/evals/runs", batchOf(100, func(int) string {
			return `{"agentCardId":"reviewed","trace":{"inputPayload":"Hello","outputPayload":"Hi"}}`
		}))
	}
	fmt.Printf("\nRecorded %d runs in %.0f s; change detection and autovacuum had caught up %.0f s later.\n", h.runs, took/1000, timed(h.settle)/1000)
}

func (h *history) settle() {
	conn := h.postgres()
	defer conn.Close(ctx)
	for busy := true; busy; time.Sleep(time.Second) {
		check(conn.QueryRow(ctx, `SELECT EXISTS (TABLE agentevals.stale_series) OR EXISTS (SELECT FROM pg_stat_user_tables
			WHERE relname IN ('parts', 'runs', 'results') AND n_ins_since_vacuum > 1000 + 0.2 * n_live_tup)`).Scan(&busy))
	}
}

// paths is every page and read route: with rare and common filters, deep pages and the longest windows.
func (h *history) paths() []string {
	deep := db.Position{StartedAt: time.Now().AddDate(0, -11, 0)}.Cursor()
	run, month := fmt.Sprintf("run-%07d", h.runs*9/10), time.Now().AddDate(0, -10, 0)
	return strings.Fields(strings.NewReplacer("RUN", run, "DEEP", deep, "ORG", "orgId="+h.orgs[19], "FROM", month.Format(time.DateOnly), "TO", month.AddDate(0, 1, 0).Format(time.DateOnly)).Replace(`
		/api/runs?limit=50 /api/admin/evals /api/admin/evals?cursor=DEEP /evals/trends?team=team-0&limit=300 /evals/trends /evals/ /api/agents /api/agents/agent-0/changes
		/api/runs/RUN /api/runs/RUN/results /api/admin/evals/RUN /api/gate?head=RUN /api/export?label=commit=c7
		/ /?ORG /?format=json /admin/evals /admin/evals?format=json /admin/evals?ORG /admin/evals?agentCardId=agent-0 /admin/evals?agentCardId=agent-480 /admin/evals?datasetId=suite-0
		/admin/evals?pending=true /admin/evals?cursor=DEEP /agents/agent-0/chart /evals /evals?days=365 /evals?team=team-0&days=365 /evals?team=team-59 /evals?ORG
		/runs /runs?format=json /runs?ORG /runs?agent=agent-0 /runs?agent=agent-480 /runs?dataset=suite-0 /runs?label=model=model-a /runs?label=commit=c7 /runs?label=model=model-b&agent=agent-0
		/runs?status=failed /runs?status=succeeded /runs?verdict=errored /runs?from=FROM&to=TO /runs?from=2020-01-01 /runs?label=model=model-a&cursor=DEEP
		/runs/RUN /compare?head=RUN /agents /agents/agent-0 /agents/agent-0?days=365 /agents/agent-480 /datasets /datasets/suite-0 /reviews /reviews/agreement
		/live /evaluate /schedules /settings/audit /runs/huge /api/admin/evals/huge /compare?head=huge&base=huge`))
}

func measureHistory(o options) {
	var times [2][]float64
	var h *history
	for i, n := range []int{o.small, o.large} {
		dir := ""
		if o.keep != "" {
			dir = filepath.Join(o.keep, strconv.Itoa(n))
		}
		s, done := newServer(o.binary, dir)
		h = &history{server: s, runs: n}
		h.load()
		for _, path := range h.paths() {
			times[i] = append(times[i], median(21, func() { h.get(path) }))
		}
		if i == 0 {
			done()
		} else {
			defer done()
		}
	}
	table("GET", fmt.Sprint(o.small, " runs, ms"), fmt.Sprint(o.large, " runs, ms"), "Ratio")
	opaque := regexp.MustCompile(`(cursor|orgId|head|from|to)=[^&]{8,}|run-\d+`)
	for i, path := range h.paths() {
		row("`"+opaque.ReplaceAllStringFunc(path, func(s string) string { return s[:strings.IndexByte(s, '=')+1] + "…" })+"`", "%.1f | %.1f | %.1f", times[0][i], times[1][i], times[1][i]/times[0][i])
	}
	h.measureUnderLoad()
}

// crowd has 50 people open a page a second each, and returns the 95th percentile in milliseconds.
func (h *history) crowd() float64 {
	const people, seconds = 50, 8
	pages := strings.Fields("/ /admin/evals /evals /runs /agents/agent-0 /runs/run-0000000")
	times := make([]float64, people*seconds)
	var visits sync.WaitGroup
	tick := time.NewTicker(time.Second / people)
	defer tick.Stop()
	for i := range times {
		<-tick.C
		visits.Go(func() { times[i] = timed(func() { h.get(pages[i%len(pages)]) }) })
	}
	visits.Wait()
	return stats.SpreadOf(times).P95
}

func (h *history) measureUnderLoad() {
	table("At "+strconv.Itoa(h.runs)+" runs", "Figure")
	conn := h.postgres()
	defer conn.Close(ctx)
	row("Bare Postgres: the 50 newest rows with their deltas", "%.1f ms", median(21, func() {
		must(conn.Exec(ctx, `SELECT * FROM (SELECT * FROM agentevals.parts ORDER BY started_at DESC LIMIT 50) p
			JOIN agentevals.runs r ON r.key = p.run_key LEFT JOIN agentevals.standings USING (agent_key)`))
	}))
	row("`evalboard gate`", "%.0f ms", median(11, func() { _ = h.command("gate", fmt.Sprintf("run-%07d", h.runs*9/10)).Run() })) // 1 is a failed gate
	row("Page p95 with 50 people, idle", "%.1f ms", h.crowd())
	requests, _ := spanRequests(20)
	var stop atomic.Bool
	var sent atomic.Int64
	var senders sync.WaitGroup
	for sender := range 2 {
		senders.Go(func() {
			for i := sender; !stop.Load(); i += 2 {
				renew(requests[i%len(requests)])
				send(h.Client, http.MethodPost, "/v1/traces", "application/x-protobuf", requests[i%len(requests)])
				sent.Add(spansPerRequest)
			}
		})
	}
	var p95 float64
	took := timed(func() { p95 = h.crowd() })
	stop.Store(true)
	senders.Wait()
	row("Page p95 with 50 people, during full ingest", "%.1f ms, at %.0f spans/s", p95, float64(sent.Load())*1000/took)
	row("`/live` with those sessions", "%.1f ms", median(11, func() { h.get("/live") }))
	row("Record runs, one a request, 4 clients", "%.0f/s", rate(4, 4000, func(i int) { h.post("/api/evals/runs", []byte(scoredRun(i))) }))
	h.measureFirstRow()
}

// renew gives a request's traces new ids in place, so that sending it again is not a resend.
func renew(request []byte) {
	salt := rand.Uint64()
	for rest := request; ; rest = rest[10:] {
		i := bytes.Index(rest, []byte("\x00\x00\x00\x00\x00\x00\x00\x00\x12\x08")) // the end of a trace id, and the tag of a span id
		if i < 0 {
			return
		}
		binary.BigEndian.PutUint64(rest[i-8:], binary.BigEndian.Uint64(rest[i-8:])^salt)
		rest = rest[i:]
	}
}
