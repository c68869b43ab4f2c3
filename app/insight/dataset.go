package insight

import (
	"cmp"
	"context"

	"evalboard/app/eval"
)

// DatasetQuery names a dataset, and a version of it other than the current one.
type DatasetQuery struct {
	ID      string `path:"id"`
	Version string `query:"version"`
}

// DatasetView is a dataset with one version's cases.
type DatasetView struct {
	eval.Dataset
	Versions []eval.DatasetVersion `json:"versions"`
	// Set is nil for a dataset that runs have only named.
	Set *eval.EvalSet `json:"-"`
}

// Dataset reads one.
func (s *Service) Dataset(ctx context.Context, org string, q DatasetQuery) (v DatasetView, err error) {
	if v.Dataset, err = s.Store.Dataset(ctx, org, q.ID); err != nil {
		return v, err
	}
	v.Version = cmp.Or(q.Version, v.Version)
	if v.Version == "" {
		return v, nil
	}
	if v.Set, err = s.Store.EvalSet(ctx, v.DatasetRef); err == nil {
		v.CaseCount = len(v.Set.Cases)
		v.Versions, err = s.Store.DatasetVersions(ctx, v.DatasetRef)
	}
	return v, err
}
