// Package outbound is the one HTTP client for judges, targets, trace fetches and webhooks.
package outbound

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"evalboard/app/eval"
)

// Guard decides which addresses may be dialled.
type Guard struct {
	// AllowPrivate opens loopback and private addresses, as --dev does.
	AllowPrivate bool
	// Allow lists host names, addresses and CIDR ranges that may be private.
	Allow []string
}

var (
	// Cloud metadata services outside the link-local range.
	metadata = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("100.100.100.200")}
	// Ranges that are not public although the standard library does not call them private.
	internal = []netip.Prefix{netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("192.0.0.0/24"), netip.MustParsePrefix("64:ff9b::/96")}
)

// Check refuses an address that host resolved to, unless it is public or allowed.
func (g Guard) Check(host string, addr netip.Addr) error {
	addr = addr.Unmap().WithZone("")
	if addr.IsLinkLocalUnicast() || addr.IsMulticast() || addr.IsUnspecified() || slices.Contains(metadata, addr) {
		return eval.Errorf(eval.Forbidden, "%s is a link-local or special address, which is never called", addr)
	}
	private := addr.IsLoopback() || addr.IsPrivate() || slices.ContainsFunc(internal, func(p netip.Prefix) bool { return p.Contains(addr) })
	allowed := slices.ContainsFunc(g.Allow, func(entry string) bool {
		prefix, err := netip.ParsePrefix(entry)
		return strings.EqualFold(entry, host) || entry == addr.String() || (err == nil && prefix.Contains(addr))
	})
	if private && !allowed && !g.AllowPrivate {
		return eval.Errorf(eval.Forbidden, "%s is a private address; the operator can allow it in AGENTEVALS_OUTBOUND_ALLOW", addr)
	}
	return nil
}

// Client is an HTTP client that checks each address as it dials, and caps what it reads.
type Client struct{ http *http.Client }

// New returns a client whose calls end after timeout.
func New(guard Guard, timeout time.Duration) *Client {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(address)
		dialer := net.Dialer{Timeout: 10 * time.Second, Control: func(_, resolved string, _ syscall.RawConn) error {
			addr, err := netip.ParseAddrPort(resolved)
			if err != nil {
				return err
			}
			return guard.Check(host, addr.Addr())
		}}
		return dialer.DialContext(ctx, network, address)
	}
	return &Client{&http.Client{
		Timeout:   timeout,
		Transport: &http.Transport{DialContext: dial, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute},
		// Headers may hold a credential, which belongs to one origin.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > 5 || origin(next.URL) != origin(via[0].URL) {
				return fmt.Errorf("redirected to %s, which is not followed; use that address directly", origin(next.URL))
			}
			return nil
		},
	}}
}

// Do sends a request. Its errors leave out the URL's path and query, which may be secret.
func (c *Client) Do(req *http.Request) (*http.Response, error) {
	resp, err := c.http.Do(req)
	if e, ok := errors.AsType[*url.Error](err); ok {
		if e.Timeout() {
			return nil, fmt.Errorf("%s did not answer in time", origin(req.URL))
		}
		return nil, fmt.Errorf("%s: %w", origin(req.URL), e.Err)
	}
	if err != nil {
		return nil, err
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, eval.MaxBodyBytes)
	return resp, nil
}

// Call sends a request and returns the body of a 2xx answer. Any other status is an error.
func (c *Client) Call(ctx context.Context, method, address string, header http.Header, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	req.Header = header
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := c.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the answer of %s: %w", origin(req.URL), err)
	}
	if resp.StatusCode/100 != 2 {
		text := eval.Preview(eval.Clean(strings.TrimSpace(string(answer))), 200)
		if token := strings.TrimPrefix(header.Get("Authorization"), "Bearer "); token != "" && bytes.Contains(answer, []byte(token)) {
			text = "(an answer that repeats the credential)"
		}
		return nil, fmt.Errorf("%s answered %s: %s", origin(req.URL), resp.Status, text)
	}
	return answer, nil
}

func origin(u *url.URL) string { return strings.ToLower(u.Scheme + "://" + u.Host) }

// Origin checks that address is a plain http or https URL, and returns its scheme and host.
func Origin(field, address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return "", eval.FieldErrorf(field, "must be an http or https URL")
	}
	if u.User != nil {
		return "", eval.FieldErrorf(field, "must not hold a user name or password")
	}
	return origin(u), nil
}
