// Package transfer brings history in from files, and writes it out again.
package transfer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"evalboard/app/eval"
	"evalboard/app/importer"
	"evalboard/app/insight"
	"evalboard/app/runs"
	"evalboard/db"
)

// Service imports and exports.
type Service struct {
	Runs    *runs.Service
	Insight *insight.Service
}

// Imported is what an import came to.
type Imported struct {
	// IDs has every run in the files, those that were already stored included.
	IDs   []string `json:"ids"`
	Added int      `json:"added"`
}

// Import stores the files' runs in one transaction: all of them, or none.
func (s *Service) Import(ctx context.Context, actor eval.Actor, files []importer.File, o importer.Options) (done Imported, err error) {
	const batchRuns, batchResults, worthAnalyzing = 500, 20_000, 5000
	if len(files) == 0 {
		return done, eval.FieldErrorf("files", "is required")
	}
	err = s.Runs.Store.Write(ctx, actor.Org, func(tx *db.Tx) error {
		done = Imported{}
		var batch []*eval.Run
		results := 0
		flush := func() error {
			slices.SortStableFunc(batch, func(a, b *eval.Run) int { return a.StartedAt.Compare(b.StartedAt) })
			added, err := s.Runs.Add(ctx, tx, batch...)
			done.Added, batch, results = done.Added+added, nil, 0
			return err
		}
		for _, f := range files {
			err := importer.Read(f, o, func(r *eval.Run) error {
				if r.Info.Quiet = true; r.StartedAt.IsZero() {
					r.StartedAt = s.Runs.Store.UniqueTime()
				}
				if err := runs.CheckWhole(r, actor, tx.Now); err != nil {
					return fmt.Errorf("run %s: %w", cmp.Or(r.Name, r.ID), err)
				}
				done.IDs, batch, results = append(done.IDs, r.ID), append(batch, r), results+len(r.Results)
				if len(batch) < batchRuns && results < batchResults {
					return nil
				}
				return flush()
			})
			if code := eval.CodeOf(err); code != eval.Internal {
				return eval.Errorf(code, "%s: %v", f.Name, err)
			} else if err != nil {
				return err
			}
		}
		if err := flush(); err != nil || done.Added == 0 {
			return err
		}
		tx.Audit(actor.Name, "run.import", files[0].Name, fmt.Sprintf("%d runs from %d files", done.Added, len(files)))
		return nil
	})
	if err == nil && done.Added >= worthAnalyzing {
		_ = s.Runs.Store.Analyze(ctx) // autovacuum gets to it otherwise
	}
	return done, err
}
