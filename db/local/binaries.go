package local

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

var (
	// installed are the places where Debian, Red Hat, Homebrew and Postgres.app keep servers.
	installed = []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin", "/Applications/Postgres.app/Contents/Versions/*/bin"}
	fetchable     = map[string]embedded.PostgresVersion{"15": embedded.V15, "16": embedded.V16, "17": embedded.V17, "18": embedded.V18}
	versionOutput = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)
)

const oldestMajor, defaultMajor = "14", "17"

// Binaries returns the folder of the Postgres programs that fit the data folder: installed
// ones of its major version, or for a new folder the newest; else ones fetched into it.
func Binaries(ctx context.Context, o Options) (string, error) {
	var dirs []string
	for _, pattern := range installed {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	if path, err := exec.LookPath("initdb"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	wanted := majorVersion(o.Dir)
	for _, dir := range dirs {
		out, _ := exec.CommandContext(ctx, filepath.Join(dir, "postgres"), "--version").Output() // a client-only install has no server
		if m := versionOutput.FindSubmatch(out); m != nil && (string(m[1]) == wanted || wanted == "" && len(m[1]) > 1 && string(m[1]) >= oldestMajor) {
			return dir, nil
		}
	}
	return fetch(ctx, o, cmp.Or(wanted, defaultMajor))
}

// fetch downloads a server once. The library checks it against a checksum that it carries.
func fetch(ctx context.Context, o Options, major string) (string, error) {
	cache := filepath.Join(o.Dir, "binaries")
	got, err := embedded.DownloadProvider{CacheDir: cache, BaseURL: o.Mirror}.Acquire(ctx,
		embedded.BinaryRequest{Version: fetchable[major], GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		install := "apt-get install postgresql"
		if runtime.GOOS == "darwin" {
			install = "brew install postgresql@" + major
		} else if majorVersion(o.Dir) != "" {
			install += "-" + major
		}
		return "", fmt.Errorf("no Postgres %s is installed, and fetching one failed (%w); install it with `%s`, or set AGENTEVALS_DATABASE_URL", major, err, install)
	}
	// As root, another user has to run what we unpacked.
	err = filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return os.Chmod(path, info.Mode()|0o044|(info.Mode()&0o100)>>3|(info.Mode()&0o100)>>6)
	})
	return filepath.Join(got.Dir, "bin"), cmp.Or(err, got.Release())
}
