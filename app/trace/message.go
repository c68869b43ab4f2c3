package trace

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"evalboard/app/eval"
)

const (
	userRole      = "user"
	assistantRole = "assistant"
	toolRole      = "tool"
)

// message is a chat message of any convention.
type message struct {
	role    string
	text    string
	calls   []rawCall
	results []rawCall
}

// rawCall is a tool call or result as written. Histories repeat on every model
// call, so values are parsed only when a transcript needs them.
type rawCall struct{ id, name, value string }

func normalRole(role string) string {
	role = strings.ToLower(role)
	switch role {
	case "human":
		return userRole
	case "model", "ai":
		return assistantRole
	case "function":
		return toolRole
	}
	return role
}

// textOf is a string's content, or any other value's JSON. Null is "".
func textOf(v gjson.Result) string {
	switch v.Type {
	case gjson.String:
		return eval.Clean(v.Str)
	case gjson.Null:
		return ""
	default:
		return v.Raw
	}
}

// member returns the first of the keys that an object has.
func member(v gjson.Result, keys ...string) gjson.Result {
	for _, key := range keys {
		if m := v.Get(key); m.Type != gjson.Null {
			return m
		}
	}
	return gjson.Result{}
}

// parseMessages reads a list of messages, or one, in any of the shapes in use:
// GenAI parts, OpenAI, Anthropic, Gemini, Bedrock and the Vercel AI SDK.
func parseMessages(list gjson.Result, defaultRole string) []message {
	var messages []message
	for _, v := range list.Array() {
		if v.Type == gjson.String && strings.HasPrefix(v.Str, "{") {
			v = gjson.Parse(v.Str)
		}
		if !v.IsObject() {
			continue
		}
		m := message{role: defaultRole}
		var content gjson.Result
		var callID string
		for key, value := range v.ForEach {
			switch key.Str {
			case "role":
				m.role = cmp.Or(normalRole(value.Str), defaultRole)
			case "parts", "content":
				if value.Type != gjson.Null {
					content = value
				}
			case "tool_calls", "toolCalls":
				m.addCalls(value)
			case "tool_call_id":
				callID = value.Str
			}
		}
		m.addContent(content, callID)
		messages = append(messages, m)
	}
	return messages
}

// addContent adds text or a list of parts. Plain content of a tool message is that call's result.
func (m *message) addContent(content gjson.Result, callID string) {
	if content.IsArray() {
		for _, part := range content.ForEach {
			m.addPart(part)
		}
	} else {
		m.addText(textOf(content))
	}
	if m.role == toolRole && len(m.results) == 0 && len(m.calls) == 0 {
		m.results = []rawCall{{id: callID, value: cmp.Or(m.text, textOf(content))}}
	}
}

func (m *message) addText(text string) {
	if m.text != "" && text != "" {
		m.text += " "
	}
	m.text += text
}

func (m *message) addPart(part gjson.Result) {
	if part.Type == gjson.String {
		m.addText(textOf(part))
		return
	}
	switch part.Get("type").Str {
	case "tool_call", "tool-call", "tool_use", "function_call":
		m.addCall(part)
	case "tool_call_response", "tool-result", "tool_result", "function_call_output":
		m.addResult(part)
	case "text", "input_text", "output_text":
		m.addText(textOf(member(part, "content", "text")))
	case "":
		if call := member(part, "function_call", "functionCall", "toolUse"); call.IsObject() {
			m.addCall(call)
		} else if result := member(part, "function_response", "functionResponse", "toolResult"); result.IsObject() {
			m.addResult(result)
		} else if !part.Get("thought").Bool() {
			m.addText(textOf(part.Get("text")))
		}
	}
}

func (m *message) addCalls(list gjson.Result) {
	for _, call := range list.Array() {
		m.addCall(call)
	}
}

var callIDKeys = []string{"call_id", "id", "toolCallId", "toolUseId", "tool_use_id"}

func (m *message) addCall(v gjson.Result) {
	call := rawCall{id: textOf(member(v, callIDKeys...))}
	if function := v.Get("function"); function.IsObject() {
		v = function
	}
	call.name = textOf(member(v, "name", "toolName"))
	call.value = textOf(member(v, "arguments", "args", "input"))
	if call.name != "" {
		m.calls = append(m.calls, call)
	}
}

func (m *message) addResult(v gjson.Result) {
	m.results = append(m.results, rawCall{id: textOf(member(v, callIDKeys...)), name: textOf(member(v, "name", "toolName")),
		value: textOf(member(v, "response", "result", "output", "content"))})
}

// resultValue reads a tool's result, without the wrapper that its framework put around it.
func resultValue(text string) eval.JSON {
	v := gjson.Parse(text)
	switch {
	case v.IsArray() && v.Get("#").Int() == 1 && !v.Get("0.type").Exists():
		text = cmp.Or(textOf(member(v, "0.json", "0.text")), text) // Strands
	case v.IsObject() && v.Get("value").Exists() &&
		slices.Contains([]string{"json", "text", "error-text", "error-json"}, v.Get("type").Str):
		text = textOf(v.Get("value")) // Vercel AI SDK
	case v.IsObject() && v.Get("output.lc").Exists():
		text = textOf(v.Get("output.kwargs.content")) // LangChain
	}
	return eval.Value(text)
}

// indexed groups attributes named prefix + N + "." + rest by N, in numeric order, keyed by rest.
func indexed(attrs Attrs, prefix string) []Attrs {
	groups := map[int]Attrs{}
	for _, a := range attrs {
		if rest, ok := strings.CutPrefix(a.Key, prefix); ok {
			number, key, _ := strings.Cut(rest, ".")
			if n, err := strconv.Atoi(number); err == nil {
				a.Key = key
				groups[n] = append(groups[n], a)
			}
		}
	}
	var list []Attrs
	for _, n := range slices.Sorted(maps.Keys(groups)) {
		list = append(list, groups[n])
	}
	return list
}

// textOrParts reads content that is either prose or a JSON list of content blocks.
func textOrParts(text string) gjson.Result {
	if strings.HasPrefix(text, "[") && eval.Value(text).Kind() == '[' {
		v := gjson.Parse(text)
		if first := v.Get("0"); member(first, "text", "json", "toolUse", "toolResult", "reasoningContent", "image").Exists() ||
			strings.HasPrefix(first.Get("type").Str, "tool") {
			return v
		}
	}
	return gjson.Result{Type: gjson.String, Str: text}
}
