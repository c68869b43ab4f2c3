// Package apptest starts real servers on a real Postgres for tests, each in a schema of its own.
package apptest

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"evalboard/app/config"
	"evalboard/app/server"
	"evalboard/db/local"
)

// Token is the operator token of every test server.
const Token = "test-operator-token"

var (
	// DatabaseURL is the Postgres that Main started.
	DatabaseURL string
	schemas     atomic.Int64
)

// Main runs a package's tests with a private Postgres.
func Main(m *testing.M) int {
	slog.SetLogLoggerLevel(slog.LevelError)
	dir, err := os.MkdirTemp("", "evalboard-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	postgres, err := local.Start(context.Background(), local.Options{Dir: dir, Settings: []string{"fsync=off", "max_connections=400"}})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer postgres.Stop()
	DatabaseURL = postgres.URL
	return m.Run()
}

// Dir returns a temporary folder that an unprivileged Postgres can reach, unlike t.TempDir's.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "evalboard-test-") //nolint:usetesting // see above
	Check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Clock is the real time, plus however far a test has moved it.
type Clock struct{ offset atomic.Int64 }

// Now reads it.
func (c *Clock) Now() time.Time {
	return time.Now().Add(time.Duration(c.offset.Load())).UTC().Truncate(time.Microsecond)
}

// Advance moves it.
func (c *Clock) Advance(d time.Duration) { c.offset.Add(int64(d)) }

// App is a running server, with an operator's client for it.
type App struct {
	Client
	Server *server.Server
	Config config.Config
	Clock  *Clock
}

// NewSchema returns a schema name that no other test has.
func NewSchema() string { return fmt.Sprint("test_", schemas.Add(1)) }

// Start starts a server that may call loopback addresses. change can alter its configuration.
func Start(t testing.TB, change ...func(*config.Config)) *App {
	t.Helper()
	c, err := config.Load(func(string) string { return "" })
	Check(t, err)
	clock := new(Clock)
	c.Port = 0
	c.OTLPHTTPPort = config.AnyPort
	c.OTLPGRPCPort = config.AnyPort
	c.DataDir = t.TempDir()
	c.DatabaseURL = DatabaseURL
	c.Schema = NewSchema()
	c.SecretKey = "test-secret-key"
	c.OperatorToken = Token
	c.Now = clock.Now
	c.Tick = 200 * time.Millisecond
	c.Guard.Allow = []string{"127.0.0.1"}
	for _, f := range change {
		f(&c)
	}
	return (&App{Config: c, Clock: clock}).Replica(t)
}

// Replica starts another server with the same database and clock.
func (a *App) Replica(t testing.TB) *App {
	t.Helper()
	s, err := server.Start(t.Context(), a.Config, io.Discard)
	Check(t, err)
	t.Cleanup(s.Stop)
	return &App{Client: Client{T: t, URL: s.URL, Token: Token}, Server: s, Config: a.Config, Clock: a.Clock}
}

// SQL returns the first column of a query's first row, as text.
func (a *App) SQL(query string) (string, error) {
	ctx := a.T.Context()
	conn, err := pgconn.Connect(ctx, a.Config.DatabaseURL)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, "SET search_path = "+a.Config.Schema+"; SET timezone = 'UTC'; "+query).ReadAll()
	if err != nil || len(results[len(results)-1].Rows) == 0 {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

// Check stops the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for background work to make the condition true.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(15 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
