package eval

import (
	"slices"
	"time"
)

// Review is the human side of a result: who was asked for, and what they said.
type Review struct {
	QueueID     string    `json:"queueId"`
	RequestedAt time.Time `json:"requestedAt"`
	Reviewers   int       `json:"reviewers"`
	Rubric      string    `json:"rubric,omitempty"`
	// SecondOpinion marks a review asked for after the run finished.
	SecondOpinion bool `json:"secondOpinion,omitzero"`
	// Grades holds every grade given, corrected ones included, oldest first.
	Grades []HumanGrade `json:"grades"`
}

// HumanGrade is one person's grade.
type HumanGrade struct {
	ReviewerID string    `json:"reviewerId"`
	Reviewer   string    `json:"reviewer"`
	At         time.Time `json:"at"`
	Score      float64   `json:"score"`
	Pass       bool      `json:"pass"`
	Reasoning  string    `json:"reasoning"`
	// Blind marks a grade made in the queue, where no other score is shown.
	Blind     bool `json:"blind"`
	Corrected bool `json:"corrected,omitzero"`
}

// Standing returns the grades that no correction has replaced.
func (r *Review) Standing() []HumanGrade {
	var standing []HumanGrade
	for _, g := range r.Grades {
		if !g.Corrected {
			standing = append(standing, g)
		}
	}
	return standing
}

// GradedBy reports whether the reviewer has a standing grade.
func (r *Review) GradedBy(reviewerID string) bool {
	return slices.ContainsFunc(r.Standing(), func(g HumanGrade) bool { return g.ReviewerID == reviewerID })
}
