package db

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"evalboard/app/eval"
)

// runsByKey loads runs without their bodies, in the order of keys. The caller has checked the scope.
func (q Queries) runsByKey(ctx context.Context, keys []int64) ([]*eval.Run, error) {
	var runs []*eval.Run
	var r eval.Run
	var p eval.Part
	var labels, info, graders, config []byte
	var seq int
	configs := map[int64]eval.EvalConfig{}
	err := q.prepared(ctx, `SELECT r.key, r.org_id, r.id, r.source, r.status, r.name, r.dataset_key, coalesce(d.id, ''), coalesce(d.name, ''),
			r.dataset_version, r.labels, r.started_at, r.finished_at, r.cost_usd, r.untracked, r.sample, r.keep_until, r.replay_of, r.digest,
			CASE WHEN p.seq = 0 THEN r.info END, p.seq, p.agent_key, coalesce(a.id, ''), coalesce(a.name, ''), coalesce(a.team, ''),
			coalesce(a.work_type, ''), a.config, p.verdict, p.tracked, p.awaits_review, p.latency_ms, p.graders
		FROM unnest($1::int8[]) WITH ORDINALITY AS u (key, place),
			LATERAL (SELECT * FROM runs WHERE key = u.key LIMIT 1) r
			LEFT JOIN LATERAL (SELECT id, name FROM datasets WHERE key = r.dataset_key LIMIT 1) d ON true,
			LATERAL (SELECT * FROM parts WHERE run_key = u.key ORDER BY seq) p
			LEFT JOIN LATERAL (SELECT * FROM agents WHERE key = p.agent_key LIMIT 1) a ON true
		ORDER BY u.place, p.seq`, []any{keys},
		[]any{&r.Key, &r.OrgID, &r.ID, (*string)(&r.Source), (*string)(&r.Status), &r.Name, &r.Dataset.Key, &r.Dataset.ID, &r.Dataset.Name,
			&r.Dataset.Version, &labels, &r.StartedAt, &r.FinishedAt, &r.CostUSD, &r.Untracked, &r.Sample, &r.KeepUntil, &r.ReplayOf, &r.Digest,
			&info, &seq, &p.Agent.Key, &p.Agent.ID, &p.Agent.Name, &p.Agent.Team, &p.Agent.WorkType, &config,
			(*string)(&p.Verdict), &p.Tracked, &p.AwaitsReview, &p.LatencyMS, &graders},
		func() (err error) {
			if seq == 0 {
				run := r
				runs, err = append(runs, &run), cmp.Or(decode(labels, &run.Labels), decode(info, &run.Info))
			}
			part, known := p, false
			if part.Agent.Config, known = configs[p.Agent.Key]; !known {
				err = cmp.Or(err, decodeConfig(config, &part.Agent.Config))
				configs[p.Agent.Key] = part.Agent.Config
			}
			err = cmp.Or(err, decode(graders, &part.Graders))
			runs[len(runs)-1].Parts = append(runs[len(runs)-1].Parts, part)
			return err
		})
	return runs, err
}

// Run finds a run, without its body. With scope.All it is also found in any one other org.
func (q Queries) Run(ctx context.Context, scope eval.Scope, id string) (*eval.Run, error) {
	var keys []int64
	var key int64
	var org string
	own := false
	err := q.prepared(ctx, `SELECT key, org_id FROM runs WHERE id = $1`, []any{id}, []any{&key, &org}, func() error {
		if org == scope.Org {
			keys, own = []int64{key}, true
		} else if scope.All && !own {
			keys = append(keys, key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(keys) > 1 {
		return nil, eval.Errorf(eval.Conflict, "run %s exists in several orgs; add orgId", id)
	}
	return q.firstRun(ctx, keys, "run "+id)
}

func (q Queries) firstRun(ctx context.Context, keys []int64, what string) (*eval.Run, error) {
	runs, err := q.runsByKey(ctx, keys)
	if err != nil {
		return nil, err
	} else if len(runs) == 0 {
		return nil, notFound(what)
	}
	return runs[0], nil
}

// WholeRun is Run with its body.
func (q Queries) WholeRun(ctx context.Context, scope eval.Scope, id string) (*eval.Run, error) {
	r, err := q.Run(ctx, scope, id)
	if err != nil {
		return nil, err
	}
	return r, cmp.Or(q.LoadBody(ctx, r), q.LoadEvalSet(ctx, r))
}

// AllResults is a limit that no run reaches.
const AllResults = 2 * eval.MaxResultsPerRun

// LoadBody loads the results and items of runs.
func (q Queries) LoadBody(ctx context.Context, runs ...*eval.Run) error {
	return cmp.Or(q.LoadResults(ctx, AllResults, runs...), q.LoadItems(ctx, AllResults, runs...))
}

func byKey(runs []*eval.Run) (keys []int64, index map[int64]*eval.Run) {
	index = make(map[int64]*eval.Run, len(runs))
	for _, r := range runs {
		if index[r.Key] == nil {
			keys, index[r.Key] = append(keys, r.Key), r
		}
	}
	return keys, index
}

// LoadResults loads each run's first results, up to limit.
func (q Queries) LoadResults(ctx context.Context, limit int, runs ...*eval.Run) error {
	keys, index := byKey(runs)
	for _, r := range runs {
		r.Results = make([]eval.Result, 0, min(limit, r.Tally().Total()))
	}
	return q.eachResult(ctx, `unnest($1::int8[]) AS u (key), LATERAL (SELECT * FROM results WHERE run_key = u.key ORDER BY seq LIMIT $2) results`,
		[]any{keys, limit}, func(key int64, res eval.Result) { index[key].Results = append(index[key].Results, res) })
}

func (q Queries) eachResult(ctx context.Context, from string, args []any, each func(runKey int64, res eval.Result)) error {
	var key int64
	var row eval.Result
	var detail, review []byte
	return q.prepared(ctx, `SELECT results.run_key, results.seq, part, item, trial, measure, score, status, case_id, grader, reasoning, detail, review FROM `+from, args,
		[]any{&key, &row.Seq, &row.Part, &row.Item, &row.Trial, &row.Measure, &row.Score, (*string)(&row.Status), &row.CaseID, &row.Grader, &row.Reasoning, &detail, &review},
		func() error {
			res := row
			err := cmp.Or(decode(detail, &res.Detail), decode(review, &res.Review))
			each(key, res)
			return err
		})
}

// LoadItems loads each run's first items, up to limit.
func (q Queries) LoadItems(ctx context.Context, limit int, runs ...*eval.Run) error {
	keys, index := byKey(runs)
	for _, r := range runs {
		r.Items = nil
	}
	var key int64
	var content []byte
	return q.prepared(ctx, `SELECT run_key, content FROM unnest($1::int8[]) AS u (key), LATERAL (SELECT * FROM items WHERE run_key = u.key ORDER BY seq LIMIT $2) i`,
		[]any{keys, limit}, []any{&key, &content}, func() error {
			r := index[key]
			r.Items = append(r.Items, eval.Item{})
			return decode(content, &r.Items[len(r.Items)-1])
		})
}

// Items returns the run's items at those positions.
func (q Queries) Items(ctx context.Context, r *eval.Run, seqs []int) (map[int]*eval.Item, error) {
	items := map[int]*eval.Item{}
	var seq int
	var content []byte
	return items, q.prepared(ctx, `SELECT seq, content FROM items WHERE run_key = $1 AND seq = ANY($2::int4[])`, []any{r.Key, seqs}, []any{&seq, &content}, func() error {
		items[seq] = new(eval.Item)
		return decode(content, items[seq])
	})
}

// ResultsAt returns the run's results at those positions, in that order.
func (q Queries) ResultsAt(ctx context.Context, r *eval.Run, seqs []int) (results []eval.Result, err error) {
	err = q.eachResult(ctx, `unnest($2::int4[]) WITH ORDINALITY AS u (seq, place),
		LATERAL (SELECT * FROM results WHERE run_key = $1 AND seq = u.seq LIMIT 1) results ORDER BY u.place`,
		[]any{r.Key, seqs}, func(_ int64, res eval.Result) { results = append(results, res) })
	return results, err
}

// Outcome is a result without its text: enough to rank, pair and count.
type Outcome struct {
	RunKey                 int64
	Seq, Part, Item, Trial int
	CaseID, Grader         string
	Status                 eval.Status
	Score                  *float64
	Measure                int32
	SecondOpinion          bool
}

// Outcomes returns every result of the runs in brief, by run and position.
func (q Queries) Outcomes(ctx context.Context, runs ...*eval.Run) (outcomes []Outcome, err error) {
	keys, _ := byKey(runs)
	var o Outcome
	var score pgtype.Float8
	size := 0
	for _, r := range runs {
		size += r.Tally().Total()
	}
	outcomes, scores := make([]Outcome, 0, size), make([]float64, 0, size)
	err = q.prepared(ctx, `SELECT run_key, seq, part, item, trial, case_id, grader, status, score, measure, coalesce(review::text LIKE '%"secondOpinion":true%', false)
		FROM unnest($1::int8[]) AS u (key), LATERAL (SELECT * FROM results WHERE run_key = u.key ORDER BY seq) results`, []any{keys},
		[]any{&o.RunKey, &o.Seq, &o.Part, &o.Item, &o.Trial, &o.CaseID, &o.Grader, (*string)(&o.Status), &score, &o.Measure, &o.SecondOpinion},
		func() error {
			if o.Score = nil; score.Valid {
				scores = append(scores, score.Float64)
				o.Score = &scores[len(scores)-1]
			}
			outcomes = append(outcomes, o)
			return nil
		})
	return outcomes, err
}

// LoadEvalSet loads the version of the dataset that the run was scored against, if it has one.
func (q Queries) LoadEvalSet(ctx context.Context, r *eval.Run) (err error) {
	if r.Dataset.Version != "" {
		r.EvalSet, err = q.EvalSet(ctx, r.Dataset)
	}
	return err
}

// Replays lists the newest replays of a run.
func (q Queries) Replays(ctx context.Context, r *eval.Run) ([]*eval.Run, error) {
	var keys []int64
	var key int64
	if err := q.prepared(ctx, `SELECT key FROM runs WHERE replay_of = $1 AND replay_of <> '' AND org_id || '' = $2`, []any{r.ID, r.OrgID}, []any{&key}, func() error {
		keys = append(keys, key)
		return nil
	}); err != nil || len(keys) == 0 {
		return nil, err
	}
	slices.Sort(keys)
	return q.runsByKey(ctx, keys[max(0, len(keys)-10):])
}

// Baseline returns the run pinned as the baseline of a series, or nil.
func (q Queries) Baseline(ctx context.Context, series SeriesKey) (*eval.Run, error) {
	keys, err := all[int64](ctx, q, `SELECT run_key FROM baselines WHERE agent_key = ? AND dataset_key = ?`, series.AgentKey, series.DatasetKey)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	return q.firstRun(ctx, keys, "baseline")
}

// PinBaseline makes the run the baseline of its agents on its dataset, or unpins it.
func (t *Tx) PinBaseline(ctx context.Context, r *eval.Run, pinned bool) error {
	if !pinned {
		return t.exec(ctx, `DELETE FROM baselines WHERE run_key = ?`, r.Key)
	}
	return t.exec(ctx, `INSERT INTO baselines SELECT DISTINCT agent_key, dataset_key, run_key FROM parts WHERE run_key = ? AND org_id = ? AND agent_key > 0
		ON CONFLICT (agent_key, dataset_key) DO UPDATE SET run_key = excluded.run_key`, r.Key, t.Org)
}
