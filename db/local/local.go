// Package local runs a private Postgres in a data folder, as a child process that listens only on a socket.
package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5/pgconn"
)

// ErrInUse means that another process is running the data folder's Postgres.
var ErrInUse = errors.New("another evalboard is using this data folder")

// Postgres is a running private server.
type Postgres struct {
	URL     string
	dir     string
	lock    *flock.Flock
	process *os.Process
	exited  chan struct{}
}

// Options say where the server lives.
type Options struct {
	Dir string
	// Mirror replaces the place that binaries are fetched from when none are installed.
	Mirror string
	// Settings are extra name=value server settings.
	Settings []string
}

// URL is the connection string of the data folder's server, whoever runs it.
func URL(dir string) string {
	return "postgresql://evalboard@/postgres?host=" + url.QueryEscape(socketDir(dir))
}

// socketDir is in the data folder, unless that would pass the 100 or so bytes that a socket's path can hold.
func socketDir(dir string) string {
	if inside := filepath.Join(dir, "socket"); len(inside) < 80 && !strings.ContainsAny(inside, `,"`) {
		return inside
	}
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("/tmp/evalboard-%x", sum[:8])
}

// Start starts the server, making its database first if there is none, and waits until it answers.
func Start(ctx context.Context, o Options) (_ *Postgres, err error) {
	owner, err := prepareFolder(o.Dir)
	if err != nil {
		return nil, err
	}
	p := &Postgres{URL: URL(o.Dir), dir: o.Dir, lock: flock.New(filepath.Join(o.Dir, "lock")), exited: make(chan struct{})}
	if locked, err := p.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%w: %s", ErrInUse, o.Dir)
	}
	defer func() {
		if err != nil {
			p.Stop()
		}
	}()
	bin, err := serverPrograms(ctx, o)
	if err != nil {
		return nil, err
	}
	data := filepath.Join(o.Dir, "postgres")
	if !Exists(o.Dir) {
		if err := initialise(ctx, bin, data, owner); err != nil {
			return nil, err
		}
	}
	if err := owner.own(socketDir(o.Dir)); err != nil {
		return nil, err
	}
	if err := awaitOldServer(ctx, data); err != nil {
		return nil, err
	}
	args := []string{"-D", data, "-k", socketDir(o.Dir)}
	for _, setting := range append([]string{"listen_addresses=", "shared_buffers=256MB", "max_wal_size=2GB", "autovacuum_naptime=10s",
		"log_min_messages=warning", "log_min_error_statement=panic", "log_error_verbosity=terse", "log_checkpoints=off"}, o.Settings...) {
		args = append(args, "-c", setting)
	}
	if err := p.launch(owner.command(context.WithoutCancel(ctx), filepath.Join(bin, "postgres"), args...)); err != nil {
		return nil, err
	}
	return p, p.awaitReady(ctx)
}

// Exists reports whether the data folder holds a database.
func Exists(dir string) bool { return majorVersion(dir) != "" }

func majorVersion(dir string) string {
	version, _ := os.ReadFile(filepath.Join(dir, "postgres", "PG_VERSION")) // absent until the first start
	return strings.TrimSpace(string(version))
}

// initialise makes the database under another name first, so that a crash leaves no half of one.
func initialise(ctx context.Context, bin, data string, owner account) error {
	fresh := data + ".new"
	if err := errors.Join(os.RemoveAll(fresh), owner.own(fresh)); err != nil {
		return err
	}
	args := []string{"-D", fresh, "-U", "evalboard", "--auth=trust", "--encoding=UTF8", "--locale=C"}
	out, err := owner.command(ctx, filepath.Join(bin, "initdb"), args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	return os.Rename(fresh, data)
}

// awaitOldServer waits for the server of a killed evalboard, which is still shutting down.
func awaitOldServer(ctx context.Context, data string) error {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		content, _ := os.ReadFile(filepath.Join(data, "postmaster.pid")) // absent after a clean stop
		first, _, _ := strings.Cut(string(content), "\n")
		if pid, err := strconv.Atoi(first); err != nil || !isPostgres(pid) || ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

func (p *Postgres) logPath() string { return filepath.Join(p.dir, "postgres.log") }

func (p *Postgres) launch(cmd *exec.Cmd) error {
	log, err := os.OpenFile(p.logPath(), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // its log says why it ended
			close(p.exited)
		}
	}()
	err = <-started
	p.process = cmd.Process
	return err
}

func (p *Postgres) awaitReady(ctx context.Context) error {
	for {
		if conn, err := pgconn.Connect(ctx, p.URL); err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.exited:
			log, _ := os.ReadFile(p.logPath()) // the error stands without it
			return fmt.Errorf("the private Postgres did not start: %s", strings.TrimSpace(string(log)))
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Exited is closed when the server process ends.
func (p *Postgres) Exited() <-chan struct{} { return p.exited }

// Stop shuts the server down cleanly and frees the data folder.
func (p *Postgres) Stop() {
	if p.process != nil && p.process.Signal(syscall.SIGINT) == nil {
		<-p.exited
	}
	_ = p.lock.Unlock() // the lock also ends with the process
}
