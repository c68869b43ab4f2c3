package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"

	"evalboard/app/client"
)

// request is one HTTP call.
type request struct {
	method, path, contentType string
	body                      []byte
	header                    http.Header
}

// do makes the call and copies the answer to out. Any refusal stops the benchmark.
func (r request) do(c client.Client, out io.Writer) (header http.Header, size int64) {
	req := must(http.NewRequestWithContext(ctx, r.method, c.URL+r.path, bytes.NewReader(r.body)))
	req.Header.Set("Content-Type", r.contentType)
	if r.header.Get("Cookie") == "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	maps.Copy(req.Header, r.header)
	resp, err := c.HTTP.Do(req)
	check(err)
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		panic(fmt.Errorf("%s %s: %s: %.300s", r.method, r.path, resp.Status, must(io.ReadAll(resp.Body))))
	}
	return resp.Header, must(io.Copy(out, resp.Body))
}

func send(c client.Client, method, path, contentType string, body []byte) []byte {
	var answer bytes.Buffer
	request{method: method, path: path, contentType: contentType, body: body}.do(c, &answer)
	return answer.Bytes()
}

func (s *server) get(path string) {
	request{method: http.MethodGet, path: path}.do(s.Client, io.Discard)
}

func (s *server) read(path string) gjson.Result { return s.json(http.MethodGet, path, "") }

func (s *server) json(method, path, body string) gjson.Result {
	return gjson.ParseBytes(send(s.Client, method, path, "application/json", []byte(body)))
}

func (s *server) post(path string, body []byte) []byte {
	return send(s.Client, http.MethodPost, path, "application/json", body)
}

// form builds a multipart body ahead of time, so that building it is not measured.
func form(fields url.Values, files ...client.File) (contentType string, body []byte) {
	contentType, reader := client.Form(fields, files...)
	return contentType, must(io.ReadAll(reader))
}
