package server

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"evalboard/app/config"
	"evalboard/app/eval"
	"evalboard/db"
	"evalboard/db/local"
)

// Storage is an open database, and the private Postgres if this process runs it.
type Storage struct {
	*db.Store
	URL      string
	stop     context.CancelFunc
	stopping sync.WaitGroup
}

// OpenStorage connects to the configured database, starting the private Postgres if that is the
// one. With attach, a private Postgres that another process runs is used as it is.
func OpenStorage(ctx context.Context, c config.Config, attach bool) (*Storage, error) {
	if c.Stateless {
		return nil, eval.ErrStateless
	}
	s := &Storage{URL: c.DatabaseURL, stop: func() {}}
	if s.URL == "" {
		if err := c.CheckDisk("the database", "DATABASE_URL"); err != nil {
			return nil, err
		}
		options := local.Options{Dir: c.DataDir, Mirror: c.PostgresMirror}
		switch postgres, err := local.Start(ctx, options); {
		case err == nil:
			var running context.Context
			running, s.stop = context.WithCancel(context.WithoutCancel(ctx))
			s.stopping.Go(func() { supervise(running, postgres, options) })
		case !attach || !errors.Is(err, local.ErrInUse):
			return nil, err
		}
		s.URL = local.URL(c.DataDir)
	}
	var err error
	if s.Store, err = db.Open(ctx, s.URL, c.Schema, c.Now); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// supervise starts the private Postgres again whenever it ends, until ctx does.
func supervise(ctx context.Context, postgres *local.Postgres, options local.Options) {
	for {
		select {
		case <-ctx.Done():
			postgres.Stop()
			return
		case <-postgres.Exited():
		}
		postgres.Stop()
		slog.Warn("the private Postgres ended; starting it again")
		if again, err := local.Start(ctx, options); err == nil {
			postgres = again
		} else if ctx.Err() == nil {
			slog.Error("start the private Postgres", "error", err)
			time.Sleep(time.Second)
		}
	}
}

// Close disconnects, and stops the private Postgres if this process started it.
func (s *Storage) Close() {
	if s.Store != nil {
		s.Store.Close()
	}
	s.stop()
	s.stopping.Wait()
}
