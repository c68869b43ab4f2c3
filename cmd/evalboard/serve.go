package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"evalboard/app/client"
	"evalboard/app/server"
)

func (a *app) serveCommand() *cobra.Command {
	c := &a.config
	cmd := &cobra.Command{Use: "serve", Short: "Run the server", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		slog.SetDefault(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: c.LogLevel})))
		defer runtime.KeepAlive(tuneCollector())
		s, err := server.Start(cmd.Context(), *c, cmd.OutOrStdout())
		if err != nil {
			return err
		}
		<-cmd.Context().Done()
		s.Stop()
		return nil
	}}
	cmd.Flags().StringVar(&c.Host, "host", c.Host, "address to bind")
	cmd.Flags().IntVarP(&c.Port, "port", "p", c.Port, "port of the pages, the API and OTLP/HTTP; also PORT")
	cmd.Flags().IntVar(&c.OTLPHTTPPort, "otlp-http-port", c.OTLPHTTPPort, "port of the OTLP/HTTP receiver; 0 turns it off")
	cmd.Flags().IntVar(&c.OTLPGRPCPort, "otlp-grpc-port", c.OTLPGRPCPort, "port of the OTLP/gRPC receiver; 0 turns it off")
	cmd.Flags().BoolVar(&c.Dev, "dev", false, "turn sign-in off and allow calls to private addresses; loopback only")
	cmd.Flags().BoolVar(&c.Demo, "demo", false, "load synthetic sample data")
	return cmd
}

// tuneCollector lets a large heap grow by a fifth between collections, where Go would double it.
// The ballast, never touched and so never resident, keeps a small heap from being collected all the time.
func tuneCollector() (ballast []byte) {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	debug.SetGCPercent(20)
	return make([]byte, 40<<20)
}

func (a *app) healthCommand() *cobra.Command {
	return &cobra.Command{Use: "health", Short: "Exit 0 if the server is ready, for a container's health check", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return a.client().JSON(cmd.Context(), http.MethodGet, "/api/ready", nil, nil)
	}}
}

// client finds the server by the environment, else by the data folder. The local token goes only to the local server.
func (a *app) client() client.Client {
	local, _ := server.FindLocal(a.config.DataDir) // absent when no server runs here
	c := client.Client{URL: cmp.Or(a.getenv("AGENTEVALS_SERVER_URL"), local.URL, fmt.Sprint("http://127.0.0.1:", a.config.Port)), Token: a.getenv("AGENTEVALS_TOKEN")}
	if c.Token == "" && strings.TrimRight(strings.Replace(c.URL, "//localhost:", "//127.0.0.1:", 1), "/") == local.URL {
		c.Token = local.Token
	}
	return c
}

// explain adds what to do when the server cannot be reached or wants a token.
func explain(err error) error {
	if e, ok := errors.AsType[*client.Error](err); ok && e.Status == http.StatusUnauthorized {
		return fmt.Errorf("%w; set AGENTEVALS_TOKEN", err)
	} else if _, unreachable := errors.AsType[*net.OpError](err); unreachable {
		return fmt.Errorf("%w; start `evalboard serve`, or set AGENTEVALS_SERVER_URL", err)
	}
	return err
}
