package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"evalboard/app/client"
	"evalboard/app/stats"
)

const (
	spansPerRequest, spanBytes = 500, 2048
	// traceIDEnd is the second half of every trace id, by which renew finds them.
	traceIDEnd = "#traceid"
)

// prose is random words, which compress about as well as a prompt does.
func prose(r *rand.Rand, n int) string {
	var b strings.Builder
	for b.Len() < n {
		word := rand.NewPCG(uint64(math.Pow(20_000, r.Float64())), 1).Uint64()
		b.WriteString(strconv.FormatUint(word>>(24+word%24), 36) + " ")
	}
	return b.String()[:n]
}

// spanRequests is OTLP requests of 2 KB spans, ten to a trace, with each span's text.
func spanRequests(n int) (requests [][]byte, texts []string) {
	r := rand.New(rand.NewPCG(rand.Uint64(), 2))
	corpus := prose(r, 8<<20)
	for range n {
		traces := ptrace.NewTraces()
		resource := traces.ResourceSpans().AppendEmpty()
		resource.Resource().Attributes().PutStr("service.name", "bench")
		spans := resource.ScopeSpans().AppendEmpty().Spans()
		var traceID pcommon.TraceID
		for i := range spansPerRequest {
			s := spans.AppendEmpty()
			if i%10 == 0 {
				binary.BigEndian.PutUint64(traceID[:], r.Uint64())
				copy(traceID[8:], traceIDEnd)
			} else {
				s.SetParentSpanID(pcommon.SpanID{1})
			}
			at := r.IntN(len(corpus) - spanBytes)
			texts = append(texts, corpus[at:at+spanBytes])
			s.SetTraceID(traceID)
			s.SetSpanID(pcommon.SpanID{byte(i%10 + 1)})
			s.SetName("chat")
			s.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
			s.SetEndTimestamp(s.StartTimestamp() + 1e6)
			s.Attributes().PutStr("gen_ai.operation.name", "chat")
			s.Attributes().PutInt("gen_ai.usage.input_tokens", 500)
			s.Attributes().PutStr("gen_ai.input.messages", `[{"role":"user","content":"`+texts[len(texts)-1]+`"}]`)
		}
		requests = append(requests, must(new(ptrace.ProtoMarshaler).MarshalTraces(traces)))
	}
	return requests, texts
}

func ingest(c client.Client, requests [][]byte) float64 {
	return spansPerRequest * rate(2, len(requests), func(i int) {
		send(c, http.MethodPost, "/v1/traces", "application/x-protobuf", requests[i])
	})
}

// bareCopy is Postgres's own rate for the same spans: a row each, 500 a transaction, from two connections.
func bareCopy(s *server, texts []string) float64 {
	conns := make(chan *pgx.Conn, 2)
	conns <- s.postgres()
	conns <- s.postgres()
	first := <-conns
	must(first.Exec(ctx, `CREATE TABLE bare_spans (trace_id bigint, span_id bigint, name text, attributes text, PRIMARY KEY (trace_id, span_id))`))
	conns <- first
	defer func() { check(errors.Join((<-conns).Close(ctx), (<-conns).Close(ctx))) }()
	return spansPerRequest * rate(2, len(texts)/spansPerRequest, func(request int) {
		conn := <-conns
		must(conn.CopyFrom(ctx, pgx.Identifier{"bare_spans"}, []string{"trace_id", "span_id", "name", "attributes"},
			pgx.CopyFromSlice(spansPerRequest, func(i int) ([]any, error) {
				return []any{rand.Int64(), i, "chat", texts[request*spansPerRequest+i]}, nil
			})))
		conns <- conn
	})
}

func scoredRun(i int) string {
	return fmt.Sprintf(`{"agentName":"writer-%d","gradeResults":[{"graderId":"tests","pass":%t},{"graderId":"judge","score":%.2f}]}`,
		i%20, i%9 > 0, rand.Float64())
}

func batchOf(n int, run func(i int) string) []byte {
	runs := make([]string, n)
	for i := range runs {
		runs[i] = run(i)
	}
	return []byte(`{"runs":[` + strings.Join(runs, ",") + `]}`)
}

var hexID = regexp.MustCompile(`[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// uploadOf is a form with n copies of the trace, each with its own trace and session ids.
func uploadOf(o options, n int) (contentType string, body []byte) {
	trace := must(os.ReadFile(o.trace))
	files := []client.File{{Field: "eval_set_file", Name: filepath.Base(o.evalSet), Content: bytes.NewReader(must(os.ReadFile(o.evalSet)))}}
	places := hexID.FindAllIndex(trace, -1)
	for i := range n {
		own := bytes.Clone(trace)
		for _, place := range places {
			copy(own[place[0]:], fmt.Sprintf("%04x", i+1))
		}
		files = append(files, client.File{Field: "trace_files", Name: filepath.Base(o.trace), Content: bytes.NewReader(own)})
	}
	return form(url.Values{"config": {`{"metrics": ["tool_trajectory_avg_score", "response_match_score"]}`}}, files...)
}

func uploadTime(s *server, o options, traces int) float64 {
	contentType, body := uploadOf(o, traces)
	return median(100, func() {
		if answer := send(s.Client, http.MethodPost, "/api/evaluate", contentType, body); !bytes.Contains(answer, []byte(`"runId":"`)) ||
			bytes.Count(answer, []byte(`"traceId"`)) < traces {
			panic("the upload was not scored and stored")
		}
	})
}

func measureWrites(o options) {
	s, done := newServer(o.binary, "")
	defer done()
	table("Work", "evalboard", "Beside it")
	var starts []float64
	for range 5 {
		s.stop()
		starts = append(starts, timed(s.start))
	}
	time.Sleep(3 * time.Second)
	row("Start to healthy", "%.0f ms | ", stats.SpreadOf(starts).Median)
	row("Memory, idle", "%d MiB | ", s.memory("VmRSS"))
	row("`evalboard run`, one trace", "%.0f ms | ", median(20, func() { s.run("run", o.trace, "-e", o.evalSet) }))
	row("Upload, score and store one trace", "%.1f ms | ", uploadTime(s, o, 1))

	var peer mlflowFigures
	if o.mlflow != "" {
		peer = measureMLflow(o.mlflow)
	}
	row("Record runs, one a request, 4 clients", "%.0f/s | MLflow %.0f/s",
		rate(4, 8000, func(i int) { s.post("/api/evals/runs", []byte(scoredRun(i))) }), peer.runs)
	batch := batchOf(500, scoredRun)
	row("Record runs, 500 a request, 4 clients", "%.0f/s | ", 500*rate(4, 120, func(int) { s.post("/api/evals/runs", batch) }))
	requests, texts := spanRequests(200)
	row("OTLP ingest, 2 senders", "%.0f spans/s | COPY %.0f rows/s; MLflow %.0f spans/s",
		ingest(s.Client, requests), bareCopy(s, texts), peer.spans)
	row("Memory, peak so far", "%d MiB | ", s.memory("VmHWM"))
	row("Upload, score and store 200 traces", "%.0f ms | ", uploadTime(s, o, 200))
	row("Memory, peak with those", "%d MiB | ", s.memory("VmHWM"))
	row("MLflow at 3,000 runs", " | list of 50: %.1f ms; trend of 300: %.1f ms", peer.list, peer.trend)
}
