package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/partmap/partmap"

// mayImport lists, for each package, the others of this module that it may import.
// A request goes one way: httpapi, catalog, raftnode. The log, the transport
// and the state machine serve raftnode's interfaces, and only server joins them.
var mayImport = map[string][]string{
	".":            {"cli"},
	"api":          {},
	"auth":         {"api"},
	"browsertest":  {},
	"catalog":      {"api", "partitionmap", "planner", "raftnode", "snapshot"},
	"cli":          {"api", "auth", "client", "config", "playground", "server", "sim", "snapshot"},
	"client":       {"api"},
	"config":       {"api"},
	"datadir":      {},
	"e2e":          {},
	"examples":     {"api", "client"},
	"httpapi":      {"api", "auth", "catalog", "metrics", "partitionmap"},
	"metrics":      {"api", "catalog", "raftnode"},
	"partitionmap": {"api", "planner", "raftnode", "snapshot"},
	"planner":      {"api"},
	"playground":   {"api", "config", "httpapi", "raftnode"},
	"raftnode":     {},
	"server":       {"api", "auth", "catalog", "config", "datadir", "httpapi", "metrics", "partitionmap", "raftnode", "snapshot", "transport", "wal"},
	"sim":          {"api", "partitionmap", "raftnode"},
	"snapshot":     {},
	"transport":    {"raftnode"},
	"wal":          {"raftnode"},
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list", "-buildvcs=false"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// room returns the top directory of a package, if it belongs to this module.
func room(path string) (string, bool) {
	if path == module {
		return ".", true
	}
	rest, ours := strings.CutPrefix(path, module+"/")
	top, _, _ := strings.Cut(rest, "/")
	return top, ours
}

func TestImportsGoOneWay(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		from, _ := room(paths[0])
		allowed, known := mayImport[from]
		if !known {
			t.Errorf("%s is new; say in mayImport what it may import", from)
			continue
		}
		for _, path := range paths[1:] {
			if to, ours := room(path); ours && to != from && !slices.Contains(allowed, to) {
				t.Errorf("%s imports %s, and may import only %v", paths[0], to, allowed)
			}
		}
	}
}

func TestThePromisedPackagesLinkNoServerCode(t *testing.T) {
	allowed := []string{module, "github.com/cespare/xxhash/v2", "github.com/go-json-experiment/json"}
	for _, path := range goList(t, "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "./api", "./client") {
		if !slices.Contains(allowed, path) {
			t.Errorf("a program that uses api and client links %s", path)
		}
	}
}
