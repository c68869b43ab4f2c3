package trace

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

const openInferenceKind = "openinference.span.kind"

// openInference is Arize's convention, which flattens messages into indexed attributes.
var openInference = convention{
	role: func(s *Span) Role {
		switch kind := strings.ToUpper(s.Attrs.Text(openInferenceKind)); {
		case kind == "":
			return ""
		case kind == "LLM":
			return ModelSpan
		case kind == "TOOL":
			return ToolSpan
		case kind == "AGENT", kind == "CHAIN" && s.Parent == "":
			return AgentSpan
		}
		return plainSpan
	},
	messages: func(s *Span) (in, out []message) {
		if !s.Attrs.Has(openInferenceKind) {
			return nil, nil
		}
		in = openInferenceMessages(s.Attrs, "llm.input_messages.", userRole)
		out = openInferenceMessages(s.Attrs, "llm.output_messages.", assistantRole)
		if len(in)+len(out) > 0 {
			return in, out
		}
		input, output := s.Attrs.Text("input.value"), s.Attrs.Text("output.value")
		if input == "__REDACTED__" {
			return nil, nil
		}
		if messages := gjson.Get(input, "messages"); messages.IsArray() {
			return parseMessages(messages, userRole), parseMessages(gjson.Get(output, "choices.0.message"), assistantRole)
		}
		return said(userRole, input), said(assistantRole, output)
	},
	tool: func(s *Span) toolRun {
		return toolRun{
			id:     s.Attrs.Text("tool_call.id", "tool.id"),
			name:   s.Attrs.Text("tool.name"),
			args:   s.Attrs.Text("input.value"),
			result: s.Attrs.Text("output.value"),
		}
	},
	keys: attributeKeys{
		agent:     []string{"agent.name"},
		model:     []string{"llm.model_name"},
		provider:  []string{"llm.provider", "llm.system"},
		prompt:    []string{"llm.token_count.prompt"},
		output:    []string{"llm.token_count.completion"},
		cacheRead: []string{"llm.token_count.prompt_details.cache_read"},
		cacheMade: []string{"llm.token_count.prompt_details.cache_write"},
	},
}

func openInferenceMessages(attrs Attrs, prefix, defaultRole string) []message {
	var messages []message
	for _, fields := range indexed(attrs, prefix) {
		m := message{role: cmp.Or(normalRole(fields.Text("message.role")), defaultRole)}
		if content := fields.Text("message.content"); content != "" {
			m.addContent(textOrParts(content), fields.Text("message.tool_call_id"))
		} else {
			for _, part := range indexed(fields, "message.contents.") {
				if part.Text("message_content.type") != "reasoning" {
					m.addText(part.Text("message_content.text"))
				}
			}
			m.addContent(gjson.Result{}, fields.Text("message.tool_call_id"))
		}
		for _, call := range indexed(fields, "message.tool_calls.") {
			m.calls = append(m.calls,
				rawCall{call.Text("tool_call.id"), call.Text("tool_call.function.name"), call.Text("tool_call.function.arguments")})
		}
		messages = append(messages, m)
	}
	return messages
}
