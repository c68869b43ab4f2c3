// Package insight answers the questions that pages and their API twins ask: a filter goes in, a result comes out.
package insight

import (
	"time"

	"evalboard/app/detect"
	"evalboard/db"
)

// Service reads runs.
type Service struct {
	Store    *db.Store
	Detector detect.Detector
	Now      func() time.Time
}
