package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"evalboard/app/eval"
	"evalboard/app/grade"
	"evalboard/app/insight"
	"evalboard/app/runs"
	"evalboard/app/textfile"
)

// runOptions are the flags of run, which a config file may also set.
type runOptions struct {
	evalSet, format, output, configFile, judgeModel, matchType, name, org string
	metrics, ignoreArgs, labels                                           []string
	threshold                                                             float64
	push, noTrack, retain                                                 bool
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{Use: "run FILE...", Short: "Score trace files, without a server", Args: cobra.MinimumNArgs(1),
		Long: "Score trace files. Exits 1 if a metric failed or errored, 2 for misuse, else 0.",
		RunE: func(cmd *cobra.Command, files []string) error { return a.run(cmd, files, &o) }}
	f := cmd.Flags()
	f.StringVarP(&o.evalSet, "eval-set", "e", "", "golden eval set")
	f.StringArrayVarP(&o.metrics, "metric", "m", nil, "grader to use; repeatable (default tool_trajectory_avg_score)")
	f.StringVarP(&o.format, "format", "f", "", "jaeger-json or otlp-json; the format is read from the content either way")
	f.StringVarP(&o.judgeModel, "judge-model", "j", "", "model for the judge graders")
	f.Float64VarP(&o.threshold, "threshold", "t", eval.DefaultThreshold, "score at which a metric passes")
	f.StringVar(&o.matchType, "trajectory-match-type", "", "EXACT, IN_ORDER or ANY_ORDER")
	f.StringSliceVar(&o.ignoreArgs, "ignore-args", nil, "tool arguments to leave out of the match, or * for all")
	f.StringVarP(&o.output, "output", "o", "", "table, json or summary (default table)")
	f.StringVarP(&o.configFile, "config", "c", "", "YAML file of evaluators")
	f.BoolVar(&o.push, "push", false, "also store the run on the server")
	f.StringArrayVar(&o.labels, "label", nil, "key=value on the pushed run; repeatable")
	f.BoolVar(&o.noTrack, "no-track", false, "keep the pushed run out of trends")
	f.BoolVar(&o.retain, "retain-trace", false, "keep the pushed run's transcripts")
	f.StringVar(&o.name, "name", "", "name of the pushed run")
	f.StringVar(&o.org, "org", "", "org to push to, for operators")
	return cmd
}

func (a *app) run(cmd *cobra.Command, paths []string, o *runOptions) error {
	env := a.config.Graders()
	env.RunPrograms = true
	e := &runs.Evaluation{Source: eval.FromUpload, StartedAt: a.config.Now()}
	var err error
	if e.Config, err = o.config(cmd.Flags().Changed("threshold"), env); err != nil {
		return misuse(err)
	}
	write, ok := map[string]func(io.Writer, *eval.Run){"": writeTable, "table": writeTable, "json": writeJSON, "summary": writeSummary}[strings.ToLower(o.output)]
	if !ok {
		return misuse(fmt.Errorf("--output must be table, json or summary, not %q", o.output))
	}
	if err := readInputs(e, paths, o.evalSet); err != nil {
		return misuse(err)
	}
	r, err := e.Score(cmd.Context(), env, a.config.Now, o.push, nil)
	if err != nil {
		return err
	}
	id := r.ID
	if r.ID = ""; o.push {
		r.ID = id
		c := a.client()
		if err = c.JSON(cmd.Context(), http.MethodPost, eval.Path("/api/evals/push", "", o.org), runs.ForExport(r), nil); err == nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "Stored as", c.URL+eval.Path("/runs", r.ID, o.org))
		} else {
			r.ID, err = "", fmt.Errorf("the run was not stored: %w", explain(err))
		}
	}
	write(cmd.OutOrStdout(), r)
	if t := r.Tally(); err == nil && t.Failed+t.Errored+len(r.Info.Errors) > 0 {
		return errFailed
	}
	return err
}

func readInputs(e *runs.Evaluation, paths []string, evalSet string) error {
	if evalSet != "" {
		data, err := os.ReadFile(evalSet)
		if err != nil {
			return err
		}
		e.SetEvalSet(filepath.Base(evalSet), data)
	}
	files := make([]runs.File, len(paths))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range paths {
		readers.Go(func() error {
			if info, err := os.Stat(path); err == nil && info.Size() > eval.MaxBodyBytes {
				files[i] = runs.File{Name: filepath.Base(path), Err: fmt.Errorf("it is larger than the limit of %d MiB", eval.MaxBodyBytes>>20)}
				return nil
			}
			data, err := os.ReadFile(path)
			files[i] = runs.ReadFile(filepath.Base(path), data)
			return err
		})
	}
	err := readers.Wait()
	e.SetFiles(files)
	return err
}

// config lays the flags over the file. With -m they apply to those metrics; without, to all the file's built-in ones.
func (o *runOptions) config(hasThreshold bool, env grade.Env) (runs.Config, error) {
	specs, err := o.readFile()
	labels, labelsErr := insight.ParseLabels(o.labels)
	if err = cmp.Or(err, labelsErr); err != nil {
		return runs.Config{}, err
	}
	if len(specs)+len(o.metrics) == 0 {
		o.metrics = []string{eval.TrajectoryGrader}
	}
	for _, name := range o.metrics {
		specs = append(slices.DeleteFunc(specs, func(g eval.GraderSpec) bool { return g.Label() == name }), eval.GraderSpec{Name: name})
	}
	for i := range specs {
		if g := &specs[i]; g.Type != "code" && (len(o.metrics) == 0 || slices.Contains(o.metrics, g.Label())) {
			if hasThreshold {
				g.Threshold = &o.threshold
			}
			if grade.IsJudge(*g) {
				g.JudgeModel = cmp.Or(o.judgeModel, g.JudgeModel)
			}
			if g.Kind() == eval.TrajectoryGrader {
				g.TrajectoryMatchType, g.IgnoreArgs = cmp.Or(o.matchType, g.TrajectoryMatchType), append(g.IgnoreArgs, o.ignoreArgs...)
			}
		}
	}
	return runs.Config{Evaluators: specs, TraceFormat: o.format, Labels: labels, Track: new(!o.noTrack), RetainTrace: o.retain, Name: o.name}.Resolve(env)
}

// readFile reads the YAML config. A path in it is relative to the file, or else to the working folder.
func (o *runOptions) readFile() ([]eval.GraderSpec, error) {
	if o.configFile == "" {
		return nil, nil
	}
	data, err := os.ReadFile(o.configFile)
	if err != nil {
		return nil, err
	}
	var document any
	var file struct {
		Evaluators                                 []eval.GraderSpec
		EvalSet, TraceFormat, OutputFormat, Output string
		Other                                      map[string]eval.JSON `json:",inline"`
	}
	if err = yaml.Unmarshal(textfile.Decode(data), &document); err == nil {
		if data, err = json.Marshal(document); err == nil {
			err = eval.Unmarshal(data, &file)
		}
	}
	for key := range file.Other {
		err = fmt.Errorf("%s is not a top-level key; graders and their options go under evaluators", key)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.configFile, err)
	}
	beside := func(path string) string {
		near := filepath.Join(filepath.Dir(o.configFile), path)
		if _, err := os.Stat(near); err != nil || path == "" || filepath.IsAbs(path) {
			return path
		}
		return near
	}
	for i := range file.Evaluators {
		file.Evaluators[i].Path = beside(file.Evaluators[i].Path)
	}
	o.evalSet, o.format, o.output = cmp.Or(o.evalSet, beside(file.EvalSet)), cmp.Or(o.format, file.TraceFormat), cmp.Or(o.output, file.OutputFormat, file.Output)
	return file.Evaluators, nil
}
