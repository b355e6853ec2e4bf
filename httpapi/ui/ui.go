// Package ui holds the dashboard's files, and serves them. The page speaks to
// the public API and to nothing else, so this package knows no state and needs
// no token. It is safe for concurrent use, and is not promised to other Go programs.
package ui

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"strings"
	"time"
)

// policy allows this origin's own files and API, and makes the browser refuse
// any attempt to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed static
var static embed.FS

//go:embed index.html
var page string

// Page serves the dashboard itself, with or without its link to /playground.
func Page(linkPlayground bool) http.HandlerFunc {
	html := page
	if linkPlayground {
		html = strings.Replace(html, `href="playground" hidden`, `href="playground"`, 1)
	}
	return func(w http.ResponseWriter, r *http.Request) { Serve(w, r, "index.html", []byte(html)) }
}

// File returns the script, style sheet or icon that a page loads as /ui/NAME.
func File(name string) ([]byte, error) { return fs.ReadFile(static, "static/"+name) }

// Serve sends one file of a page, under the Content-Security-Policy.
func Serve(w http.ResponseWriter, r *http.Request, name string, content []byte) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache") // so that an upgrade never mixes old modules with new ones
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
