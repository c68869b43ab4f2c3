// Package static serves the stylesheet, the scripts and the vendored libraries from inside the binary.
package static

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

//go:embed *.css *.js *.svg vendor
var files embed.FS

// asset is hashed and compressed on first use, which keeps both out of start-up.
type asset struct {
	hash    func() string
	gzipped func() []byte
}

var assets = func() map[string]asset {
	all := map[string]asset{}
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, _ error) error { // embedded files always read
		if !entry.IsDir() {
			all[name] = asset{sync.OnceValue(func() string {
				sum := sha256.New()
				copyTo(sum, name)
				return hex.EncodeToString(sum.Sum(nil)[:6])
			}), sync.OnceValue(func() []byte {
				var out bytes.Buffer
				w := gzip.NewWriter(&out)
				copyTo(w, name)
				w.Close()
				return out.Bytes()
			})}
		}
		return nil
	})
	return all
}()

func copyTo(w io.Writer, name string) {
	file, _ := files.Open(name) // the name came from the walk
	_, _ = io.Copy(w, file)
}

// URL is an asset's address. It holds a hash of the content, so it can be cached for good.
func URL(name string) string { return "/static/" + name + "?v=" + assets[name].hash() }

// Serve writes an asset, and reports false if there is none of that name.
func Serve(w http.ResponseWriter, r *http.Request, name string) bool {
	a, ok := assets[name]
	if !ok {
		return false
	}
	header := w.Header()
	header.Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(name)), "text/plain"))
	header.Set("Vary", "Accept-Encoding")
	header.Set("ETag", `W/"`+a.hash()+`"`)
	header.Set("Cache-Control", "no-cache")
	if r.URL.Query().Get("v") == a.hash() {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(a.gzipped()))
	} else {
		http.ServeFileFS(w, r, files, name)
	}
	return true
}
