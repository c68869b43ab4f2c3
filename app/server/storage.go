package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"evalboard/app/auth"
	"evalboard/app/config"
	"evalboard/app/eval"
	"evalboard/app/secret"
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

// secretKey is the configured key, else the one in the data folder, which the first start makes.
func secretKey(c config.Config) (secret.Key, error) {
	if c.SecretKey != "" || c.Stateless {
		return secret.Key(cmp.Or(c.SecretKey, auth.NewSecret())), nil
	}
	if err := c.CheckDisk("the secret key", "AGENTEVALS_SECRET_KEY"); err != nil {
		return "", err
	}
	path := filepath.Join(c.DataDir, "secret.key")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		// Linking fails if the name is taken, so replicas that share the folder end up with one key.
		fresh, err := writePrivate(path, []byte(auth.NewSecret()+"\n"))
		if err != nil {
			return "", err
		}
		defer os.Remove(fresh)
		if err := os.Link(fresh, path); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	key, err := os.ReadFile(path)
	return secret.Key(bytes.TrimSpace(key)), err
}

// writePrivate writes data under a temporary name beside path, for its owner alone, and returns that name.
func writePrivate(path string, data []byte) (string, error) {
	if err := local.MakeFolder(filepath.Dir(path)); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), cmp.Or(err, file.Sync(), file.Close())
}

// Local is how commands on this machine find and sign in to the running server.
type Local struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

func localPath(dataDir string) string { return filepath.Join(dataDir, "server.json") }

// FindLocal reads what the data folder's running server left for commands.
func FindLocal(dataDir string) (l Local, err error) {
	data, err := os.ReadFile(localPath(dataDir))
	if err != nil {
		return l, err
	}
	err = eval.Unmarshal(data, &l)
	return l, err
}

func (l Local) save(dataDir string) error {
	fresh, err := writePrivate(localPath(dataDir), eval.Marshal(l))
	if err != nil {
		return err
	}
	return os.Rename(fresh, localPath(dataDir))
}
