package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"evalboard/app/client"
)

type mlflowFigures struct{ runs, spans, list, trend float64 }

type experimentHeader struct{ http.RoundTripper }

func (t experimentHeader) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("X-Mlflow-Experiment-Id", "0")
	return t.RoundTripper.RoundTrip(r)
}

// measureMLflow gives MLflow the same work. A scored run takes it three calls.
func measureMLflow(address string) (f mlflowFigures) {
	c := client.Client{URL: address, HTTP: &http.Client{Transport: experimentHeader{transport.Transport}}}
	call := func(name, body string, args ...any) []byte {
		return send(c, http.MethodPost, "/api/2.0/mlflow/runs/"+name, "application/json", fmt.Appendf(nil, body, args...))
	}
	f.runs = rate(4, 3000, func(int) {
		now := time.Now().UnixMilli()
		id := gjson.GetBytes(call("create", `{"experiment_id": "0", "start_time": %d}`, now), "run.info.run_id").Str
		call("log-batch", `{"run_id": %q, "metrics": [{"key": "tests", "value": 1, "timestamp": %d},
			{"key": "judge", "value": 0.7, "timestamp": %[2]d}]}`, id, now)
		call("update", `{"run_id": %q, "status": "FINISHED", "end_time": %d}`, id, now)
	})
	search := func(n int) float64 {
		return median(20, func() {
			call("search", `{"experiment_ids": ["0"], "max_results": %d, "order_by": ["attributes.start_time DESC"]}`, n)
		})
	}
	f.list, f.trend = search(50), search(300)
	requests, _ := spanRequests(8)
	f.spans = ingest(c, requests)
	return f
}
