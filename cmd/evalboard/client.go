package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"evalboard/app/client"
	"evalboard/app/server"
)

func (a *app) healthCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "health",
		Short: "Exit 0 if the server is ready, for a container's health check",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.client().JSON(cmd.Context(), http.MethodGet, "/api/ready", nil, nil)
		},
	}
}

// client finds the server by the environment, else by the data folder. The local token goes only to the local server.
func (a *app) client() client.Client {
	local, _ := server.FindLocal(a.config.DataDir) // absent when no server runs here
	c := client.Client{URL: cmp.Or(a.getenv("AGENTEVALS_SERVER_URL"), local.URL, fmt.Sprint("http://127.0.0.1:", a.config.Port)),
		Token: a.getenv("AGENTEVALS_TOKEN")}
	if c.Token == "" && strings.TrimRight(strings.Replace(c.URL, "//localhost:", "//127.0.0.1:", 1), "/") == local.URL {
		c.Token = local.Token
	}
	return c
}

// explain adds what to do when the server cannot be reached or wants a token.
func explain(err error) error {
	if e, ok := errors.AsType[*client.Error](err); ok && e.Status == http.StatusUnauthorized {
		return fmt.Errorf("%w; set AGENTEVALS_TOKEN", err)
	}
	if _, unreachable := errors.AsType[*net.OpError](err); unreachable {
		return fmt.Errorf("%w; start `evalboard serve`, or set AGENTEVALS_SERVER_URL", err)
	}
	return err
}

// query binds flags to query parameters of the same meaning.
type query struct {
	cmd    *cobra.Command
	values map[string]func() []string
}

func newQuery(cmd *cobra.Command) query {
	q := query{cmd, map[string]func() []string{}}
	q.flag("org", "orgId", "org to act in, for operators")
	return q
}

func (q query) flag(name, parameter, usage string) {
	value := q.cmd.Flags().String(name, "", usage)
	q.values[parameter] = func() []string { return []string{*value} }
}

// list is flag for one that can be repeated.
func (q query) list(name, parameter, usage string) {
	values := q.cmd.Flags().StringArray(name, nil, usage)
	q.values[parameter] = func() []string { return *values }
}

func (q query) encode() url.Values {
	values := url.Values{}
	for parameter, given := range q.values {
		values[parameter] = given()
	}
	return values
}
