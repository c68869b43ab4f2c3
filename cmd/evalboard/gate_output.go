package main

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"evalboard/app/eval"
	"evalboard/app/insight"
)

func headline(g insight.Gate) string {
	text := "Gate " + map[bool]string{true: "passed", false: "failed"}[g.Passed] + ": score " + score(g.Score)
	if c := g.Comparison; c != nil {
		text += fmt.Sprintf(", %s against run %s (%+.3f, 95%% interval %+.3f to %+.3f)",
			c.Verdict, c.Base, c.Delta, c.Interval[0], c.Interval[1])
	}
	return text
}

// changedCases returns the first cases that changed, and how many more there are.
func changedCases(g insight.Gate) ([]insight.ComparedCase, int) {
	cases := eval.Or(g.Comparison, insight.Comparison{}).Cases
	shown := min(len(cases), insight.ExplainedCases)
	return cases[:shown], len(cases) - shown
}

// reason is what the head run's graders said against a case.
func reason(c insight.ComparedCase) string {
	for _, res := range c.HeadResults {
		if res.Status != eval.Passed {
			var differences []string
			for _, turn := range res.Turns {
				if !turn.Matched {
					differences = append(differences, diffLines(turn.Number, turn.Calls)...)
				}
			}
			return eval.Preview(strings.TrimSuffix(res.Grader+": "+cmp.Or(strings.Join(differences, "; "), res.Reasoning), ": "), 200)
		}
	}
	return ""
}

func gateText(w io.Writer, g insight.Gate) {
	fmt.Fprintln(w, plain(headline(g)))
	for _, line := range slices.Concat(g.Failures, g.Notes) {
		fmt.Fprintln(w, "-", plain(line))
	}
	cases, more := changedCases(g)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, c := range cases {
		fmt.Fprintf(table, "  %s\t%s\t%s -> %s\t%s\n", strings.ReplaceAll(c.Change, "_", " "),
			plain(c.CaseID), score(c.Base), score(c.Head), plain(reason(c)))
	}
	table.Flush()
	if more > 0 {
		fmt.Fprintf(w, "  and %d more\n", more)
	}
	fmt.Fprintln(w, cmp.Or(g.ComparePath, g.Path))
}

var markdownEscaper = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*",
	`\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "#", "#\u200b", "://", ":\u200b//", "www.", "www\u200b.")

// markdown keeps users' text from formatting, linking or mentioning anything in a pull request.
func markdown(text string) string { return markdownEscaper.Replace(plain(text)) }

func gateMarkdown(w io.Writer, g insight.Gate) {
	fmt.Fprintf(w, "### %s\n\n", markdown(headline(g)))
	for _, line := range slices.Concat(g.Failures, g.Notes) {
		fmt.Fprintln(w, "-", markdown(line))
	}
	cases, more := changedCases(g)
	if len(cases) > 0 {
		fmt.Fprint(w, "\n| Case | Change | Base | Head | Why |\n|---|---|--:|--:|---|\n")
	}
	for _, c := range cases {
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s |\n", markdown(c.CaseID),
			strings.ReplaceAll(c.Change, "_", " "), score(c.Base), score(c.Head), markdown(reason(c)))
	}
	if more > 0 {
		fmt.Fprintf(w, "\nAnd %d more.\n", more)
	}
	fmt.Fprintf(w, "\n[Open the run](<%s>)\n", g.Path)
	if g.ComparePath != "" {
		fmt.Fprintf(w, "· [Compare it case by case](<%s>)\n", g.ComparePath)
	}
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
}

// gateJUnit has a failure only when the gate failed: a case that moved within the noise is not one.
func gateJUnit(w io.Writer, g insight.Gate) {
	suite := junitSuite{Name: "evalboard"}
	add := func(name, text string, failed bool) {
		c := junitCase{Name: name, Class: "evalboard.gate", Output: text}
		if failed {
			c.Failure, suite.Failures = &junitFailure{text}, suite.Failures+1
		}
		suite.Cases = append(suite.Cases, c)
		suite.Tests = suite.Tests + 1
	}
	add("gate", strings.Join(slices.Concat([]string{headline(g) + "."}, g.Failures, g.Notes, []string{g.Path}), " "), !g.Passed)
	for _, c := range eval.Or(g.Comparison, insight.Comparison{}).Cases {
		add(c.CaseID, fmt.Sprintf("%s: %s -> %s. %s", c.Change, score(c.Base), score(c.Head), reason(c)),
			!g.Passed && c.Change == "newly_failing")
	}
	data, _ := xml.MarshalIndent(suite, "", "  ") // these types always encode
	fmt.Fprintf(w, "%s%s\n", xml.Header, data)
}
