package api

import (
	"bytes"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/console"
)

// consolePolicy lets the page run its own files alone, and turn no string into markup or script. WebAssembly is for SHA-256.
const consolePolicy = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self' blob:; font-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// newPageHandler serves the console to anyone, since it holds nothing of the store's. A path without an extension is a screen.
func (s *consoleRoutes) newPageHandler() http.Handler {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		transport.SetSecurityHeaders(w)
		name := strings.Trim(strings.TrimPrefix(r.URL.Path, ConsolePath), "/")
		hidden := slices.ContainsFunc(strings.Split(name, "/"), func(step string) bool { return strings.HasPrefix(step, ".") })
		if path.Ext(name) == "" {
			name = console.Index
		}
		content, err := fs.ReadFile(s.pageFiles, name)
		if hidden || err != nil {
			http.NotFound(w, r)
			return
		}
		header := w.Header()
		header.Set("Content-Security-Policy", consolePolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-cache")
		if path.Dir(name) == "assets" {
			header.Set("Cache-Control", "public, max-age=31536000, immutable") // their names hold their digests
		}
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}))
}
