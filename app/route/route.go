// Package route is what every HTTP route shares: who may call it, how its input is
// read and bounded, and how a failure becomes a status.
package route

import (
	"bufio"
	"cmp"
	"context"
	"mime"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"

	"evalboard/app/auth"
	"evalboard/app/eval"
	"evalboard/app/secret"
)

// Route describes one method and path.
type Route struct {
	Method, Path string
	Need         eval.Permission
	// Stateless routes also work without a database.
	Stateless bool
	// Scores marks a synchronous evaluation, which still answers while the database is away.
	Scores bool
	// Spooled routes write their body to disk, so they take up to MaxImportBytes.
	Spooled bool
	Kind    Kind
	// Fail writes an error in the route's own style.
	Fail func(*Call, Failure) error
}

// Kind is what sort of thing a route serves.
type Kind string

// The kinds.
const (
	API    Kind = "api"
	Page   Kind = "page"
	Action Kind = "action"
	Asset  Kind = "asset"
	OTLP   Kind = "otlp"
)

// Router registers routes behind the shared checks.
type Router struct {
	Echo    *echo.Echo
	Auth    *auth.Service
	Cookies *sessions.CookieStore
	Budget  *Budget
	// Dev makes every caller the operator, provided that they ask for a loopback host.
	Dev bool
	// Observe is told of each request as it ends.
	Observe func(r Route, status int, took time.Duration)
	Routes  []Route
	origins *http.CrossOriginProtection
}

// NewRouter returns a router without routes. publicURL is trusted as an origin, and makes cookies secure if it is https.
func NewRouter(service *auth.Service, key secret.Key, budget *Budget, publicURL string, trustProxy bool) (*Router, error) {
	r := &Router{Echo: echo.New(), Auth: service, Budget: budget, origins: http.NewCrossOriginProtection(),
		Cookies: sessions.NewCookieStore(key.Derive("cookie signing"), key.Derive("cookie encryption"))}
	r.Cookies.Options = &sessions.Options{
		Path:     "/",
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
		Secure:   strings.HasPrefix(publicURL, "https:"),
	}
	r.Cookies.MaxAge(int(auth.SessionLife.Seconds()))
	r.Echo.IPExtractor = echo.ExtractIPDirect()
	if trustProxy {
		r.Echo.IPExtractor = echo.ExtractIPFromXFFHeader()
	}
	if publicURL == "" {
		return r, nil
	}
	return r, r.origins.AddTrustedOrigin(publicURL)
}

// Call is one request.
type Call struct {
	echo.Context
	Ctx   context.Context
	Actor eval.Actor
	// Cleaned notes that the JSON body held NUL characters.
	Cleaned bool
}

// Policy allows nothing from another host, and no inline script or style.
const Policy = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// Handle registers a route.
func (r *Router) Handle(route Route, handler func(*Call) error) {
	r.Routes = append(r.Routes, route)
	serve := r.Wrap(route, handler)
	r.Echo.Add(route.Method, route.Path, serve)
	if route.Method == http.MethodGet && route.Need == eval.Public {
		r.Echo.HEAD(route.Path, serve)
	}
}

// Wrap puts a handler behind the route's checks.
func (r *Router) Wrap(route Route, handler func(*Call) error) echo.HandlerFunc {
	return func(ec echo.Context) error {
		start := time.Now()
		c := &Call{Context: ec, Ctx: ec.Request().Context()}
		header := c.Response().Header()
		header.Set("Content-Security-Policy", Policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if err := eval.Caught(func() error { return r.serve(route, c, handler) })(); err != nil && c.Ctx.Err() == nil {
			failure := Classify(c.Ctx, route.Path, err)
			if c.Response().Committed {
				panic(http.ErrAbortHandler) // a download that broke off must not look whole
			}
			switch failure.Status {
			case http.StatusServiceUnavailable, http.StatusTooManyRequests:
				header.Set("Retry-After", "5")
			case http.StatusUnauthorized:
				header.Set("WWW-Authenticate", "Bearer")
			}
			_ = route.Fail(c, failure) // it fails only when the client has gone
		} else if err != nil && !c.Response().Committed {
			c.Response().WriteHeader(http.StatusRequestTimeout)
		}
		r.Observe(route, c.Response().Status, time.Since(start))
		return nil
	}
}

func (r *Router) serve(route Route, c *Call, handler func(*Call) error) (err error) {
	req := c.Request()
	if r.Dev && !IsLoopback(req.Host) {
		return eval.Errorf(eval.Forbidden, "with --dev, the server answers only to localhost")
	}
	if r.origins.Check(req) != nil {
		return eval.Errorf(eval.Forbidden, "a page on another site may not write here")
	}
	if route.Need != eval.Public {
		c.Actor, err = r.Identify(c.Ctx, req.Header, func() string { return r.SessionSecret(c) }, eval.Clean(c.QueryParam("orgId")), route)
		if err != nil {
			return err
		}
	}
	if r.Auth.Store == nil && !route.Stateless {
		return eval.ErrStateless
	}
	if req.Method != http.MethodGet {
		release, err := r.guardBody(c, route)
		if err != nil {
			return err
		}
		defer release()
	}
	return handler(c)
}

// WriteJSON sends a value. Nil lists come out empty, not null.
func (c *Call) WriteJSON(status int, v any) error {
	c.Response().Header().Set("Content-Type", "application/json")
	c.Response().WriteHeader(status)
	out := writers.Get().(*bufio.Writer)
	defer writers.Put(out)
	defer out.Reset(nil)
	out.Reset(c.Response())
	return cmp.Or(json.MarshalWrite(out, v, eval.Lenient), out.Flush())
}

// writers gather the encoder's 4 KB pieces, each of which would be a write to the network.
var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 128<<10) }}

// Attach makes the response a download.
func (c *Call) Attach(fileName, contentType string) {
	c.Response().Header().Set("Content-Type", contentType)
	c.Response().Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": fileName}))
}
