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
	"strconv"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

var (
	// installed are the places where Debian, Red Hat, Homebrew and Postgres.app keep servers.
	installed = []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin", "/Applications/Postgres.app/Contents/Versions/*/bin"}
	fetchable     = map[int]embedded.PostgresVersion{15: embedded.V15, 16: embedded.V16, 17: embedded.V17, 18: embedded.V18}
	versionOutput = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)
)

const oldestMajor, defaultMajor = 14, 17

// serverPrograms returns the folder of the programs that fit the data folder: installed ones
// of its major version, or for a new folder the newest; else ones fetched into it.
func serverPrograms(ctx context.Context, o Options) (string, error) {
	wanted, _ := strconv.Atoi(majorVersion(o.Dir)) // 0 for a new folder
	fits := func(major int) bool { return major == wanted || (wanted == 0 && major >= oldestMajor) }
	if dir := findInstalled(ctx, "postgres", fits); dir != "" {
		return dir, nil
	}
	return fetch(ctx, o, cmp.Or(wanted, defaultMajor))
}

// ClientTools returns a folder with a pg_dump that can read a server of that major version.
func ClientTools(ctx context.Context, o Options, server int) (string, error) {
	for _, fits := range []func(int) bool{func(major int) bool { return major == server }, func(major int) bool { return major > server }} {
		if dir := findInstalled(ctx, "pg_dump", fits); dir != "" {
			return dir, nil
		}
	}
	return fetch(ctx, o, server)
}

func findInstalled(ctx context.Context, program string, fits func(major int) bool) string {
	var dirs []string
	for _, pattern := range installed {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	if path, err := exec.LookPath(program); err == nil {
		dirs = append(dirs, filepath.Dir(path))
	}
	for _, dir := range dirs {
		out, _ := exec.CommandContext(ctx, filepath.Join(dir, program), "--version").Output() // an install may lack the program
		if m := versionOutput.FindSubmatch(out); m != nil {
			if major, _ := strconv.Atoi(string(m[1])); fits(major) {
				return dir
			}
		}
	}
	return ""
}

// fetch downloads a server once. The library checks it against a checksum that it carries.
func fetch(ctx context.Context, o Options, major int) (string, error) {
	cache := filepath.Join(o.Dir, "binaries")
	got, err := embedded.DownloadProvider{CacheDir: cache, BaseURL: o.Mirror}.Acquire(ctx,
		embedded.BinaryRequest{Version: fetchable[major], GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		install := "apt-get install postgresql"
		if runtime.GOOS == "darwin" {
			install = fmt.Sprint("brew install postgresql@", major)
		} else if majorVersion(o.Dir) != "" {
			install += fmt.Sprint("-", major)
		}
		return "", fmt.Errorf("no Postgres %d is installed, and fetching one failed (%w); "+
			"install it with `%s`, or set AGENTEVALS_DATABASE_URL", major, err, install)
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
