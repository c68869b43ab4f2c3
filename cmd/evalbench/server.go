package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"evalboard/app/client"
	"evalboard/db/local"
)

const token = "benchmark-operator-token"

var (
	ctx       = context.Background()
	transport = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
)

// server is an evalboard process on its private Postgres.
type server struct {
	client.Client
	binary, dir string
	process     *exec.Cmd
}

// newServer starts one in dir, or in a temporary folder that the returned function removes.
func newServer(binary, dir string) (*server, func()) {
	s := &server{binary: binary, dir: dir}
	if dir == "" {
		s.dir = must(os.MkdirTemp("", "evalbench-"))
	}
	s.start()
	return s, func() {
		if s.stop(); dir == "" {
			check(os.RemoveAll(s.dir))
		}
	}
}

func (s *server) start() {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	_, port, _ := net.SplitHostPort(free.Addr().String())
	free.Close()
	s.Client = client.Client{URL: "http://127.0.0.1:" + port, Token: token, HTTP: transport}
	s.process = s.command("serve", "--port", port, "--otlp-http-port", "0", "--otlp-grpc-port", "0")
	check(s.process.Start())
	for deadline := time.Now().Add(time.Minute); s.JSON(ctx, http.MethodGet, "/api/ready", nil, nil) != nil; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("the server did not start")
		}
	}
}

func (s *server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "AGENTEVALS_DATA_DIR=" + s.dir, "AGENTEVALS_OPERATOR_TOKEN=" + token}, os.Stderr
	return cmd
}

func (s *server) stop() {
	check(s.process.Process.Signal(os.Interrupt))
	check(s.process.Wait())
}

// memory reads VmRSS (now) or VmHWM (the peak) of the server process, in MiB.
func (s *server) memory(field string) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid)))), field+":")
	return must(strconv.Atoi(strings.Fields(rest)[0])) / 1024
}

func (s *server) postgres() *pgx.Conn { return must(pgx.Connect(ctx, local.URL(s.dir))) }

func send(c client.Client, method, path, contentType string, body []byte) []byte {
	resp, err := c.Do(ctx, method, path, contentType, bytes.NewReader(body))
	if err != nil {
		panic(fmt.Errorf("%s %s: %w", method, path, err))
	}
	defer resp.Body.Close()
	if method == http.MethodGet {
		must(io.Copy(io.Discard, resp.Body))
		return nil
	}
	return must(io.ReadAll(resp.Body))
}

func (s *server) get(path string) { send(s.Client, http.MethodGet, path, "", nil) }

func (s *server) post(path string, body []byte) []byte {
	return send(s.Client, http.MethodPost, path, "application/json", body)
}

// form builds a multipart body ahead of time, so that building it is not measured.
func form(fields url.Values, files ...client.File) (contentType string, body []byte) {
	contentType, reader := client.Form(fields, files...)
	return contentType, must(io.ReadAll(reader))
}
