package main

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/partmap/partmap"

// mayImport lists, for each package, the others of this module that it may import.
// A request goes one way: httpapi, catalog, raftnode. The log, the transport
// and the state machine serve raftnode's interfaces, and only server joins them.
// A path that ends in "/*" stands for all the packages below it. Any package
// may import internal/level, which is a list of constants.
var mayImport = map[string][]string{
	".":                {"cli"},
	"api":              {},
	"auth":             {"api"},
	"browsertest":      {},
	"catalog":          {"api", "internal/catalog/*", "internal/checkup", "internal/load", "internal/placement", "internal/routers", "partitionmap", "planner", "raftnode", "snapshot"},
	"cli":              {"api", "auth", "cli/mapfile", "client", "config", "internal/balancelab", "internal/checkup", "internal/cli/*", "internal/demo", "internal/pace", "internal/sidecar/*", "playground", "server", "sim/lab", "snapshot"},
	"cli/mapfile":      {"api", "internal/cli/output"},
	"client":           {"api", "internal/client/*"},
	"config":           {"api"},
	"datadir":          {},
	"e2e":              {},
	"examples/counter": {"api", "client"},
	"examples/ordered": {"api", "client"},
	"httpapi":          {"api", "auth", "catalog", "httpapi/ui", "internal/httpapi/*", "internal/openfiles", "metrics", "partitionmap"},
	"httpapi/ui":       {},
	"metrics":          {"api", "catalog", "raftnode"},
	"partitionmap":     {"api", "internal/partitionmap/*", "internal/placement", "raftnode", "snapshot"},
	"partmaptest":      {"client", "config", "server"},
	"planner":          {"api", "internal/placement"},
	"playground":       {"api", "config", "httpapi", "httpapi/ui", "raftnode"},
	"raftnode":         {},
	"server":           {"api", "auth", "catalog", "config", "datadir", "httpapi", "internal/certfile", "internal/openfiles", "metrics", "partitionmap", "raftnode", "snapshot", "transport", "wal"},
	"sim":              {"api", "partitionmap", "raftnode"},
	"sim/lab":          {"raftnode", "sim"},
	"snapshot":         {},
	"transport":        {"raftnode"},
	"wal":              {"raftnode"},

	"internal/certfile":  {},
	"internal/checkup":   {"api"},
	"internal/level":     {},
	"internal/load":      {"api"},
	"internal/routers":   {"api", "partitionmap"},
	"internal/openfiles": {},
	"internal/pace":      {"api"},
	"internal/placement": {"api"},
	"internal/testbed":   {"api", "internal/catalog/autopilot", "internal/catalog/planning", "internal/catalog/timers", "internal/load", "partitionmap", "planner"},

	"internal/demo":       {"api", "client"},
	"internal/balancelab": {"api", "internal/testbed", "partitionmap"},

	"internal/partitionmap/codec":   {"api"},
	"internal/partitionmap/engine":  {"api", "internal/openfiles", "internal/partitionmap/codec", "internal/partitionmap/keys"},
	"internal/partitionmap/journal": {"api", "internal/partitionmap/codec", "internal/partitionmap/engine", "internal/partitionmap/keys"},
	"internal/partitionmap/keys":    {"api"},

	"internal/catalog/autopilot": {"api", "internal/catalog/planning", "internal/catalog/replica", "internal/load", "internal/pace", "internal/placement", "partitionmap", "planner", "raftnode"},
	"internal/catalog/planning":  {"api", "internal/load", "internal/placement", "partitionmap", "planner"},
	"internal/catalog/members":   {"api", "internal/catalog/replica", "partitionmap", "raftnode"},
	"internal/catalog/replica":   {"api", "partitionmap", "raftnode"},
	"internal/catalog/testkit":   {"api", "internal/catalog/replica", "partitionmap", "raftnode"},
	"internal/catalog/timers":    {"api", "internal/catalog/replica", "partitionmap"},
	"internal/catalog/watch":     {"api", "internal/catalog/replica", "partitionmap", "raftnode"},

	"internal/cli/carry":     {"api", "client", "internal/cli/output", "internal/cli/supervise", "internal/pace"},
	"internal/cli/contexts":  {"api"},
	"internal/cli/planfile":  {"api"},
	"internal/cli/join":      {"api", "client", "config", "server"},
	"internal/cli/output":    {"api"},
	"internal/cli/supervise": {},

	"internal/client/conn":    {"api"},
	"internal/client/lease":   {"api", "internal/client/conn"},
	"internal/client/routes":  {"api"},
	"internal/client/share":   {"api", "internal/client/conn"},
	"internal/client/testkit": {"api"},

	"internal/sidecar":       {},
	"internal/sidecar/agent": {"api", "client", "internal/cli/supervise", "internal/sidecar/relay"},
	"internal/sidecar/key":   {"api"},
	"internal/sidecar/proxy": {"api", "client", "internal/sidecar/relay"},
	"internal/sidecar/relay": {"client", "internal/certfile", "internal/sidecar/key", "metrics"},

	"internal/httpapi/decode": {"api"},
	"internal/httpapi/limits": {"api", "internal/httpapi/decode"},
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list", "-buildvcs=false"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// inModule returns a package's path within this module, if it belongs to it.
func inModule(path string) (string, bool) {
	if path == module {
		return ".", true
	}
	return strings.CutPrefix(path, module+"/")
}

func TestImportsGoOneWay(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		from, _ := inModule(paths[0])
		allowed, known := mayImport[from]
		if !known {
			t.Errorf("%s is new; say in mayImport what it may import", from)
			continue
		}
		for _, imported := range paths[1:] {
			if to, ours := inModule(imported); ours && to != "internal/level" && !slices.Contains(allowed, to) && !slices.Contains(allowed, path.Dir(to)+"/*") {
				t.Errorf("%s imports %s, and may import only %v", from, to, allowed)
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
