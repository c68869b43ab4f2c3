package trace

import (
	"cmp"
	"slices"

	"evalboard/app/eval"
)

// step is a model call, tool run or agent span, placed among the others.
type step struct {
	*Span
	role   Role
	parent *step
	// models are the model spans right below the step.
	models []*step
	// root and agent are the outermost and innermost agent spans around the step.
	root, agent *step
	inTool      bool

	in, out []message
	usage   eval.Tokens
}

// steps is what the spans of one trace amount to.
type steps struct {
	calls, tools, agents []*step
	// depth is each span's distance from its root, in the order of the spans.
	depth []int
}

func byStart(a, b *Span) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(a.ID, b.ID))
}

// findSteps reads one trace. A span whose parent is absent is a root.
func findSteps(spans []*Span) steps {
	index := make(map[string]int, len(spans))
	for i, s := range spans {
		index[s.ID] = i
	}
	children := make([][]int, len(spans))
	type visit struct {
		span, depth int
		above       *step
	}
	var queue []visit
	for i, s := range spans {
		if parent, ok := index[s.Parent]; ok && parent != i {
			children[parent] = append(children[parent], i)
		} else {
			queue = append(queue, visit{span: i})
		}
	}
	found := steps{depth: make([]int, len(spans))}
	var all []*step
	for ; len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		found.depth[v.span] = v.depth
		if role := spans[v.span].Role(); role != "" {
			v.above = newStep(spans[v.span], role, v.above)
			all = append(all, v.above)
		}
		for _, child := range children[v.span] {
			queue = append(queue, visit{child, v.depth + 1, v.above})
		}
	}
	found.collect(all)
	return found
}

func newStep(span *Span, role Role, parent *step) *step {
	s := &step{Span: span, role: role, parent: parent}
	if parent != nil {
		if role == ModelSpan {
			parent.models = append(parent.models, s)
		}
		s.root = parent.root
		s.agent = parent.agent
		s.inTool = parent.inTool || parent.role == ToolSpan
	}
	if role == AgentSpan {
		s.root, s.agent = cmp.Or(s.root, s), s
	}
	return s
}

// collect sorts steps, given parents first, into calls, tools and agents.
func (f *steps) collect(all []*step) {
	for _, s := range all {
		switch {
		case s.role == ToolSpan:
			f.tools = append(f.tools, s)
		case s.role == ModelSpan && (s.parent == nil || s.parent.role != ModelSpan):
			f.calls = append(f.calls, s.modelCalls()...)
		case s.root == s:
			f.agents = append(f.agents, s)
		}
	}
	// An agent span repeats what its model calls say, so it is heard only where they are silent.
	spoke, counted := map[*step]bool{}, map[*step]bool{}
	for _, call := range f.calls {
		spoke[call.root] = spoke[call.root] || len(call.in) > 0
		counted[call.root] = counted[call.root] || call.usage.Total > 0
	}
	for _, agent := range f.agents {
		if !spoke[agent] {
			agent.in, agent.out = agent.messages()
		}
		if !counted[agent] {
			agent.usage = agent.Span.usage()
		}
		if len(agent.in) > 0 || agent.usage.Total > 0 {
			f.calls = append(f.calls, agent)
		}
	}
}

// modelCalls resolves nested model spans. Several layers of instrumentation around one
// call are one call, with the outermost's messages and timing and the deepest's tokens.
// A span around several calls is only their wrapper, unless it alone has the content.
func (s *step) modelCalls() []*step {
	var inner []*step
	s.in, s.out = s.messages()
	if len(s.models) == 1 && len(s.models[0].models) == 0 && len(s.in) > 0 && len(s.out) > 0 {
		s.usage = s.models[0].Span.usage() // the inner layer's messages would go unused
	} else {
		for _, child := range s.models {
			inner = append(inner, child.modelCalls()...)
		}
	}
	answered := 0
	for _, call := range inner {
		s.usage.Add(call.usage)
		if len(call.out) > 0 {
			answered++
		}
	}
	if answered > 1 || (len(inner) > 1 && len(s.in) == 0) {
		return inner
	}
	for _, call := range inner {
		if len(s.in) == 0 {
			s.in = call.in
		}
		if len(s.out) == 0 {
			s.out = call.out
		}
	}
	if s.usage.Total == 0 {
		s.usage = s.Span.usage()
	}
	return []*step{s}
}

func sortSteps(list []*step) {
	slices.SortFunc(list, func(a, b *step) int { return byStart(a.Span, b.Span) })
}

// questions returns what the user said in the call's input.
func (s *step) questions() []string {
	var texts []string
	for _, m := range s.in {
		if m.isQuestion() {
			texts = append(texts, m.text)
		}
	}
	return texts
}

// isQuestion tells a user's message from tool results, which some APIs send in the user's role.
func (m message) isQuestion() bool { return m.role == userRole && m.text != "" && len(m.results) == 0 }

// sinceQuestion returns the input that follows the user's last message.
func (s *step) sinceQuestion() []message {
	for i, m := range slices.Backward(s.in) {
		if m.isQuestion() {
			return s.in[i+1:]
		}
	}
	return s.in
}

func (s *step) agentName() string {
	if s.agent == nil {
		return ""
	}
	return cmp.Or(s.agent.Attrs.Text("gen_ai.agent.name"), s.agent.Name)
}
