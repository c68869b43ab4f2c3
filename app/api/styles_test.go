package api

import (
	"testing"
)

func TestCamelChangesKeysAndNoText(t *testing.T) {
	figures := struct {
		Names []string `json:"tool_names"`
		Calls int      `json:"avg_llm_calls"`
	}{[]string{"get_time", ":a_b", `say_"x_y":`, `ends_in_\`, "_"}, 2}
	const want = `{"toolNames":["get_time",":a_b","say_\"x_y\":","ends_in_\\","_"],"avgLlmCalls":2}`
	if got := string(camel(&figures)); got != want {
		t.Errorf("got %s", got)
	}
}
