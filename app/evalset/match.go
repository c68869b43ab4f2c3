package evalset

import (
	"fmt"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"evalboard/app/eval"
)

// Matcher finds the case that a conversation was a try at.
type Matcher struct {
	set       *eval.EvalSet
	byID      map[string]*eval.Case
	byOpening map[string][]*eval.Case
}

// NewMatcher indexes the set.
func NewMatcher(set *eval.EvalSet) *Matcher {
	m := &Matcher{set, set.Index(), map[string][]*eval.Case{}}
	for i := range set.Cases {
		key := FoldQuestion(set.Cases[i].Opening)
		m.byOpening[key] = append(m.byOpening[key], &set.Cases[i])
	}
	return m
}

// FoldQuestion makes two spellings of a question equal: letter case and white space do not count.
func FoldQuestion(text string) string {
	return strings.Join(strings.Fields(cases.Fold().String(norm.NFC.String(text))), " ")
}

// Match picks by the case id that the trace names, else by its opening question; a lone
// case always applies. Without a match it says why: no case is ever taken as a fallback.
func (m *Matcher) Match(caseID string, turns []eval.Turn) (c *eval.Case, whyNot string) {
	switch {
	case m.byID[caseID] != nil:
		return m.byID[caseID], ""
	case len(m.set.Cases) == 1:
		return &m.set.Cases[0], ""
	case caseID != "":
		return nil, fmt.Sprintf("The trace names case %q, which the eval set does not have.", caseID)
	case len(turns) == 0:
		return nil, "The trace has no turns."
	}
	candidates := m.byOpening[FoldQuestion(turns[0].User)]
	if len(candidates) == 0 {
		return nil, fmt.Sprintf("None of the eval set's %d cases opens with this trace's question.", len(m.set.Cases))
	}
	if len(candidates) == 1 {
		return candidates[0], ""
	}
	for _, candidate := range candidates {
		if len(candidate.Turns) == len(turns) {
			if c != nil {
				c = nil
				break
			}
			c = candidate
		}
	}
	if c == nil {
		whyNot = fmt.Sprintf("%d cases open with this trace's question; name one in the agentevals.eval.case.id attribute.",
			len(candidates))
	}
	return c, whyNot
}
