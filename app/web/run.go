package web

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"evalboard/app/api"
	"evalboard/app/eval"
	"evalboard/app/grade"
	"evalboard/app/insight"
	"evalboard/app/live"
	"evalboard/app/review"
	"evalboard/app/route"
	"evalboard/app/runs"
	"evalboard/views"
)

var runTemplate = views.New("run")

type runPage struct {
	insight.Detail
	Run           *eval.Run         `json:"-"`
	ReplayGraders []eval.GraderSpec `json:"-"`
	// body is the API's answer for the same address.
	body func(*route.Call) (any, error)
}

func (p *runPage) twin(_ *Web, c *route.Call) (any, error) {
	body, err := p.body(c)
	return struct {
		Body eval.JSON `json:",inline"`
		*runPage
	}{eval.Marshal(body), p}, err
}

// Options words a grader's configuration.
func (p *runPage) Options(grader string) string {
	spec, ours := p.Run.Grader(grader)
	if !ours {
		return "graded by the sender"
	}
	var options []string
	spec = grade.WithDefaults(spec)
	spec.JudgeModel = cmp.Or(spec.JudgeModel, p.judgeModel(grader))
	spec.ID, spec.Name, spec.Type = "", "", ""
	for name, value := range gjson.ParseBytes(eval.Marshal(spec)).ForEach {
		options = append(options, name.Str+": "+value.String())
	}
	return cmp.Or(strings.Join(options, "; "), "none")
}

// judgeModel is the model that the grader asked for the cases on the page, or "".
func (p *runPage) judgeModel(grader string) string {
	for _, c := range p.Cases {
		for _, res := range c.Results {
			if res.Grader == grader && res.Detail.JudgeModel != "" {
				return res.Detail.JudgeModel
			}
		}
	}
	return ""
}

// CanRetry reports whether the run has errors that a grader or a target of ours could mend.
func (p *runPage) CanRetry() bool {
	r := p.Run
	mendable := (p.HasTranscript && len(r.Info.Graders) > 0) || r.Source == eval.FromSchedule
	return mendable && r.Tally().Errored > 0 && !r.Status.Active() && r.Status != eval.RunCancelled
}

// TimedByUs reports whether the run's duration is that of our grading, not of its agent.
func (p *runPage) TimedByUs() bool { return p.Run.Source.IsEvaluation() || p.Run.ReplayOf != "" }

// SessionsLive reports whether the sessions that the run scored are likely to be there still.
func (p *runPage) SessionsLive() bool {
	return p.Run.Source == eval.FromLive && time.Since(p.Run.StartedAt) < live.Life
}

// Tracking says whether the run counts in trends, and why not.
func (p *runPage) Tracking() string {
	switch r := p.Run; {
	case r.ReplayOf != "":
		return "No: it is a replay."
	case r.Untracked:
		return "No: it was excluded, or sent with track: false."
	case !r.Parts[0].Tracked:
		return "No: its branch is not one that the agent's card tracks."
	case r.Verdict() == eval.Errored && p.CanRetry():
		return "It counts against the pass rate, and has no score point until a retry mends it."
	case r.Verdict() == eval.Errored:
		return "It counts against the pass rate, and has no score point."
	case r.Verdict() == eval.Pending:
		return "Once all its grades are in."
	case !r.Parts[0].InSeries():
		return "No: it has no score."
	}
	return "Yes."
}

type runQuery struct {
	api.ByID
	Page int `query:"page"`
}

func (w *Web) runPage(body func(*route.Call, *eval.Run) (any, error)) func(*route.Call, *runQuery) (*runPage, error) {
	return func(c *route.Call, q *runQuery) (*runPage, error) {
		r, err := w.Store.Run(c.Ctx, c.Actor.Scope, q.ID)
		if err != nil {
			return nil, err
		}
		p := &runPage{Run: r, body: func(c *route.Call) (any, error) { return body(c, r) }}
		if p.Detail, err = w.Insight.Detail(c.Ctx, r, q.Page); p.HasTranscript {
			p.ReplayGraders = runs.ReplayGraders(w.Runs.Graders, r)
		}
		return p, err
	}
}

// showScored goes to a run that was just scored, or shows it here if it was not stored.
func (s section) showScored(c *route.Call, r *eval.Run, err error) (string, error) {
	if err != nil {
		return "", err
	} else if r.ID != "" {
		return eval.Path("/runs", r.ID, r.OrgID), nil
	}
	c.Response().Header().Set("HX-Push-Url", "false")
	return "", s.show(c, http.StatusOK, runTemplate, s.path, &runPage{Detail: insight.DetailOf(r), Run: r, body: func(*route.Call) (any, error) { return api.RunOf(r), nil }})
}

type runForm struct {
	api.ByID
	review.Submission
	Next      string `form:"next"`
	On        bool   `form:"on"`
	Graders   string `form:"graders"`
	Reviewers int    `form:"reviewers"`
	Rubric    string `form:"rubric"`
}

type caseForm struct {
	api.ByID
	api.NewCase
	DatasetID string `form:"datasetId"`
}

func (w *Web) runRoutes() {
	s := w.section("/runs")
	page(s, "/runs/:id", runTemplate, w.runPage(func(_ *route.Call, r *eval.Run) (any, error) { return api.Envelope[api.Run]{Data: api.RunOf(r)}, nil }))
	page(w.section("/admin/evals"), "/admin/evals/:id", runTemplate, w.runPage(func(c *route.Call, r *eval.Run) (any, error) { return w.RunDetailOf(c.Ctx, r) }))

	// Each of these goes on to the run that it returns.
	onRun := func(name string, need eval.Permission, do func(*route.Call, *runForm) (*eval.Run, error)) {
		action(s, "/runs/:id/"+name, need, func(c *route.Call, f *runForm) (string, error) {
			r, err := do(c, f)
			if err != nil {
				return "", err
			}
			return local(f.Next, eval.Path("/runs", r.ID, r.OrgID)), nil
		})
	}
	onRun("grade", eval.MayReview, func(c *route.Call, f *runForm) (*eval.Run, error) {
		return w.Reviews.Submit(c.Ctx, c.Actor, f.ID, f.Submission, false)
	})
	onRun("cancel", eval.MayAdminister, func(c *route.Call, f *runForm) (*eval.Run, error) { return w.Runs.Cancel(c.Ctx, c.Actor, f.ID) })
	onRun("retry", eval.MayAdminister, func(c *route.Call, f *runForm) (*eval.Run, error) { return w.Runs.Retry(c.Ctx, c.Actor, f.ID) })
	onRun("track", eval.MayAdminister, func(c *route.Call, f *runForm) (*eval.Run, error) {
		return w.Runs.SetTracked(c.Ctx, c.Actor, f.ID, f.On)
	})
	onRun("pin", eval.MayAdminister, func(c *route.Call, f *runForm) (*eval.Run, error) { return w.Runs.Pin(c.Ctx, c.Actor, f.ID, f.On) })
	onRun("review", eval.MayAdminister, func(c *route.Call, f *runForm) (*eval.Run, error) {
		return w.Runs.RequestReview(c.Ctx, c.Actor, f.ID, f.Reviewers, f.Rubric)
	})
	onRun("replay", eval.MayAdminister, func(c *route.Call, f *runForm) (*eval.Run, error) {
		graders, err := parseGraders(f.Graders)
		if err != nil {
			return nil, err
		}
		return w.Runs.Replay(c.Ctx, c.Actor, f.ID, runs.ReplayRequest{Graders: graders})
	})
	action(s, "/runs/:id/delete", eval.MayAdminister, func(c *route.Call, f *api.ByID) (string, error) {
		return here(c, "/runs"), w.Runs.Delete(c.Ctx, c.Actor, f.ID)
	})
	action(s, "/runs/:id/case", eval.MayAdminister, func(c *route.Call, f *caseForm) (string, error) {
		f.RunID = f.ID
		return w.addCase(c, f)
	})
}
