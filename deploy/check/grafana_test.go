package check

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// The parts of a file for "promtool test rules".
type (
	promTest struct {
		Interval string       `json:"interval"`
		Series   []promSeries `json:"input_series"`
		Queries  []promQuery  `json:"promql_expr_test"`
	}
	promSeries struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	promQuery struct {
		Expr string       `json:"expr"`
		At   string       `json:"eval_time"`
		Want []promSample `json:"exp_samples"`
	}
	promSample struct {
		Labels string `json:"labels"`
		Value  int    `json:"value"`
	}
)

// Prometheus evaluates each query over what a real node exports, and must find something. So must
// each selector in it, since one that is misspelt could hide behind an "or".
func TestEveryQueryOfTheGrafanaDashboardFindsData(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not on the PATH; .ci/install-tools installs it")
	}
	k, node, _ := startSecuredNode(t, "settings.metrics-maps=1")
	k.exec(node, "map create unowned --partitions 4")
	test := promTest{Interval: "1m", Series: k.scrape(node)}
	variables := strings.NewReplacer("$job", "partmap", "$cluster", ".*", "$map", ".*", "$__rate_interval", "5m")
	for _, query := range dashboardQueries(t) {
		query = variables.Replace(query)
		for _, expr := range append(regexp.MustCompile(`\w+\{[^}]*\}`).FindAllString(query, -1), query) {
			test.Queries = append(test.Queries, promQuery{"count(" + expr + ") > bool 0", "5m", []promSample{{"{}", 1}}})
		}
	}
	file, err := json.Marshal(map[string][]promTest{"tests": {test}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "test.yml")
	must(t, os.WriteFile(path, file, 0o600))
	if out, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", path).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal(read(t, "../grafana.json"), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			// The "unless" drops what lacks the label.
			queries = append(queries, regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(variable.Query, `count by ($2) ($1) unless on ($2) vector(1)`))
		}
	}
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 && panel.Type != "row" {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

// scrape returns a node's samples as series that stay level, with the labels that Prometheus would add.
func (k *kube) scrape(node *pod) (all []promSeries) {
	request, err := http.NewRequestWithContext(k.t.Context(), http.MethodGet, "https://"+node.addresses["client"]+"/metrics", nil)
	must(k.t, err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(k.secrets.byName["partmap-tokens"]["admin.token"])))
	answer, err := k.http.Do(request)
	must(k.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	must(k.t, err)
	for _, sample := range regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? (\S+)$`).FindAllStringSubmatch(string(text), -1) {
		value, err := strconv.ParseFloat(sample[3], 64)
		must(k.t, err)
		all = append(all, promSeries{fmt.Sprintf(`%s{job="partmap",cluster="c",instance="A",%s}`, sample[1], sample[2]), fmt.Sprintf("%f+0x5", value)})
	}
	return all
}
