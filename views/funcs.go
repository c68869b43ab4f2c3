package views

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"evalboard/app/eval"
	"evalboard/app/insight"
	"evalboard/app/stats"
	"evalboard/static"
)

var funcs = template.FuncMap{
	"asset": static.URL, "path": eval.Path, "action": action, "join": strings.Join, "preview": eval.Preview,
	"score": fixed("%.2f", 1), "signed": fixed("%+.2f", 1), "precise": fixed("%+.3f", 1), "percent": fixed("%.0f%%", 100), "dollars": fixed("$%.4f", 1),
	"duration": duration, "ago": ago, "badge": badge, "counts": counts, "meter": meter, "plural": plural, "trend": trend,
	"json": func(v any) string { return eval.Indent(eval.Marshal(v)) }, "text": eval.Text,
	"add": func(a, b int) int { return a + b }, "list": func(values ...any) []any { return values }, "cells": cells,
	"has":     func(list []string, value string) bool { return slices.Contains(list, value) },
	"domID":   func(text string) string { return hex.EncodeToString([]byte(text)) },
	"sub":     func(v *View, data any) *View { inner := *v; inner.Data = data; return &inner },
	"options": options, "lineChart": lineChart, "scoreChart": scoreChart, "cardChart": cardChart, "healthChart": healthChart, "sessionChart": sessionChart,
}

// action is the address that a form about something posts to.
func action(section, id, name, org string) string {
	return eval.Path(section+"/"+url.PathEscape(id)+"/"+name, "", org)
}

// number reads a float64 or a pointer to one.
func number(v any) (float64, bool) {
	if p, ok := v.(*float64); ok {
		return eval.Or(p, 0), p != nil
	}
	f, ok := v.(float64)
	return f, ok
}

// fixed formats a number, or gives a dash for none: no score is never shown as a zero.
func fixed(format string, scale float64) func(any) string {
	return func(v any) string {
		f, ok := number(v)
		if !ok {
			return "–"
		}
		text := fmt.Sprintf(format, f*scale)
		if text == "100%" && f < 1 {
			return "99%" // a failure must not round away
		}
		return strings.Replace(text, "-", "−", 1)
	}
}

func duration(v any) string {
	switch ms, ok := number(v); {
	case !ok:
		return "–"
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	case ms < 120_000:
		return fmt.Sprintf("%.1f s", ms/1000)
	default:
		return fmt.Sprintf("%.0f min", ms/60_000)
	}
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// The helpers below build small, fixed pieces of HTML. Tables call them for every row,
// where a nested template would cost several times as much.

// ago is a relative time, with the exact one on hover.
func ago(v any) template.HTML {
	t, ok := v.(time.Time)
	if p, isPointer := v.(*time.Time); isPointer && p != nil {
		t, ok = *p, true
	}
	if !ok {
		return "–"
	}
	age, text := time.Since(t), ""
	switch span := age.Abs(); {
	case span < time.Minute:
		text = plural(int(span.Seconds()), "second")
	case span < time.Hour:
		text = plural(int(span.Minutes()), "minute")
	case span < 48*time.Hour:
		text = plural(int(span.Round(time.Hour).Hours()), "hour")
	default:
		text = plural(int(span.Hours()/24), "day")
	}
	if age < -time.Second {
		text = "in " + text
	} else if text += " ago"; age < 5*time.Second {
		text = "just now"
	}
	return template.HTML(`<time datetime="` + t.UTC().Format(time.RFC3339) + `" title="` + t.UTC().Format("2 Jan 2006, 15:04:05 UTC") + `">` + text + `</time>`)
}

// marks give each outcome a shape, so that colour never stands alone.
var marks = map[string]string{"passed": "✓", "failed": "✗", "errored": "!", "skipped": "–", "pending": "…", "mixed": "~"}

func badge(state any) template.HTML {
	word := template.HTMLEscapeString(fmt.Sprint(state))
	if word == "" {
		return ""
	}
	label := strings.TrimSpace(marks[word] + " " + strings.ToUpper(word[:1]) + strings.ReplaceAll(word[1:], "_", " "))
	return template.HTML(`<span class="badge ` + word + `">` + label + `</span>`)
}

// cells is a row of the reliability grid.
func cells(statuses []eval.Status) template.HTML {
	var b strings.Builder
	for _, status := range statuses {
		b.WriteString(`<span class="` + template.HTMLEscapeString(string(status)) + `">` + cmp.Or(marks[string(status)], "·") + `</span>`)
	}
	return template.HTML(b.String())
}

// counts words a tally. Errored, skipped and pending results show whenever there are any.
func counts(t eval.Tally) string {
	text := strconv.Itoa(t.Passed) + " passed"
	for i, n := range []int{t.Failed, t.Errored, t.Skipped, t.Pending} {
		if n > 0 {
			text += ", " + strconv.Itoa(n) + []string{" failed", " errored", " skipped", " pending"}[i]
		}
	}
	return text
}

func meter(rate *float64) template.HTML {
	if rate == nil {
		return "–"
	}
	return template.HTML(fmt.Sprintf(`<meter aria-label="Pass rate" value="%.3f"></meter> %s`, *rate, fixed("%.0f%%", 100)(rate)))
}

// options lists a filter's choices, and keeps a chosen one that is not among them.
func options(choices []insight.Option, chosen string) template.HTML {
	if chosen != "" && !slices.ContainsFunc(choices, func(o insight.Option) bool { return o.ID == chosen }) {
		choices = append([]insight.Option{{ID: chosen, Name: chosen}}, choices...)
	}
	var b strings.Builder
	for _, o := range choices {
		b.WriteString(`<option value="` + template.HTMLEscapeString(o.ID) + `"`)
		if o.ID == chosen {
			b.WriteString(" selected")
		}
		b.WriteString(">" + template.HTMLEscapeString(eval.Preview(o.Name, 60)) + "</option>")
	}
	return template.HTML(b.String())
}

func trend(t stats.Trend, spanish bool) string {
	if spanish {
		return map[stats.Trend]string{stats.Improving: "↑ Mejorando", stats.Declining: "↓ Bajando", stats.Stable: "— Estable"}[t]
	}
	return map[stats.Trend]string{stats.Improving: "↑ Improving", stats.Declining: "↓ Declining", stats.Stable: "— Stable"}[t]
}
