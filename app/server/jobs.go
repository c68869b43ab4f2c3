package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"evalboard/app/config"
	"evalboard/app/live"
	"evalboard/app/runs"
	"evalboard/db"
)

// tickJob fires due schedules and scans stale series. River's leader queues one per tick.
type tickJob struct{}

func (tickJob) Kind() string { return "tick" }

// tidyJob drops what has expired: live sessions, sign-ins and runs past their org's retention.
type tidyJob struct{}

func (tidyJob) Kind() string { return "tidy" }

const (
	// upkeepQueue keeps ticks apart from runs, which may all be waiting on a slow model.
	upkeepQueue   = "upkeep"
	ticksPerTidy  = 60
	scanPerTick   = 200 * time.Millisecond
	expiryPerTidy = 20 * time.Second
)

// soon retries a failed or rescued job after a few seconds.
type soon struct{}

func (soon) NextRetry(job *rivertype.JobRow) time.Time {
	return time.Now().Add(time.Duration(job.Attempt) * time.Second)
}

// addWorker registers work. A shutdown or an absent database puts the job back without using up an attempt.
func addWorker[T river.JobArgs](workers *river.Workers, work func(context.Context, *river.Job[T]) error) {
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[T]) error {
		err := work(ctx, job)
		if err != nil && (errors.Is(ctx.Err(), context.Canceled) || (ctx.Err() == nil && db.IsAway(err))) {
			return river.JobSnooze(time.Second)
		}
		if _, snoozed := errors.AsType[*rivertype.JobSnoozeError](err); err != nil && !snoozed {
			slog.ErrorContext(ctx, "job failed", "kind", job.Kind, "error", err)
		}
		return err
	}))
}

func periodic(every time.Duration, job river.JobArgs) *river.PeriodicJob {
	return river.NewPeriodicJob(river.PeriodicInterval(every), func() (river.JobArgs, *river.InsertOpts) {
		return job, &river.InsertOpts{Queue: upkeepQueue, MaxAttempts: 1}
	}, &river.PeriodicJobOpts{RunOnStart: true})
}

func (s *Server) startWork(ctx context.Context, c config.Config) error {
	app := s.Services
	sweepLive := func(ctx context.Context) error { return app.Live.Buffer.Sweep(ctx, c.Now().Add(-live.Life)) }
	if app.Store == nil {
		ticker, done := time.NewTicker(ticksPerTidy*c.Tick), make(chan struct{})
		s.onStop(func(context.Context) { close(done) })
		go func() {
			for {
				select {
				case <-done:
					return
				case <-ticker.C:
					_ = sweepLive(ctx) // memory does not fail
				}
			}
		}()
		return nil
	}
	workers := river.NewWorkers()
	addWorker(workers, app.Runs.Advance)
	addWorker(workers, app.Alerts.Deliver)
	addWorker(workers, func(ctx context.Context, _ *river.Job[tickJob]) error {
		return errors.Join(app.Schedules.FireDue(ctx), app.Insight.Detector.Sweep(ctx, scanPerTick))
	})
	addWorker(workers, func(ctx context.Context, _ *river.Job[tidyJob]) error {
		return errors.Join(sweepLive(ctx), app.Store.Sweep(ctx), app.Runs.Expire(ctx, expiryPerTidy))
	})
	// River rescues a crashed worker's job by its age, checking every 30 seconds.
	timeout := runs.Slice + c.CallTimeout + 7*time.Second
	client, err := app.Store.NewWorker(&river.Config{Workers: workers, JobTimeout: timeout, RescueStuckJobsAfter: timeout + 2*time.Second,
		RetryPolicy: soon{}, MaxAttempts: 1000, FetchCooldown: 10 * time.Millisecond, FetchPollInterval: min(c.Tick, time.Second),
		CompletedJobRetentionPeriod: 5 * time.Minute, DiscardedJobRetentionPeriod: 24 * time.Hour, ReindexerSchedule: river.NeverSchedule(),
		Queues:       map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 16}, upkeepQueue: {MaxWorkers: 2}},
		PeriodicJobs: []*river.PeriodicJob{periodic(c.Tick, tickJob{}), periodic(ticksPerTidy*c.Tick, tidyJob{})},
		Logger:       slog.New(quiet{slog.Default().Handler()})})
	if err != nil {
		return err
	}
	s.onStop(func(ctx context.Context) {
		if err := client.StopAndCancel(ctx); err != nil {
			slog.Warn("stop background work", "error", err)
		}
	})
	return client.Start(context.WithoutCancel(ctx))
}

// quiet passes on only River's warnings and errors.
type quiet struct{ slog.Handler }

func (q quiet) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && q.Handler.Enabled(ctx, level)
}
