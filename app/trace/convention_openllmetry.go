package trace

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// openLLMetry is Traceloop's convention. From 0.55 its model spans follow genAI; before, they were indexed.
var openLLMetry = convention{
	role: func(s *Span) Role {
		switch s.Attrs.Text("traceloop.span.kind", "llm.request.type") {
		case "tool":
			return ToolSpan
		case "agent", "workflow":
			return AgentSpan
		case "chat", "completion":
			return ModelSpan
		case "task", "embedding", "rerank":
			return plainSpan
		}
		return ""
	},
	messages: func(s *Span) (in, out []message) {
		if input := s.Attrs.Text("traceloop.entity.input"); input != "" {
			return said(userRole, gjson.Get(input, "args.0").Str), said(assistantRole,
				gjson.Parse(s.Attrs.Text("traceloop.entity.output")).Str)
		}
		return openLLMetryMessages(s.Attrs, "gen_ai.prompt.", userRole), openLLMetryMessages(s.Attrs, "gen_ai.completion.", assistantRole)
	},
	tool: func(s *Span) toolRun {
		args := s.Attrs.Text("traceloop.entity.input")
		if kwargs := gjson.Get(args, "kwargs"); kwargs.IsObject() {
			if first := gjson.Get(args, "args.0"); first.IsObject() && len(kwargs.Map()) == 0 {
				kwargs = first
			}
			args = kwargs.Raw
		}
		return toolRun{name: s.Attrs.Text("traceloop.entity.name"), args: args, result: s.Attrs.Text("traceloop.entity.output")}
	},
	keys: attributeKeys{
		session:   []string{"traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"},
		agent:     []string{"traceloop.workflow.name"},
		cacheRead: []string{"gen_ai.usage.cache_read_input_tokens"},
		cacheMade: []string{"gen_ai.usage.cache_creation_input_tokens"},
	},
}

func openLLMetryMessages(attrs Attrs, prefix, defaultRole string) []message {
	var messages []message
	for _, fields := range indexed(attrs, prefix) {
		m := message{role: cmp.Or(normalRole(fields.Text("role")), defaultRole)}
		if content := fields.Text("content"); content != "null" {
			m.addContent(textOrParts(content), fields.Text("tool_call_id"))
		}
		for _, call := range indexed(fields, "tool_calls.") {
			m.calls = append(m.calls,
				rawCall{call.Text("id"), call.Text("name", "function.name"), call.Text("arguments", "function.arguments")})
		}
		messages = append(messages, m)
	}
	return messages
}
