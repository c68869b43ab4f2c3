// Package transfer brings history in from files, and writes it out again.
package transfer

import (
	"cmp"
	"context"
	"errors"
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
func (s *Service) Import(ctx context.Context, actor eval.Actor, files []importer.File, o importer.Options) (Imported, error) {
	const worthAnalyzing = 5000
	if len(files) == 0 {
		return Imported{}, eval.FieldErrorf("files", "is required")
	}
	var in intake
	err := s.Runs.Store.Write(ctx, actor.Org, func(tx *db.Tx) error {
		in = intake{service: s.Runs, tx: tx, actor: actor, fileOf: map[*eval.Run]string{}}
		for _, f := range files {
			err := importer.Read(f, o, func(r *eval.Run) error { return in.add(ctx, f.Name, r) })
			if err != nil {
				return in.explain(f.Name, err)
			}
		}
		if err := in.flush(ctx); err != nil {
			return in.explain(files[len(files)-1].Name, err)
		}
		if in.Added > 0 {
			tx.Audit(actor.Name, "run.import", files[0].Name, eval.Plural(in.Added, "run")+" from "+eval.Plural(len(files), "file"))
		}
		return nil
	})
	if err == nil && in.Added >= worthAnalyzing {
		_ = s.Runs.Store.Analyze(ctx) // autovacuum gets to it otherwise
	}
	return in.Imported, err
}

// intake stores one import's runs a batch at a time, so that its memory stays flat.
type intake struct {
	Imported
	service *runs.Service
	tx      *db.Tx
	actor   eval.Actor

	batch   []*eval.Run
	fileOf  map[*eval.Run]string
	results int
}

func (in *intake) add(ctx context.Context, file string, r *eval.Run) error {
	const batchRuns, batchResults = 500, 20_000
	r.Info.Quiet = true
	if r.StartedAt.IsZero() {
		r.StartedAt = in.service.StartTime()
	}
	if err := runs.CheckWhole(r, in.actor, in.tx.Now); err != nil {
		return fmt.Errorf("run %s: %w", cmp.Or(r.Name, r.ID), err)
	}
	in.IDs = append(in.IDs, r.ID)
	in.batch = append(in.batch, r)
	in.fileOf[r] = file
	in.results += len(r.Results)
	if len(in.batch) < batchRuns && in.results < batchResults {
		return nil
	}
	return in.flush(ctx)
}

func (in *intake) flush(ctx context.Context) error {
	slices.SortStableFunc(in.batch, func(a, b *eval.Run) int { return a.StartedAt.Compare(b.StartedAt) })
	added, err := in.service.Add(ctx, in.tx, in.batch...)
	if err != nil {
		return err
	}
	in.Added += added
	in.batch, in.results = nil, 0
	clear(in.fileOf)
	return nil
}

// explain names the file at fault. A batch may hold runs of files before the one being read.
func (in *intake) explain(reading string, err error) error {
	code := eval.CodeOf(err)
	e, aboutRun := errors.AsType[*runs.RunError](err)
	switch {
	case code == eval.Internal:
		return err
	case aboutRun && code == eval.Conflict:
		return eval.Errorf(code, "%s: its run %s is already stored with other content; to replace it, delete run %s first",
			in.fileOf[e.Run], e.Run.Title(), e.Run.ID)
	case aboutRun:
		return eval.Errorf(code, "%s: %v", in.fileOf[e.Run], err)
	}
	return eval.Errorf(code, "%s: %v", reading, err)
}
