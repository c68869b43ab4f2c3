package grade

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"evalboard/app/eval"
)

func responseMatch(_ Env, spec eval.GraderSpec) (gradeFunc, error) {
	return func(_ context.Context, s Subject, r *eval.Result) error {
		return pairTurns(s, spec, r, hasReply, func(_ int, expected *eval.ExpectedTurn, actual *eval.Turn) (turnScore, error) {
			return turnScore{score: new(rouge1(expected.Reply, actual.Reply))}, nil
		})
	}, nil
}

// rouge1 is the F-measure of the two texts' shared tokens.
func rouge1(reference, candidate string) float64 {
	expected, actual := tokens(reference), tokens(candidate)
	unused := make(map[string]int, len(expected))
	for _, token := range expected {
		unused[token]++
	}
	overlap := 0
	for _, token := range actual {
		if unused[token] > 0 {
			unused[token]--
			overlap++
		}
	}
	return eval.Or(eval.Ratio(2*float64(overlap), len(expected)+len(actual)), 0)
}

// unspaced are the scripts written without spaces, which count by character.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai,
	unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan}

// tokens splits text into lower-case words of any script, each with its combining marks.
// ASCII words longer than three letters are stemmed, as ADK does.
func tokens(text string) []string {
	text = strings.ToLower(norm.NFC.String(text))
	var out []string
	start, single := -1, false
	end := func(at int) {
		if start >= 0 {
			word := text[start:at]
			if len(word) > 3 && utf8.RuneCountInString(word) == len(word) {
				word = stem(word)
			}
			out, start = append(out, word), -1
		}
	}
	for i, r := range text {
		switch {
		case unicode.IsLetter(r) || unicode.IsNumber(r):
			alone := r >= utf8.RuneSelf && unicode.In(r, unspaced...)
			if alone || single {
				end(i)
			}
			if single = alone; start < 0 {
				start = i
			}
		case !unicode.IsMark(r) || unicode.Is(unicode.Variation_Selector, r):
			end(i)
		}
	}
	end(len(text))
	return out
}
