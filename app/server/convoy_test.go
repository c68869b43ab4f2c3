package server_test

import (
	"sync"
	"testing"
)

func TestOneSendersFaultIsNotAnothers(t *testing.T) {
	app := start(t)
	const run = `{"id": "%s", "agentName": "bot", "gradeResults": [{"graderId": "g", "score": %g}]}`
	app.Do("POST /api/evals/runs", run, "taken", 1.0).Is(201)
	var senders sync.WaitGroup
	for range 3 {
		senders.Go(func() {
			for range 15 {
				app.Do("POST /api/evals/runs", run, "", 0.75).Is(201)
			}
		})
		senders.Go(func() {
			for range 15 {
				app.Do("POST /api/evals/runs", run, "taken", 0.25).Is(409)
			}
		})
	}
	senders.Wait()
	if stored, err := app.SQL(`SELECT count(*) || ' ' || sum(score) FROM results`); stored != "46 34.75" {
		t.Errorf("stored %s, %v", stored, err)
	}
}
