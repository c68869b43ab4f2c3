package web

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"evalboard/app/eval"
	"evalboard/app/grade"
	"evalboard/app/importer"
	"evalboard/app/insight"
	"evalboard/app/route"
	"evalboard/app/runs"
	"evalboard/app/transfer"
	"evalboard/docs/examples"
	"evalboard/views"
)

// metricChoices is the graders that a form offers.
type metricChoices struct {
	Metrics []metricChoice `json:"metrics"`
}

type metricChoice struct {
	grade.Kind
	Checked bool `json:"-"`
	// Unavailable says why it cannot be chosen here.
	Unavailable string `json:"unavailable,omitempty"`
}

func (w *Web) metricChoices() (m metricChoices) {
	for _, kind := range grade.Catalog() {
		choice := metricChoice{Kind: kind, Checked: kind.Name == eval.TrajectoryGrader || kind.Name == eval.ResponseGrader}
		if kind.RequiresLLM && w.Runs.Graders.Judge == nil {
			choice.Unavailable = "Needs a judge model, which the operator configures."
		} else if kind.Name == eval.HumanGrader && w.Store == nil {
			choice.Unavailable = "Needs durable storage."
		}
		if !kind.NeedsOptions {
			m.Metrics = append(m.Metrics, choice)
		}
	}
	return m
}

// MetricsForm is what the "metrics" partial sends.
type MetricsForm struct {
	Metrics     []string `form:"metrics"`
	Threshold   *float64 `form:"threshold"`
	MatchType   string   `form:"matchType"`
	IgnoreArgs  string   `form:"ignoreArgs"`
	Rubrics     string   `form:"rubrics"`
	Name        string   `form:"name"`
	Labels      string   `form:"labels"`
	Graders     string   `form:"graders"`
	RetainTrace bool     `form:"retainTrace"`
}

func (f MetricsForm) config(env grade.Env) (runs.Config, error) {
	more, err := parseGraders(f.Graders)
	labels, labelsErr := insight.ParseLabels(split(f.Labels))
	if err = cmp.Or(err, labelsErr); err != nil {
		return runs.Config{}, err
	}
	config := runs.Config{Evaluators: []eval.GraderSpec{}, Threshold: f.Threshold, TrajectoryMatchType: f.MatchType, IgnoreArgs: split(f.IgnoreArgs),
		Name: f.Name, Labels: labels, RetainTrace: f.RetainTrace}
	for _, name := range f.Metrics {
		spec := eval.GraderSpec{Name: name}
		for line := range strings.Lines(f.Rubrics) {
			if line = strings.TrimSpace(line); line != "" && strings.HasPrefix(name, "rubric_") {
				spec.Rubrics = append(spec.Rubrics, eval.Rubric(line))
			}
		}
		config.Evaluators = append(config.Evaluators, spec)
	}
	config.Evaluators = append(config.Evaluators, more...)
	return config.Resolve(env)
}

type evaluatePage struct {
	metricChoices
	Datasets []insight.Option `json:"datasets"`
}

type importPage struct {
	Fields   []string           `json:"fields"`
	Imported *transfer.Imported `json:"imported"`
}

func (w *Web) evaluateRoutes() {
	s := w.section("/evaluate")
	s.stateless = true
	page(s, "/evaluate", views.New("evaluate"), w.evaluatePage)
	action(s, "/evaluate", eval.MayAdminister, func(c *route.Call, _ *none) (string, error) {
		r, err := w.evaluateUpload(c)
		return s.showScored(c, r, err)
	})
	action(s, "/evaluate/example", eval.MayAdminister, func(c *route.Call, _ *none) (string, error) {
		e := &runs.Evaluation{Source: eval.FromUpload, StartedAt: w.Runs.StartTime()}
		e.SetEvalSet("evalset.json", examples.EvalSet)
		e.SetFiles([]runs.File{runs.ReadFile("traces.jsonl", examples.Traces)})
		e.Config = runs.Config{Evaluators: []eval.GraderSpec{{Name: eval.TrajectoryGrader}, {Name: eval.ResponseGrader}}, RetainTrace: true}
		r, err := w.Runs.Evaluate(c.Ctx, c.Actor.Org, e, nil)
		return s.showScored(c, r, err)
	})

	imports, template := w.section("/import"), views.New("import")
	fields := slices.Sorted(maps.Keys(importer.Fields))
	page(imports, "/import", template, func(*route.Call, *none) (importPage, error) { return importPage{Fields: fields}, nil })
	action(imports, "/import", eval.MayAdminister, func(c *route.Call, _ *none) (string, error) {
		done, err := w.Import(c)
		if err != nil {
			return "", err
		}
		return "", imports.show(c, http.StatusOK, template, "/import", importPage{fields, &done})
	})
}

func (w *Web) evaluatePage(c *route.Call, _ *none) (evaluatePage, error) {
	p := evaluatePage{metricChoices: w.metricChoices()}
	if w.Store == nil {
		return p, nil
	}
	datasets, err := w.Store.Datasets(c.Ctx, eval.In(c.Actor.Org))
	for _, d := range datasets {
		if d.CaseCount > 0 {
			p.Datasets = append(p.Datasets, insight.Option{ID: d.ID, Name: d.Name})
		}
	}
	return p, err
}

func (w *Web) evaluateUpload(c *route.Call) (*eval.Run, error) {
	u, err := c.ReadUpload(w.Runs.StartTime())
	if err != nil {
		return nil, err
	}
	var form MetricsForm
	if err := route.Bind(&form, "form", u.Fields); err != nil {
		return nil, err
	}
	if u.Config, err = form.config(w.Runs.Graders); err != nil {
		return nil, err
	}
	if id := eval.Clean(u.Fields.Get("datasetId")); id != "" && u.Set == nil && w.Store != nil {
		dataset, err := w.Insight.Dataset(c.Ctx, c.Actor.Org, insight.DatasetQuery{ID: id})
		if u.Set = dataset.Set; err != nil {
			return nil, err
		}
	}
	// The form is still on screen, so with nothing to score it is better to say why than to store an empty run.
	needsSet := !slices.ContainsFunc(u.Config.Evaluators, func(g eval.GraderSpec) bool { return !grade.NeedsEvalSet(g) })
	if len(u.Conversations) == 0 || (u.Set == nil && needsSet) {
		return nil, eval.Errorf(eval.Invalid, "%s", cmp.Or(strings.Join(u.Errors, " "), "these graders need a golden eval set; add one, or choose other graders"))
	}
	return w.Runs.Evaluate(c.Ctx, c.Actor.Org, &u.Evaluation, nil)
}
