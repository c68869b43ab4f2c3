// Package backup writes and restores backups with Postgres's own tools.
package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"evalboard/db"
)

// Tools is a folder with pg_dump, pg_restore and psql, and the database to use them on.
type Tools struct {
	Dir, URL string
	Store    *db.Store
}

// command keeps the password out of the arguments, which other users can see.
func (t Tools) command(ctx context.Context, name string, connect bool, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(t.Dir, name), args...)
	if !connect {
		return cmd
	}
	address := t.URL
	if u, err := url.Parse(t.URL); err == nil && u.Scheme != "" {
		query := u.Query()
		password, _ := u.User.Password()
		password = cmp.Or(password, query.Get("password"))
		if password != "" {
			cmd.Env = append(os.Environ(), "PGPASSWORD="+password)
			u.User = url.User(u.User.Username())
		}
		maps.DeleteFunc(query, func(name string, _ []string) bool { return name == "password" || strings.HasPrefix(name, "pool_") })
		u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
		address = u.String()
	}
	cmd.Args = append(cmd.Args, "--no-password", "--dbname="+address)
	return cmd
}

func run(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w %s", filepath.Base(cmd.Path), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

// Backup writes one consistent snapshot, without live spans. The file appears only when it is whole.
func (t Tools) Backup(ctx context.Context, path string) error {
	if version, _, err := t.Store.Version(ctx); err != nil || version == 0 {
		return cmp.Or(err, errors.New("this database holds no evalboard data; check --data-dir and AGENTEVALS_DATABASE_URL"))
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".backup-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	// A restored lease on leading the job queue would hold up schedules until it expired.
	dump := t.command(ctx, "pg_dump", true, "--format=custom", "--schema="+t.Store.Schema,
		"--exclude-table-data="+t.Store.Schema+".live_*", "--exclude-table-data="+t.Store.Schema+".river_leader")
	dump.Stdout = file
	if err := cmp.Or(run(dump), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

var ourSchema = regexp.MustCompile(`(?m) TABLE (\S+) evalboard_version `)

// Restore replaces the schema with the backup's, in one transaction.
func (t Tools) Restore(ctx context.Context, path string, overwrite bool) error {
	var contents bytes.Buffer
	list := t.command(ctx, "pg_restore", false, "--list", "--", path)
	list.Stdout = &contents
	if err := run(list); err != nil {
		return err
	}
	if found := ourSchema.FindSubmatch(contents.Bytes()); found == nil {
		return fmt.Errorf("%s is not an evalboard backup", path)
	} else if string(found[1]) != t.Store.Schema {
		return fmt.Errorf("the backup is of schema %s; set AGENTEVALS_DATABASE_SCHEMA to that", found[1])
	}
	if used, err := t.Store.HasData(ctx); err != nil || (used && !overwrite) {
		return cmp.Or(err, errors.New("the database already holds data; stop the server and pass --overwrite to replace it"))
	}
	script, feed := io.Pipe()
	go func() {
		// COMMIT goes only after the whole backup has been read, so a damaged one changes nothing.
		_, err := fmt.Fprintf(feed, "BEGIN;\nSET client_min_messages = warning;\nDROP SCHEMA IF EXISTS %s CASCADE;\n",
			pgx.Identifier{t.Store.Schema}.Sanitize())
		restore := t.command(ctx, "pg_restore", false, "--no-owner", "--no-privileges", "--file=-", "--", path)
		restore.Stdout = feed
		if err == nil {
			if err = run(restore); err == nil {
				_, err = io.WriteString(feed, "\nCOMMIT;\n")
			}
		}
		feed.CloseWithError(err)
	}()
	defer script.Close()
	load := t.command(ctx, "psql", true, "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1")
	load.Stdin = script
	if err := run(load); err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	if err := t.Store.Migrate(ctx); err != nil {
		return err
	}
	return t.Store.Analyze(ctx)
}
