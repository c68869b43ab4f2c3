package main

import (
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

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
// It comes in pieces, because Go clears, and so touches, the whole of a block that overlaps memory it has used before.
func tuneCollector() (ballast [][]byte) {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	debug.SetGCPercent(-1) // or the pieces would each set off a collection
	defer debug.SetGCPercent(20)
	for range 40 {
		ballast = append(ballast, make([]byte, 1<<20))
	}
	return ballast
}
