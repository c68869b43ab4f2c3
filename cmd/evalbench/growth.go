package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"evalboard/app/client"
	"evalboard/app/stats"
)

// measureGrowth times work of one size and of ten times that, each on three new servers, with their peak memory.
func measureGrowth(o options) {
	table("Growth", "Size", "Time", "Peak memory", "10× the size", "Peak memory", "Ratio")
	for _, work := range []struct {
		name string
		size int
		time func(s *server, n int) float64
	}{
		{"Results in a recorded run", 10_000, func(s *server, n int) float64 {
			body := bigRun("big", n)
			return timed(func() { s.post("/api/evals/runs", body) })
		}},
		{"Rows in an imported CSV", 50_000, importTime},
		{"Results in an export", 50_000, func(s *server, n int) float64 {
			importTime(s, n)
			s.stop()
			s.start()
			return timed(func() { s.get("/api/export") })
		}},
		{"Cases in a dataset upload", 2000, func(s *server, n int) float64 {
			var file bytes.Buffer
			for i := range n {
				fmt.Fprintf(&file, `{"input": "Question %d?", "expected": "Answer %[1]d."}`+"\n", i)
			}
			contentType, body := form(nil, client.File{Field: "file", Name: "cases.jsonl", Content: &file})
			return timed(func() { send(s.Client, http.MethodPost, "/api/datasets", contentType, body) })
		}},
		{"Spans in an uploaded trace", 5000, func(s *server, n int) float64 {
			var file bytes.Buffer
			for i := range n {
				fmt.Fprintf(&file, `{"traceId": "%032x", "spanId": "%016x", "startTimeUnixNano": %[2]d, `+
					`"attributes": {"gen_ai.input.messages": [{"role": "user", "content": "Question %[2]d"}]}}`+"\n", 1, i+1)
			}
			contentType, body := form(url.Values{"config": {"{}"}}, client.File{Field: "trace_files", Name: "long.jsonl", Content: &file})
			return timed(func() { send(s.Client, http.MethodPost, "/api/evaluate", contentType, body) })
		}},
	} {
		var times [2][]float64
		var peaks [2]int
		for range 3 {
			for i, n := range []int{work.size, 10 * work.size} {
				s, done := newServer(o.binary, "")
				times[i] = append(times[i], work.time(s, n))
				peaks[i] = max(peaks[i], s.memory("VmHWM"))
				done()
			}
		}
		few, many := stats.SpreadOf(times[0]).Median, stats.SpreadOf(times[1]).Median
		row(work.name, "%d | %.0f ms | %d MiB | %.0f ms | %d MiB | %.1f", work.size, few, peaks[0], many, peaks[1], many/few)
	}
}

func bigRun(id string, results int) []byte {
	grades := make([]string, results)
	for i := range grades {
		grades[i] = fmt.Sprintf(`{"graderId":"g%d","caseId":"case-%d","pass":%t}`, i%2, i/2, (i+len(id))%13 > 0)
	}
	return fmt.Appendf(nil, `{"id":%q,"agentName":"huge","datasetId":"huge","gradeResults":[%s]}`, id, strings.Join(grades, ","))
}

// importTime imports a table through the command line.
func importTime(s *server, rows int) float64 {
	file := bytes.NewBufferString("run,date,agent,case,score\n")
	for i := range rows {
		fmt.Fprintf(file, "r%d,%s,a%d,case-%d,0.%d\n", i/50,
			time.Now().AddDate(0, 0, -300+i*300/rows).Format(time.DateOnly), i/50%10, i%50, i%10)
	}
	path := filepath.Join(s.dir, "scores.csv")
	check(os.WriteFile(path, file.Bytes(), 0o600))
	return timed(func() { s.run("import", path) })
}
