package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"evalboard/app/eval"
	"evalboard/app/evalset"
	"evalboard/db"
)

// PutDataset stores a set as its dataset's current version, under id if one is given.
func (s *Service) PutDataset(ctx context.Context, actor eval.Actor, id string, set *eval.EvalSet) (*eval.EvalSet, error) {
	if id != "" && id != set.ID {
		var err error
		if set, err = evalset.Rename(set, id, id); err != nil {
			return nil, err
		}
	}
	return set, s.Store.Write(ctx, actor.Org, func(tx *db.Tx) error { return putDataset(ctx, tx, actor, set) })
}

func putDataset(ctx context.Context, tx *db.Tx, actor eval.Actor, set *eval.EvalSet) error {
	tx.Audit(actor.Name, "dataset.update", set.ID, eval.Plural(len(set.Cases), "case"))
	return tx.PutDataset(ctx, set)
}

// AddCases makes a new version of a dataset with the cases added. The dataset need not exist.
func (s *Service) AddCases(ctx context.Context, actor eval.Actor, id string, cases ...eval.Case) (set *eval.EvalSet, err error) {
	if err := eval.RequireName("datasetId", id); err != nil {
		return nil, err
	}
	err = s.Store.Write(ctx, actor.Org, func(tx *db.Tx) error {
		dataset, err := tx.LockDataset(ctx, id)
		switch {
		case eval.CodeOf(err) == eval.NotFound, err == nil && dataset.Version == "":
			set, err = evalset.Build(id, cases)
		case err == nil:
			if set, err = tx.EvalSet(ctx, dataset.DatasetRef); err == nil {
				set, err = evalset.Extend(set, cases)
			}
		}
		if err != nil {
			return err
		}
		return putDataset(ctx, tx, actor, set)
	})
	return set, err
}

// AddCaseFromRun adds what an agent did in one of a run's items to a dataset, as a golden case.
func (s *Service) AddCaseFromRun(
	ctx context.Context, actor eval.Actor, datasetID, runID string, item int, caseID string,
) (*eval.EvalSet, error) {
	r, err := s.Store.Run(ctx, eval.In(actor.Org), runID)
	if err != nil {
		return nil, err
	}
	items, err := s.Store.Items(ctx, r, []int{min(max(item, -1), eval.MaxResultsPerRun)})
	if err != nil {
		return nil, err
	}
	if items[item] == nil || !items[item].HasTranscript() {
		return nil, errNoTranscript(runID)
	}
	return s.AddCases(ctx, actor, datasetID, evalset.CaseOf(cmp.Or(caseID, fmt.Sprintf("%s-%d", runID, item)), items[item].Transcript()))
}

// MarkMustPass adds a case to a dataset's must-pass list, or takes it off.
func (s *Service) MarkMustPass(ctx context.Context, actor eval.Actor, id, caseID string, must bool) error {
	if err := eval.RequireName("caseId", caseID); err != nil {
		return err
	}
	return s.Store.Write(ctx, actor.Org, func(tx *db.Tx) error {
		dataset, err := tx.LockDataset(ctx, id)
		if err != nil {
			return err
		}
		cases := slices.DeleteFunc(dataset.MustPass, func(c string) bool { return c == caseID })
		if must {
			cases = append(cases, caseID)
		}
		tx.Audit(actor.Name, "dataset.update", id, fmt.Sprintf("case %s must pass: %t", caseID, must))
		return tx.SetMustPass(ctx, id, cases)
	})
}
