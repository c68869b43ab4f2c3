package eval

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// Direction is which way a score moved.
type Direction string

// The directions.
const (
	Drop Direction = "drop"
	Rise Direction = "rise"
)

// Change is a shift in the level of one agent's score on one dataset.
type Change struct {
	ID          int64  `json:"id"`
	OrgID       string `json:"orgId"`
	AgentID     string `json:"agentCardId"`
	AgentName   string `json:"agentName"`
	DatasetID   string `json:"datasetId"`
	DatasetName string `json:"datasetName"`

	// RunID is the first run at the new level, and LastBeforeRunID the last at the old one.
	RunID           string    `json:"runId"`
	LastBeforeRunID string    `json:"lastBeforeRunId"`
	StartedAt       time.Time `json:"startedAt"`
	// DetectedAtRunID is the run at which the change became certain.
	DetectedAtRunID string    `json:"detectedAtRunId"`
	DetectedAt      time.Time `json:"detectedAt"`

	Direction     Direction              `json:"direction"`
	Before        float64                `json:"before"`
	After         float64                `json:"after"`
	LabelsChanged map[string]LabelChange `json:"labelsChanged"`
	Cases         []CaseShift            `json:"cases"`
	// MeasureChanged says that the graders or cases changed, and those that stayed did not move.
	MeasureChanged bool `json:"measureChanged"`

	AcknowledgedBy string     `json:"acknowledgedBy"`
	RecoveredAt    *time.Time `json:"recoveredAt"`

	// These place the change in its series, so that detection can resume after it.
	DetectedKey int64     `json:"-"`
	SegmentAt   time.Time `json:"-"`
	SegmentKey  int64     `json:"-"`
}

// LabelChange is a label's value on either side of a change.
type LabelChange struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// CaseShift is a case's mean score on either side of a change.
type CaseShift struct {
	CaseID string  `json:"caseId"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}

// IsRegression reports whether the agent itself got worse.
func (c Change) IsRegression() bool { return c.Direction == Drop && !c.MeasureChanged }

// IsOpen reports whether the change is a regression that has not recovered.
func (c Change) IsOpen() bool { return c.IsRegression() && c.RecoveredAt == nil }

// Sentence says what happened, in plain words. Dates are in UTC.
func (c Change) Sentence() string {
	points := int(math.Round(math.Abs(c.After-c.Before) * 100))
	verb := map[Direction]string{Drop: "dropped", Rise: "rose"}[c.Direction]
	s := fmt.Sprintf("%s %s %d points", Preview(c.AgentName, 60), verb, points)
	if c.DatasetName != "" {
		s += " in " + Preview(c.DatasetName, 60)
	}
	s += " on " + c.StartedAt.UTC().Format("2 January")
	switch {
	case c.MeasureChanged:
		return s + ", because the measure changed: its graders or cases differ, and those that stayed did not move."
	case len(c.LabelsChanged) == 0:
		return s + "."
	}
	// A commit changes with most runs, so it says the least and comes last.
	keys := slices.SortedFunc(maps.Keys(c.LabelsChanged), func(a, b string) int {
		return cmp.Or(cmp.Compare(Unit(a == "commit"), Unit(b == "commit")), cmp.Compare(a, b))
	})
	clauses := make([]string, 0, 2)
	for _, key := range keys[:min(2, len(keys))] {
		l := c.LabelsChanged[key]
		clauses = append(clauses,
			fmt.Sprintf("the %s changed from %s to %s", key, Preview(cmp.Or(l.From, "none"), 60), Preview(cmp.Or(l.To, "none"), 60)))
	}
	return s + ", when " + strings.Join(clauses, " and ") + "."
}
