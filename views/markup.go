package views

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"
	"time"

	"evalboard/app/eval"
	"evalboard/app/insight"
)

// markup builds the HTML that a page repeats by the hundred: table rows, options, badges. In a
// template a row costs eight times as much, which would be most of a list's time.
type markup struct{ text strings.Builder }

// add writes pattern with a value in place of each {}. A value is escaped, unless it is template.HTML.
// Placeholders stand only in text and in double-quoted attributes, and links are paths of our own.
func (m *markup) add(pattern string, values ...any) {
	for _, value := range values {
		before, after, _ := strings.Cut(pattern, "{}")
		m.text.WriteString(before)
		switch v := value.(type) {
		case template.HTML:
			m.text.WriteString(string(v))
		case string:
			m.text.WriteString(template.HTMLEscapeString(v))
		default:
			m.text.WriteString(template.HTMLEscapeString(fmt.Sprint(v)))
		}
		pattern = after
	}
	m.text.WriteString(pattern)
}

func (m *markup) html() template.HTML { return template.HTML(m.text.String()) }

// html is one add.
func html(pattern string, values ...any) template.HTML {
	var m markup
	m.text.Grow(len(pattern) + 64)
	m.add(pattern, values...)
	return m.html()
}

// ago is a relative time, with the exact one on hover.
func ago(v any) template.HTML {
	t, ok := valueOf[time.Time](v)
	if !ok {
		return none
	}
	t = t.UTC()
	return html(`<time datetime="{}" title="{}">{}</time>`, t.Format(time.RFC3339),
		t.Format("2 Jan 2006, 15:04:05 UTC"), relative(time.Since(t)))
}

// marks give each outcome a shape, so that colour never stands alone.
var marks = map[string]string{"passed": "✓", "failed": "✗", "errored": "!", "skipped": "–", "pending": "…", "mixed": "~"}

func badge(state any) template.HTML {
	word := fmt.Sprint(state)
	if word == "" {
		return ""
	}
	label := strings.TrimSpace(marks[word] + " " + strings.ToUpper(word[:1]) + strings.ReplaceAll(word[1:], "_", " "))
	return html(`<span class="badge {}">{}</span>`, word, label)
}

// delta is how an agent's last 10 runs compare with the 10 before.
func delta(a eval.Agent) template.HTML {
	switch change := signed(a.GradeDelta()); {
	case a.Dropped():
		return html(`<span class="badge failed">↓ Drop {}</span>`, change)
	case a.Alerted():
		return html(`<span class="badge rise">↑ Unusual rise {}</span>`, change)
	default:
		return html(`<span class="muted">{}</span>`, change)
	}
}

// cells is a row of the reliability grid.
func cells(statuses []eval.Status) template.HTML {
	var m markup
	for _, status := range statuses {
		m.add(`<span class="{}">{}</span>`, string(status), cmp.Or(marks[string(status)], "·"))
	}
	return m.html()
}

func meter(rate *float64) template.HTML {
	if rate == nil {
		return none
	}
	return html(`<meter aria-label="Pass rate" value="{}"></meter> {}`, strconv.FormatFloat(*rate, 'f', 3, 64), percent(rate))
}

// options lists a filter's choices, and keeps a chosen one that is not among them.
func options(choices []insight.Option, chosen string) template.HTML {
	if chosen != "" && !slices.ContainsFunc(choices, func(o insight.Option) bool { return o.ID == chosen }) {
		choices = append([]insight.Option{{ID: chosen, Name: chosen}}, choices...)
	}
	var m markup
	for _, o := range choices {
		pattern := `<option value="{}">{}</option>`
		if o.ID == chosen {
			pattern = `<option value="{}" selected>{}</option>`
		}
		m.add(pattern, o.ID, eval.Preview(o.Name, 60))
	}
	return m.html()
}
