package trace

import (
	"cmp"
	"slices"
	"sort"

	"evalboard/app/eval"
)

// turnSteps is the work of one turn.
type turnSteps struct {
	// lead is the call that first heard the user's message.
	lead         *step
	questions    []string
	calls, tools []*step
	replied      bool
}

// splitTurns divides calls and tool runs, both in time order, into turns.
func splitTurns(calls, tools []*step) []*turnSteps {
	var turns []*turnSteps
	var early []*step
	for _, call := range calls {
		questions := call.questions()
		if len(questions) > 0 && (len(turns) == 0 || turns[len(turns)-1].endsAt(call, questions)) {
			turns = append(turns, &turnSteps{lead: call, questions: questions, calls: early})
			early = nil
		}
		if len(turns) == 0 {
			early = append(early, call)
			continue
		}
		turn := turns[len(turns)-1]
		turn.calls = append(turn.calls, call)
		if len(call.out) > 0 && !call.inTool {
			turn.replied = len(call.out[len(call.out)-1].calls) == 0
		}
	}
	for _, tool := range tools {
		if len(turns) > 0 {
			after := sort.Search(len(turns), func(i int) bool { return turns[i].start() > tool.Start })
			turn := turns[max(after-1, 0)]
			turn.tools = append(turn.tools, tool)
		}
	}
	return turns
}

// start is when the turn began: with its agent span, unless that span holds earlier turns too.
func (t *turnSteps) start() int64 {
	if agent := t.lead.agent; agent != nil && (len(t.questions) == 1 || t.firstInAgent()) {
		return agent.Start
	}
	return t.lead.Start
}

func (t *turnSteps) firstInAgent() bool {
	models := t.lead.agent.models
	return len(models) == 0 || models[0] == t.lead
}

// endsAt reports whether the call brings a new message from the user.
func (t *turnSteps) endsAt(call *step, questions []string) bool {
	sameRoot := call.root != nil && call.root == t.lead.root
	gained := len(questions) > len(t.questions) && slices.Equal(questions[:len(t.questions)], t.questions)
	repeated := questions[len(questions)-1] == t.questions[len(t.questions)-1]
	switch {
	case call.inTool, sameRoot && call.agentName() != t.lead.agentName():
		return false // a tool's or a sub-agent's own call
	case gained:
		return true
	case sameRoot:
		// Inside one agent span, only a later invocation of the same agent is a new turn.
		return call.agent != t.lead.agent && t.replied && len(call.sinceQuestion()) == 0
	case repeated:
		// Asked again without history, as opposed to retried or continued after a tool.
		return t.replied && len(call.sinceQuestion()) == 0
	}
	return true
}

// transcript reads the turn. Calls and their order come from the model's own
// output, because tool spans go missing, repeat and tie on time.
func (t *turnSteps) transcript() eval.Turn {
	turn := eval.Turn{ID: t.lead.ID, User: t.questions[len(t.questions)-1], Calls: []eval.ToolCall{}}
	if agent := t.lead.agent; agent != nil && t.firstInAgent() {
		turn.ID = agent.ID
	}
	var history []rawCall
	for _, call := range t.calls {
		var results []rawCall
		for _, m := range slices.Concat(call.sinceQuestion(), call.out) {
			results = append(results, m.results...)
		}
		if !call.inTool && len(results) >= len(history) {
			history = results
		}
		for _, m := range call.out {
			for _, c := range m.calls {
				turn.Calls = append(turn.Calls, eval.ToolCall{ID: c.id, Name: c.name, Args: eval.Arguments(c.value)})
			}
			if m.text != "" && m.role == assistantRole && !call.inTool {
				turn.Reply = m.text
			}
		}
	}
	t.addResults(&turn, history)
	return turn
}

// addResults gives each call its result, from the tool's span or else the later history.
func (t *turnSteps) addResults(turn *eval.Turn, history []rawCall) {
	fromSpans := len(turn.Calls) == 0
	runs := make([]toolRun, len(t.tools))
	waiting := map[string][]int{}
	for i, tool := range t.tools {
		runs[i] = tool.tool()
		args := eval.Arguments(runs[i].args)
		if fromSpans {
			turn.Calls = append(turn.Calls, eval.ToolCall{ID: cmp.Or(runs[i].id, tool.ID), Name: runs[i].name, Args: args})
		}
		for _, key := range matchKeys(cmp.Or(runs[i].id, tool.ID), runs[i].name, args) {
			waiting[key] = append(waiting[key], i)
		}
	}
	used, matched := make([]bool, len(runs)), make([]bool, len(turn.Calls))
	for strength := range 3 {
		for i := range turn.Calls {
			call := &turn.Calls[i]
			if matched[i] {
				continue
			}
			key := matchKeys(call.ID, call.Name, call.Args)[strength]
			for ; len(waiting[key]) > 0 && !matched[i]; waiting[key] = waiting[key][1:] {
				if run := waiting[key][0]; !used[run] {
					used[run], matched[i] = true, true
					call.Result, call.Failed = resultValue(runs[run].result), t.tools[run].Failed
				}
			}
		}
	}
	byID := map[string]string{}
	for _, result := range history {
		byID[result.id] = result.value
	}
	for i := range turn.Calls {
		switch call := &turn.Calls[i]; {
		case call.Result != nil:
		case call.ID != "" && byID[call.ID] != "":
			call.Result = resultValue(byID[call.ID])
		case len(history) == len(turn.Calls):
			call.Result = resultValue(history[i].value)
		}
	}
}

// matchKeys are the ways to pair a call with a tool span, surest first.
func matchKeys(id, name string, args eval.JSON) [3]string {
	return [3]string{"id " + id, "call " + name + canonical(args), "name " + name}
}

func canonical(v eval.JSON) string {
	v = v.Clone()
	_ = v.Canonicalize(eval.Lenient) // on failure it stays as written
	return string(v)
}
