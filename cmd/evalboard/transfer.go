package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"evalboard/app/client"
	"evalboard/app/eval"
	"evalboard/app/transfer"
)

// progress reports how much of a large upload has gone.
type progress struct {
	io.Reader
	name       string
	out        io.Writer
	sent, size int64
}

func (p *progress) Read(buffer []byte) (int, error) {
	const step = 16 << 20
	n, err := p.Reader.Read(buffer)
	p.sent += int64(n)
	if p.sent/step > (p.sent-int64(n))/step {
		fmt.Fprintf(p.out, "%s: sent %d of %d MiB\n", plain(p.name), p.sent>>20, p.size>>20)
	}
	return n, err
}

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Import promptfoo, Inspect AI or ADK results, tables of scores, or an export",
		Args:  cobra.MinimumNArgs(1),
	}
	q := newQuery(cmd)
	q.flag("agent", "agent", "the agent, where the file names none")
	q.flag("dataset", "dataset", "the dataset")
	q.list("columns", "columns", "field=column pairs for a table, such as case=task_id,score=reward")
	q.flag("date-order", "dateOrder", "dmy or mdy, for dates such as 01/02/2026")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		var files []client.File
		for _, path := range paths {
			file, err := os.Open(path)
			if err != nil {
				return misuse(err)
			}
			defer file.Close()
			info, err := file.Stat()
			if err != nil {
				return err
			}
			files = append(files, client.File{
				Field:   "files",
				Name:    filepath.Base(path),
				Content: &progress{Reader: file, name: path, out: cmd.ErrOrStderr(), size: info.Size()},
			})
		}
		contentType, body := client.Form(nil, files...)
		resp, err := a.client().Do(cmd.Context(), http.MethodPost, "/api/import?"+q.encode().Encode(), contentType, body)
		if err != nil {
			return explain(err)
		}
		defer resp.Body.Close()
		var done transfer.Imported
		if err := client.Decode(resp, &done); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Imported %s; %d already there.\n", eval.Plural(done.Added, "run"), len(done.IDs)-done.Added)
		return nil
	}
	return cmd
}

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export", Short: "Write runs to standard output, as JSON Lines or CSV", Args: cobra.NoArgs}
	q := newQuery(cmd)
	q.flag("format", "as", "jsonl (whole runs, which import back), csv (a row per run) or results.csv (a row per result)")
	for _, name := range []string{"agent", "dataset", "team", "verdict"} {
		q.flag(name, name, "only runs with this "+name)
	}
	q.list("status", "status", "only runs with this status; repeatable")
	q.list("label", "label", "only runs with this key=value; repeatable")
	q.flag("from", "from", "only runs started on or after this date")
	q.flag("to", "to", "only runs started on or before this date")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		resp, err := a.client().Do(cmd.Context(), http.MethodGet, "/api/export?"+q.encode().Encode(), "", nil)
		if err != nil {
			return explain(err)
		}
		defer resp.Body.Close()
		_, err = io.Copy(cmd.OutOrStdout(), resp.Body)
		return err
	}
	return cmd
}
