// Package contexts keeps the user's named clusters in a YAML file, which they
// may also edit by hand. The file names the files that hold secrets, and holds
// none. The package knows nothing of flags, and reaches no cluster.
package contexts

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// PathVariable names a file to use in place of the usual one.
const PathVariable = "PARTMAP_CONTEXTS_FILE"

// Context is how to reach one cluster. Its files are absolute paths, or "".
type Context struct {
	Name      string   `json:"name"`
	Endpoints []string `json:"endpoints"`
	TokenFile string   `json:"token_file,omitzero"`
	CAFile    string   `json:"ca_file,omitzero"`
}

// File is what the file holds. Current may be "", or after an edit by hand the name of no context.
type File struct {
	Path     string    `json:"file"`
	Current  string    `json:"current,omitzero"`
	Contexts []Context `json:"contexts"`
}

// Path returns where the file is or would be, and "" for a user who has no home directory.
func Path() string {
	if path := os.Getenv(PathVariable); path != "" {
		return path
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "partmap", "contexts.yaml")
}

// Names returns those of the contexts, in the file's order.
func (f File) Names() (names []string) {
	for _, context := range f.Contexts {
		names = append(names, context.Name)
	}
	return names
}

// Find returns the context of that name.
func (f File) Find(name string) (Context, error) {
	names := f.Names()
	if at := slices.Index(names, name); at >= 0 {
		return f.Contexts[at], nil
	}
	return Context{}, fmt.Errorf(`there is no context %.140q; %s has %s, and "partmap context add" makes one`,
		name, cmp.Or(f.Path, PathVariable), cmp.Or(strings.Join(names, ", "), "none"))
}
