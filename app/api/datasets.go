package api

import (
	"cmp"
	"strings"

	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/route"
)

type datasetList struct {
	Datasets []eval.Dataset `json:"datasets"`
}

type datasetDetail struct {
	insight.DatasetView
	Cases []eval.Case `json:"cases"`
}

type datasetForm struct {
	File upload `json:"file" doc:"An ADK eval set, JSON Lines or CSV"`
	ID   string `json:"id,omitempty" doc:"By default the set's own id, else the file's name"`
}

// NewCase is a case to add: from a run's transcript, or written out.
type NewCase struct {
	CaseID   string `json:"caseId,omitempty" form:"caseId"`
	RunID    string `json:"runId,omitempty" form:"runId"`
	Item     int    `json:"item,omitzero" form:"item" doc:"Which of the run's conversations, from 0"`
	Input    string `json:"input,omitempty" form:"input"`
	Expected string `json:"expected,omitempty" form:"expected"`
}

// AddCase adds it to a dataset.
func (s *Services) AddCase(c *route.Call, datasetID string, in NewCase) (*eval.EvalSet, error) {
	if in.RunID != "" {
		return s.Runs.AddCaseFromRun(c.Ctx, c.Actor, datasetID, in.RunID, in.Item, in.CaseID)
	}
	if strings.TrimSpace(in.Input) == "" {
		return nil, eval.FieldErrorf("input", "or runId is required")
	}
	turn := eval.ExpectedTurn{Turn: eval.Turn{User: in.Input, Reply: in.Expected}, HasReply: in.Expected != ""}
	return s.Runs.AddCases(c.Ctx, c.Actor, datasetID,
		eval.Case{ID: cmp.Or(in.CaseID, eval.Head(in.Input, 40)), Turns: []eval.ExpectedTurn{turn}})
}

// UploadDataset stores the eval set in the call's form.
func (s *Services) UploadDataset(c *route.Call) (*eval.EvalSet, error) {
	set, fields, fileErr, err := c.ReadEvalSet()
	if err = cmp.Or(err, fileErr); err != nil {
		return nil, err
	}
	return s.Runs.PutDataset(c.Ctx, c.Actor, eval.Clean(fields.Get("id")), set)
}

// MustPass marks or unmarks a case.
type MustPass struct {
	CaseID   string `json:"caseId" form:"caseId"`
	MustPass bool   `json:"mustPass" form:"mustPass"`
}

func refOf(set *eval.EvalSet, err error) (eval.DatasetRef, error) {
	if err != nil {
		return eval.DatasetRef{}, err
	}
	return set.Ref(), nil
}

func (a *API) dataRoutes() {
	g := group{API: a, tag: "Datasets", style: ours}
	handle(g, answers("GET /api/datasets", eval.MayRead, "List datasets"), func(c *route.Call, _ *none) (out datasetList, err error) {
		out.Datasets, err = a.Store.Datasets(c.Ctx, c.Actor.Scope)
		return out, err
	})
	handle(g, created("POST /api/datasets", eval.MayAdminister, "Upload a dataset, or a new version of one"),
		func(c *route.Call, _ *withForm[datasetForm]) (eval.DatasetRef, error) {
			return refOf(a.UploadDataset(c))
		})
	handle(g, answers("GET /api/datasets/:id", eval.MayRead, "Get a dataset's cases"),
		func(c *route.Call, in *insight.DatasetQuery) (datasetDetail, error) {
			view, err := a.Insight.Dataset(c.Ctx, c.Actor.Org, *in)
			return datasetDetail{view, eval.Or(view.Set, eval.EvalSet{}).Cases}, err
		})
	handle(g, answers("GET /api/datasets/:id/download", eval.MayRead, "Download a dataset as an ADK eval set"),
		func(c *route.Call, in *insight.DatasetQuery) (eval.JSON, error) {
			view, err := a.Insight.Dataset(c.Ctx, c.Actor.Org, *in)
			if err != nil || view.Set == nil {
				return nil, cmp.Or(err, eval.Errorf(eval.NotFound, "dataset %s has no cases", in.ID))
			}
			c.Attach(view.ID+".evalset.json", "application/json")
			return view.Set.Document, nil
		})
	handle(g, created("POST /api/datasets/:id/cases", eval.MayAdminister, "Add a case, making the dataset if need be"),
		func(c *route.Call, in *withIDAndBody[NewCase]) (eval.DatasetRef, error) {
			return refOf(a.AddCase(c, in.ID, in.Body))
		})
	handle(g, noContent("PUT /api/datasets/:id/must-pass", eval.MayAdminister, "Mark a case as one that must pass the gate"),
		func(c *route.Call, in *withIDAndBody[MustPass]) (none, error) {
			return none{}, a.Runs.MarkMustPass(c.Ctx, c.Actor, in.ID, in.Body.CaseID, in.Body.MustPass)
		})
}
