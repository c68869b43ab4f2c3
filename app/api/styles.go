package api

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"evalboard/app/eval"
	"evalboard/app/route"
)

// style is one way of wording errors.
type style struct {
	fail          func(*route.Call, route.Failure) error
	failure       reflect.Type
	slashOptional bool
}

var (
	ours       = style{fail: Fail, failure: reflect.TypeFor[Problem]()}
	agentevals = style{fail: failDetail, failure: reflect.TypeFor[detailed]()}
	evalHealth = style{fail: failDetail, failure: reflect.TypeFor[detailed](), slashOptional: true}
)

// Problem is an error of our own API.
type Problem struct {
	Error  string            `json:"error"`
	Fields map[string]string `json:"fields"`
}

// Fail writes an error in our own style.
func Fail(c *route.Call, f route.Failure) error {
	p := Problem{Error: f.Message}
	if f.Field != "" {
		p.Fields = map[string]string{f.Field: f.Reason}
	}
	return c.WriteJSON(f.Status, p)
}

// detailed is an error of the routes taken from agentevals and Eval health.
type detailed struct {
	Detail any `json:"detail" doc:"Text, or with status 422 a list of {type, loc, msg, input}"`
}

type violation struct {
	Type  string    `json:"type"`
	Loc   []string  `json:"loc"`
	Msg   string    `json:"msg"`
	Input eval.JSON `json:"input"`
}

func failDetail(c *route.Call, f route.Failure) error {
	if f.Status != http.StatusUnprocessableEntity {
		return c.WriteJSON(f.Status, detailed{f.Message})
	}
	loc := []string{"body"}
	if c.QueryParams().Has(f.Field) {
		loc[0] = "query"
	}
	loc = append(loc, strings.FieldsFunc(f.Field, func(r rune) bool { return strings.ContainsRune(".[]", r) })...)
	return c.WriteJSON(f.Status, detailed{[]violation{{Type: "value_error", Loc: loc, Msg: f.Message}}})
}

// Envelope wraps agentevals' answers.
type Envelope[T any] struct {
	Data  T       `json:"data"`
	Error *string `json:"error"`
}

func wrap[T any](data T, err error) (Envelope[T], error) { return Envelope[T]{Data: data}, err }

// microTime is agentevals' and Eval health's spelling of a time.
func microTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }

func optionalTime(t *time.Time) *string {
	if t == nil {
		return nil
	}
	return new(microTime(*t))
}

// dashboardTime has milliseconds, or microseconds when the time has them, so that it can be sent back exactly.
func dashboardTime(t time.Time) string {
	if t.Nanosecond()%1e6 == 0 {
		return t.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return microTime(t)
}

// camel re-cases the keys of performance figures, which hold none of a user's.
func camel[T any](figures *T) eval.JSON {
	if figures == nil {
		return nil
	}
	text := eval.Marshal(figures)
	out, inKey := make([]byte, len(text)), false
	at := len(out)
	for i, c := range slices.Backward(text) { // from behind, a key shows by its colon
		if c == '"' {
			inKey = text[i+1] == ':' && text[i-1] != '\\'
		}
		if inKey && c == '_' {
			out[at] = byte(unicode.ToUpper(rune(out[at])))
		} else {
			at--
			out[at] = c
		}
	}
	return out[at:]
}

// mapped converts each element of a list.
func mapped[From, To any](list []From, convert func(From) To) []To {
	out := make([]To, len(list))
	for i, v := range list {
		out[i] = convert(v)
	}
	return out
}
