package eval

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Status is the outcome of one result, or of a run as a whole.
type Status string

// Only Passed and Failed results have a score.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Errored Status = "errored"
	Skipped Status = "skipped"
	Pending Status = "pending"
)

// Statuses lists every outcome.
var Statuses = []Status{Passed, Failed, Errored, Pending, Skipped}

// DefaultThreshold is the score at which a result passes unless its grader says otherwise.
const DefaultThreshold = 0.5

// Epsilon absorbs floating-point error where a rule compares with a stated boundary.
const Epsilon = 1e-9

// NoItem is the Item of a result that has no conversation behind it.
const NoItem = -1

// Result is one grader's judgement of one try at one case.
type Result struct {
	// Seq is the result's position in its run.
	Seq    int      `json:"-"`
	Part   int      `json:"part"`
	Item   int      `json:"item"`
	CaseID string   `json:"caseId"`
	Trial  int      `json:"trial"`
	Grader string   `json:"grader"`
	Status Status   `json:"status"`
	Score  *float64 `json:"score"`
	// Reasoning explains the score, or why there is none.
	Reasoning string `json:"reasoning"`
	// Measure fingerprints the grader's options and the case's reference, so
	// that results can be told apart when the yardstick changed.
	Measure int32   `json:"measure,omitzero"`
	Detail  Detail  `json:"detail,omitzero"`
	Review  *Review `json:"review,omitzero"`
}

// Detail is the evidence behind a result.
type Detail struct {
	TraceID     string       `json:"traceId,omitempty"`
	PerTurn     []*float64   `json:"perTurn,omitempty"`
	Comparisons []Comparison `json:"comparisons,omitempty"`
	DurationMS  float64      `json:"durationMs,omitzero"`
	JudgeModel  string       `json:"judgeModel,omitempty"`
	JudgeTokens int          `json:"judgeTokens,omitzero"`
	// JudgeReply is a reply that could not be read, as it came.
	JudgeReply string `json:"judgeReply,omitempty"`
	// Metadata is whatever the sender or a code grader attached.
	Metadata JSON `json:"metadata,omitzero"`
}

// Comparison is one turn's expected and actual tool calls.
type Comparison struct {
	TurnID   string     `json:"invocation_id"`
	Expected []ToolCall `json:"expected"`
	Actual   []ToolCall `json:"actual"`
	Matched  bool       `json:"matched"`
	// Note names a missing or extra turn.
	Note string `json:"note,omitempty"`
}

// SetScore scores the result, and passes it at the threshold.
func (r *Result) SetScore(score, threshold float64) {
	r.SetVerdict(score, score >= threshold-Epsilon)
}

// SetVerdict scores the result with a verdict decided elsewhere.
func (r *Result) SetVerdict(score float64, pass bool) {
	r.Score, r.Status = &score, Failed
	if pass {
		r.Status = Passed
	}
}

// SetUnscored leaves the result without a score, for the given reason.
func (r *Result) SetUnscored(status Status, reason string) {
	r.Score, r.Status, r.Reasoning = nil, status, reason
}

// Pass is the verdict of a scored result, else nil.
func (r *Result) Pass() *bool {
	if r.Score == nil {
		return nil
	}
	return new(r.Status == Passed)
}

// Counts reports whether the result counts toward its run's score. A second opinion does not.
func (r *Result) Counts() bool { return r.Review == nil || !r.Review.SecondOpinion }

// AwaitsMachine reports whether a background grader has yet to score the result.
func (r *Result) AwaitsMachine() bool { return r.Status == Pending && r.Review == nil }

// AwaitsPerson reports whether the result is in the review queue.
func (r *Result) AwaitsPerson() bool { return r.Status == Pending && r.Review != nil }

// CheckScore refuses a score outside 0..1.
func CheckScore(field string, score float64) error {
	if math.IsNaN(score) || score < 0 || score > 1 {
		return FieldErrorf(field, "must be between 0 and 1, not %v", score)
	}
	return nil
}

// SentGrade is a ready-made grade from an agent, a script or a target.
type SentGrade struct {
	GraderID  string   `json:"graderId"`
	CaseID    Loose    `json:"caseId,omitempty"`
	Trial     int      `json:"trial,omitzero"`
	Score     *float64 `json:"score,omitzero" doc:"0 to 1; alone, it passes at 0.5"`
	Pass      *bool    `json:"pass,omitzero" doc:"Alone, it scores 1 or 0"`
	Error     string   `json:"error,omitempty" doc:"Why the grader could not score"`
	Status    Status   `json:"status,omitempty" doc:"Needed only for skipped"`
	Reasoning string   `json:"reasoning,omitempty"`
	Metadata  JSON     `json:"metadata,omitzero"`
}

// SentGrades is a run's ready-made grades.
type SentGrades []SentGrade

// UnmarshalJSONFrom enforces MaxResultsPerRun while it reads.
func (g *SentGrades) UnmarshalJSONFrom(dec *jsontext.Decoder) (err error) {
	*g, err = DecodeList(dec, MaxResultsPerRun, func(grade *SentGrade) error { return RequireName("graderId", grade.GraderID) })
	return err
}

// Result checks the grade and converts it.
func (g *SentGrade) Result() (Result, error) {
	r := Result{Item: NoItem, CaseID: string(g.CaseID), Trial: g.Trial, Grader: g.GraderID, Reasoning: g.Reasoning}
	if !IsNull(g.Metadata) {
		r.Detail.Metadata = g.Metadata
	}
	if err := cmp.Or(RequireName("graderId", g.GraderID), CheckName("caseId", r.CaseID)); err != nil {
		return r, err
	}
	if g.Trial < 0 || g.Trial > math.MaxInt32 {
		return r, FieldErrorf("trial", "must be between 0 and %d", math.MaxInt32)
	}
	switch {
	case g.Error != "" || g.Status == Errored:
		r.SetUnscored(Errored, cmp.Or(g.Error, g.Reasoning))
	case g.Status == Skipped:
		r.Status = Skipped
	case g.Score != nil && g.Pass != nil:
		r.SetVerdict(*g.Score, *g.Pass)
	case g.Score != nil:
		r.SetScore(*g.Score, DefaultThreshold)
	case g.Pass != nil:
		r.SetVerdict(Unit(*g.Pass), *g.Pass)
	default:
		return r, FieldErrorf("score", `give a score, pass or error, or status "skipped"`)
	}
	if r.Score != nil {
		return r, CheckScore("score", *r.Score)
	}
	return r, nil
}

// Loose is text that senders may also write as a number or boolean.
type Loose string

// UnmarshalJSON accepts any scalar.
func (l *Loose) UnmarshalJSON(data []byte) error {
	if kind := JSON(data).Kind(); kind == '{' || kind == '[' {
		return Errorf(Invalid, "must be a string")
	}
	*l = Loose(Text(data))
	return nil
}

// Unit is 1 for true and 0 for false.
func Unit(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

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
