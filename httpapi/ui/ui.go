// Package ui holds the dashboard's files, and serves them. The page speaks to
// the public API and to nothing else, so this package knows no state and needs
// no token. It is safe for concurrent use, and is not promised to other Go programs.
package ui

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"path"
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

// Routes returns the dashboard's handlers by path, with or without its link to /playground.
func Routes(linkPlayground bool) map[string]http.HandlerFunc {
	html := page
	if linkPlayground {
		html = strings.Replace(html, `href="playground" hidden`, `href="playground"`, 1)
	}
	return PageRoutes(html, embed.FS{})
}

// PageRoutes returns handlers by path for a page at /, for the dashboard's files
// under /ui/, and for the files in own's directory "static" under /static/.
func PageRoutes(html string, own embed.FS) map[string]http.HandlerFunc {
	routes := map[string]http.HandlerFunc{"/": file("index.html", []byte(html))}
	for prefix, files := range map[string]embed.FS{"/ui/": static, "/static/": own} {
		names, _ := fs.Glob(files, "static/*") // the pattern is sound
		for _, name := range names {
			content, _ := files.ReadFile(name) // it is embedded
			routes[prefix+path.Base(name)] = file(name, content)
		}
	}
	return routes
}

func file(name string, content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache") // so that an upgrade never mixes old modules with new ones
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}
