package trace

import (
	"cmp"

	"evalboard/app/eval"
)

// Role is what a span stands for.
type Role string

// The roles. Most spans have none.
const (
	ModelSpan Role = "model"
	ToolSpan  Role = "tool"
	AgentSpan Role = "agent"
	// plainSpan is a convention's word that a span is none of the above, whatever it looks like.
	plainSpan Role = "step"
)

// convention is how one family of instrumentation writes its spans. Real spans mix
// conventions, so each question goes to all of them, and the first answer wins.
type convention struct {
	role     func(*Span) Role
	messages func(*Span) (in, out []message)
	tool     func(*Span) toolRun
	// usage reads tokens that are not in attributes of their own.
	usage func(*Span) (prompt, output int64)
	keys  attributeKeys
}

// attributeKeys lists where a convention keeps plain values.
type attributeKeys struct {
	session, agent, model, provider      []string
	prompt, output, cacheRead, cacheMade []string
}

// toolRun is what a tool span says.
type toolRun struct {
	id, name, args, result string
}

// conventions is in order of precedence. To support another, add its file and list it here.
var conventions = []convention{adk, openInference, vercel, openLLMetry, strands, genAI}

// keys is every convention's attribute keys, with the standard's first.
var keys = func() (all attributeKeys) {
	all.session = []string{"agentevals.session_name"}
	for i := range conventions {
		k := conventions[len(conventions)-1-i].keys
		all.session = append(all.session, k.session...)
		all.agent = append(all.agent, k.agent...)
		all.model = append(all.model, k.model...)
		all.provider = append(all.provider, k.provider...)
		all.prompt = append(all.prompt, k.prompt...)
		all.output = append(all.output, k.output...)
		all.cacheRead = append(all.cacheRead, k.cacheRead...)
		all.cacheMade = append(all.cacheMade, k.cacheMade...)
	}
	return all
}()

// Role says what the span stands for, or "".
func (s *Span) Role() Role {
	for _, c := range conventions {
		if role := c.role(s); role == plainSpan {
			break
		} else if role != "" {
			return role
		}
	}
	return ""
}

// SessionKey names the span's session, if it does. A lower rank is the stronger claim.
func (s *Span) SessionKey() (name string, rank int) {
	for rank, key := range keys.session {
		if name := s.Attr(key); name != "" {
			return eval.Head(name, eval.MaxNameBytes/4), rank
		}
	}
	return "", len(keys.session)
}

func (s *Span) messages() (in, out []message) {
	for _, c := range conventions {
		if c.messages == nil || (len(in) > 0 && len(out) > 0) {
			continue
		}
		moreIn, moreOut := c.messages(s)
		if len(in) == 0 && hasContent(moreIn) {
			in = moreIn
		}
		if len(out) == 0 && hasContent(moreOut) {
			out = moreOut
		}
	}
	return in, out
}

func hasContent(messages []message) bool {
	for _, m := range messages {
		if m.text != "" || len(m.calls) > 0 || len(m.results) > 0 {
			return true
		}
	}
	return false
}

func (s *Span) tool() (run toolRun) {
	for _, c := range conventions {
		t := c.tool(s)
		run = toolRun{
			id:     cmp.Or(run.id, t.id),
			name:   cmp.Or(run.name, t.name),
			args:   cmp.Or(run.args, t.args),
			result: cmp.Or(run.result, t.result),
		}
	}
	run.name = cmp.Or(run.name, eval.Clean(s.Name))
	return run
}

func (s *Span) usage() eval.Tokens {
	t := eval.Tokens{Prompt: s.Attrs.Int(keys.prompt...), Output: s.Attrs.Int(keys.output...),
		CacheRead: s.Attrs.Int(keys.cacheRead...), CacheCreation: s.Attrs.Int(keys.cacheMade...)}
	for _, c := range conventions {
		if c.usage != nil && t.Prompt+t.Output == 0 {
			t.Prompt, t.Output = c.usage(s)
		}
	}
	t.Total = t.Prompt + t.Output
	return t
}

// said makes a one-message list of plain text, or nil for none.
func said(role, text string) []message {
	if text == "" {
		return nil
	}
	return []message{{role: role, text: text}}
}
