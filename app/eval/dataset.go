package eval

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// DatasetRef names a dataset, and the version of its content if it has any.
type DatasetRef struct {
	Key     int64  `json:"-"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
}

// Dataset is a named suite of cases. Version is its current content.
type Dataset struct {
	DatasetRef
	OrgID     string `json:"orgId"`
	CaseCount int    `json:"caseCount"`
	// MustPass lists the cases whose failure always fails the gate.
	MustPass []string `json:"mustPass"`
	Sample   bool     `json:"sample"`
}

// DatasetVersion is one content that a dataset has had.
type DatasetVersion struct {
	Version   string    `json:"version"`
	CaseCount int       `json:"caseCount"`
	CreatedAt time.Time `json:"createdAt"`
}

// EvalSet is one version of a dataset's content.
type EvalSet struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Cases []Case `json:"cases"`
	// Document is the set in ADK's format, with whatever else its author put in it.
	Document JSON `json:"document"`
}

// Ref names the set and its version.
func (s *EvalSet) Ref() DatasetRef {
	canonical := s.Document.Clone()
	_ = canonical.Canonicalize(Lenient) // at worst, equal sets get two versions
	sum := sha256.Sum256(canonical)
	return DatasetRef{ID: s.ID, Name: s.Name, Version: hex.EncodeToString(sum[:8])}
}

// Index maps case ids to cases. It is empty for a nil set.
func (s *EvalSet) Index() map[string]*Case {
	index := map[string]*Case{}
	if s != nil {
		for i := range s.Cases {
			index[s.Cases[i].ID] = &s.Cases[i]
		}
	}
	return index
}

// Case is a golden conversation.
type Case struct {
	ID    string         `json:"id"`
	Turns []ExpectedTurn `json:"turns"`
	// Opening is the first user message. A simulated conversation has only this.
	Opening  string   `json:"opening"`
	Rubrics  []Rubric `json:"rubrics,omitempty"`
	MustPass bool     `json:"mustPass,omitzero"`
}

// ExpectedTurn is a turn of a golden conversation.
type ExpectedTurn struct {
	Turn
	// HasReply and HasCalls tell an absent reference from an empty one.
	HasReply bool     `json:"hasReply"`
	HasCalls bool     `json:"hasCalls"`
	Rubrics  []Rubric `json:"rubrics,omitempty"`
}
