package server_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"evalboard/app/apptest"
	"evalboard/app/client"
	"evalboard/app/eval"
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
	if got, err := app.SQL(`SELECT count(*) || ' ' || sum(score) FROM results`); got != "46 34.75" {
		t.Errorf("stored %s, %v", got, err)
	}
}

// stall locks the table that a transaction writes last. It returns a check for backends that wait on the lock, and its release.
func stall(t *testing.T, app *apptest.App) (waiting func() []string, release func()) {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), app.Config.DatabaseURL)
	apptest.Check(t, err)
	release = func() { conn.Close(context.Background()) }
	t.Cleanup(release)
	_, err = conn.Exec(t.Context(), "BEGIN; LOCK "+app.Config.Schema+".standings IN SHARE MODE").ReadAll()
	apptest.Check(t, err)
	return func() []string {
		pids, err := app.SQL(`SELECT string_agg(pid::text, ' ') FROM pg_locks WHERE relation = 'standings'::regclass AND NOT granted`)
		apptest.Check(t, err)
		return strings.Fields(pids)
	}, release
}

// stored counts runs, results, agents and jobs.
func stored(t *testing.T, app *apptest.App) string {
	t.Helper()
	counts, err := app.SQL(`SELECT concat_ws(' ', (SELECT count(*) FROM runs), (SELECT count(*) FROM results),
		(SELECT count(*) FROM agents), (SELECT count(*) FROM river_job WHERE args::text LIKE '%lost%'))`)
	apptest.Check(t, err)
	return counts
}

const oneRun = `{"agentName": "bot", "gradeResults": [{"graderId": "g", "score": 1}]}`

func TestARunThatOutwaitsItsSharedCommitIsStoredOnce(t *testing.T) {
	app := start(t)
	app.Do("POST /api/evals/runs", oneRun).Is(201)
	waiting, release := stall(t, app)
	var sender sync.WaitGroup
	sender.Go(func() { app.Do("POST /api/evals/runs", oneRun).Is(201) })
	tries := map[string]bool{}
	apptest.Eventually(t, "a second try", func() bool {
		for _, pid := range waiting() {
			tries[pid] = true
		}
		return len(tries) > 1
	})
	release()
	sender.Wait()
	if got := stored(t, app); got != "2 2 1 0" {
		t.Errorf("stored %s", got)
	}
}

func TestACallerWhoHangsUpStopsAWaitingWrite(t *testing.T) {
	app := start(t)
	waiting, release := stall(t, app)
	ctx, hangUp := context.WithCancel(t.Context())
	var sender sync.WaitGroup
	sender.Go(func() {
		batch := eval.JSON(`{"runs": [` + oneRun + `, ` + oneRun + `]}`)
		if (client.Client{URL: app.URL, Token: app.Token}).JSON(ctx, http.MethodPost, "/api/evals/runs", batch, nil) == nil {
			t.Error("the batch was acknowledged")
		}
	})
	apptest.Eventually(t, "the write to wait", func() bool { return len(waiting()) == 1 })
	hangUp()
	sender.Wait()
	apptest.Eventually(t, "the write to stop", func() bool { return len(waiting()) == 0 })
	release()
	app.Do("POST /api/evals/runs", oneRun).Is(201)
	if got := stored(t, app); got != "1 1 1 0" {
		t.Errorf("stored %s", got)
	}
}

func TestAFailedLastStatementUndoesTheRunAndItsJob(t *testing.T) {
	app := start(t)
	app.Do("PUT /api/agents/a", `{"evalConfig": {"enabled": true, "graders": [{"id": "contains", "value": "ok"}]}}`).Is(200)
	const run = `{"id": "lost", "agentCardId": "a", ` + trace + `}`
	_, err := app.SQL(`ALTER TABLE standings ADD CONSTRAINT broken CHECK (false) NOT VALID`)
	apptest.Check(t, err)
	app.Do("POST /api/evals/runs", run).Is(500)
	if got := stored(t, app); got != "0 0 1 0" {
		t.Errorf("after the failure, stored %s", got)
	}
	_, err = app.SQL(`ALTER TABLE standings DROP CONSTRAINT broken`)
	apptest.Check(t, err)
	app.Record(run)
	app.Settled("lost")
	if got := stored(t, app); got != "1 1 1 1" {
		t.Errorf("sent again, stored %s", got)
	}
}
