package db

import (
	"maps"
	"slices"
	"time"

	"evalboard/app/eval"
)

func (s *Sums) add(o Sums, sign int) {
	f := float64(sign)
	*s = Sums{
		Passed:        s.Passed + sign*o.Passed,
		Failed:        s.Failed + sign*o.Failed,
		Errored:       s.Errored + sign*o.Errored,
		ScoreSum:      s.ScoreSum + f*o.ScoreSum,
		ResultsPassed: s.ResultsPassed + sign*o.ResultsPassed,
		ResultsJudged: s.ResultsJudged + sign*o.ResultsJudged,
		CostSum:       s.CostSum + f*o.CostSum,
		LatencySum:    s.LatencySum + f*o.LatencySum,
		CostCount:     s.CostCount + sign*o.CostCount,
		LatencyCount:  s.LatencyCount + sign*o.LatencyCount,
	}
}

// SeriesKey names one agent's runs on one dataset.
type SeriesKey struct{ AgentKey, DatasetKey int64 }

type bucketKey struct {
	SeriesKey
	day      int64
	byGrader bool
	grader   string
}

// ledger collects what a transaction's changes to runs mean for the derived tables.
type ledger struct {
	buckets map[bucketKey]Sums
	agents  map[int64]bool
	series  map[SeriesKey]bool
	stale   map[SeriesKey]time.Time
}

// post enters a run's contribution, or with sign -1 takes it back.
func (l *ledger) post(r *eval.Run, sign int) {
	if l.buckets == nil {
		*l = ledger{buckets: map[bucketKey]Sums{}, agents: map[int64]bool{}, series: map[SeriesKey]bool{}, stale: map[SeriesKey]time.Time{}}
	}
	for i := range r.Parts {
		p := &r.Parts[i]
		series := SeriesKey{p.Agent.Key, r.Dataset.Key}
		if p.Agent.Key != 0 {
			l.agents[p.Agent.Key] = true
		}
		if sign > 0 {
			l.series[series] = true
		}
		if !p.Counted() {
			continue
		}
		if since, ok := l.stale[series]; p.InSeries() && p.Agent.Key != 0 && (!ok || r.StartedAt.Before(since)) {
			l.stale[series] = r.StartedAt
		}
		for _, level := range []SeriesKey{series, {everyone, everyone}} {
			key := bucketKey{SeriesKey: level, day: r.StartedAt.Truncate(Day).Unix()}
			l.add(key, SumsOf(p, r.CostUSD), sign)
			if !p.InSeries() {
				continue
			}
			for _, g := range p.Graders {
				key.byGrader, key.grader = true, g.Grader
				l.add(key, Sums{Passed: g.Passed, Failed: g.Failed, Errored: g.Errored, ScoreSum: g.Sum}, sign)
			}
		}
	}
}

func (l *ledger) add(key bucketKey, s Sums, sign int) {
	sums := l.buckets[key]
	sums.add(s, sign)
	l.buckets[key] = sums
}

var (
	insertStale   = insertSQL("stale_series", `org_id text, agent_key int8, dataset_key int8, since timestamptz`)
	insertSeries  = insertSQL("series", `agent_key int8, dataset_key int8`) + ` ON CONFLICT DO NOTHING`
	upsertRollups = insertSQL("rollups", `agent_key int8, dataset_key int8, day timestamptz, by_grader bool, org_id text, grader text,
		passed int4, failed int4, errored int4, score_sum float8, results_passed int4, results_judged int4,
		cost_sum float8, cost_count int4, latency_sum float8, latency_count int4`) + `
		ON CONFLICT (agent_key, by_grader, day, dataset_key, org_id, grader) DO UPDATE SET
		passed = rollups.passed + excluded.passed, failed = rollups.failed + excluded.failed, errored = rollups.errored + excluded.errored,
		score_sum = rollups.score_sum + excluded.score_sum,
		results_passed = rollups.results_passed + excluded.results_passed, results_judged = rollups.results_judged + excluded.results_judged,
		cost_sum = rollups.cost_sum + excluded.cost_sum, cost_count = rollups.cost_count + excluded.cost_count,
		latency_sum = rollups.latency_sum + excluded.latency_sum, latency_count = rollups.latency_count + excluded.latency_count`
)

// deleteEmptyRollups takes the keys of buckets that have lost runs.
const deleteEmptyRollups = `DELETE FROM rollups WHERE ctid = ANY(array(
	SELECT (SELECT ctid FROM rollups
		WHERE (agent_key, by_grader, day, dataset_key, org_id, grader) = (u.agent, u.by_grader, u.day, u.dataset, u.org, u.grader)
		AND passed + failed + errored = 0)
	FROM unnest($1::int8[], $2::int8[], $3::timestamptz[], $4::bool[], $5::text[], $6::text[])
		AS u (agent, dataset, day, by_grader, org, grader)))`

const upsertStandings = `INSERT INTO standings
	SELECT a.key, w.recent, CASE WHEN w.n = 2 * $1::int THEN w.prior END,
		greatest((SELECT started_at FROM parts WHERE agent_key = a.key AND counted ORDER BY started_at DESC LIMIT 1),
			(SELECT started_at FROM parts WHERE agent_key = a.key AND NOT counted ORDER BY started_at DESC LIMIT 1))
	FROM unnest($2::int8[]) AS a (key), LATERAL (
		SELECT count(*) AS n, avg(score) FILTER (WHERE place <= $1) AS recent, avg(score) FILTER (WHERE place > $1) AS prior
		FROM unnest(array(SELECT score FROM parts WHERE agent_key = a.key AND counted AND score IS NOT NULL
			ORDER BY started_at DESC, run_key DESC LIMIT 2 * $1)) WITH ORDINALITY AS newest (score, place)) w
	ON CONFLICT (agent_key) DO UPDATE
		SET recent_mean = excluded.recent_mean, prior_mean = excluded.prior_mean, last_run_at = excluded.last_run_at`

// settle queues the ledger's writes, as a transaction's last step. An org's writers take turns from
// here to their commit, so they cannot deadlock on rollups, and each sees the others' runs.
func (t *Tx) settle() {
	if len(t.ledger.buckets)+len(t.ledger.agents)+len(t.ledger.series) == 0 {
		return
	}
	var rollups, shrunk, series, stale bulk
	for k, s := range t.ledger.buckets {
		if s == (Sums{}) {
			continue
		}
		key := []any{k.AgentKey, k.DatasetKey, time.Unix(k.day, 0), k.byGrader, t.Org, eval.Clean(k.grader)}
		rollups.add(append(key, s.Passed, s.Failed, s.Errored, s.ScoreSum, s.ResultsPassed, s.ResultsJudged,
			s.CostSum, s.CostCount, s.LatencySum, s.LatencyCount)...)
		if s.Tally().Judged() < 0 {
			shrunk.add(key...)
		}
	}
	for k := range t.ledger.series {
		if k != (SeriesKey{}) { // that one is every org's, and no filter names it
			series.add(k.AgentKey, k.DatasetKey)
		}
	}
	for k, since := range t.ledger.stale {
		stale.add(t.Org, k.AgentKey, k.DatasetKey, since)
	}
	t.queue(stale.in(insertStale), t.lock("ledger"), series.in(insertSeries), rollups.in(upsertRollups), shrunk.in(deleteEmptyRollups),
		statement{upsertStandings, []any{eval.RegressionWindow, slices.Collect(maps.Keys(t.ledger.agents))}})
}

// lock takes a lock on one of the org's concerns, until the transaction ends.
func (t *Tx) lock(concern string) statement {
	return statement{`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, []any{t.store.Schema + " " + t.Org + " " + concern}}
}
