package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/cli/output"
)

// Status is a glance, which stays short and quick however many maps there are.
const (
	maxMapsGlanced     = 200
	mapsGlancedAtOnce  = 8
	maxFindingsGlanced = 10
	glanceTimeout      = 5 * time.Second
)

// mapsHealth is what status says of the maps.
type mapsHealth struct {
	// Healthy says that every map was checked, and that there are no findings.
	Healthy   bool          `json:"healthy"`
	Checked   int           `json:"checked"`
	Unchecked int           `json:"unchecked"`
	Findings  []api.Finding `json:"findings"`
	// Error says why some or all went unchecked.
	Error string `json:"error,omitzero"`
}

// glanceAtMaps asks for the node's own copy, which needs no majority. It never fails, since status must not.
func (c connection) glanceAtMaps(ctx context.Context) (glance mapsHealth) {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	list, err := c.Maps(ctx, client.Stale())
	if at := slices.IndexFunc(list.Maps, func(m api.Map) bool { return m.Name == c.mapName }); at >= maxMapsGlanced {
		list.Maps[0] = list.Maps[at]
	}
	answers := make([]*api.Health, min(len(list.Maps), maxMapsGlanced))
	var asking errgroup.Group
	asking.SetLimit(mapsGlancedAtOnce)
	for i := range answers {
		asking.Go(func() error {
			health, err := c.Map(list.Maps[i].Name).Health(ctx, client.Stale())
			if err == nil {
				answers[i] = &health
			}
			return err
		})
	}
	if err = cmp.Or(err, asking.Wait()); err != nil {
		glance.Error = whyHealthIsUnknown(err)
	}
	for _, health := range answers {
		if health != nil {
			glance.Checked, glance.Findings = glance.Checked+1, append(glance.Findings, health.Findings...)
		}
	}
	// As it happens, critical sorts before warning.
	slices.SortStableFunc(glance.Findings, func(a, b api.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	glance.Unchecked = len(list.Maps) - glance.Checked
	glance.Healthy = err == nil && glance.Unchecked == 0 && len(glance.Findings) == 0
	return glance
}

func (g mapsHealth) text(hasLeader bool) string {
	var text strings.Builder
	caveat := ""
	if !hasLeader {
		caveat = ", in a copy that may be out of date"
	}
	if g.Checked > 0 {
		fmt.Fprintf(&text, "Maps: %s in %s%s.\n", output.Counted(len(g.Findings), "finding"), output.Counted(g.Checked, "map"), caveat)
	}
	for _, finding := range g.Findings[:min(len(g.Findings), maxFindingsGlanced)] {
		fmt.Fprintf(&text, "%s: map %s: %s\n", severityLabel(finding.Severity), finding.Map, finding.Message)
	}
	switch {
	case g.Error != "" && g.Checked == 0:
		fmt.Fprintf(&text, "The maps' health is not known: %s\n", g.Error)
	case g.Unchecked > 0:
		fmt.Fprintf(&text, "The health of %s is not known: %s\n", output.Counted(g.Unchecked, "more map"), cmp.Or(g.Error, `"partmap doctor" checks them all`))
	}
	if len(g.Findings) > 0 {
		text.WriteString("\"partmap doctor\" gives every finding, and its remedy.\n")
	}
	return text.String()
}

// showMap prints a map with its health, or else with the reason why that is not known.
func (c connection) showMap(ctx context.Context, m api.Map, consistency []client.ReadOption) error {
	shown := struct {
		api.Map
		Health      *api.Health `json:"health,omitzero"`
		HealthError string      `json:"health_error,omitzero"`
	}{Map: m}
	if health, err := c.Map(m.Name).Health(ctx, consistency...); err == nil {
		shown.Health = &health
	} else {
		shown.HealthError = whyHealthIsUnknown(err)
	}
	switch {
	case c.JSON:
		return c.PrintJSON(shown)
	case shown.Health == nil:
		defer c.Remark("Its health is not known: %s", shown.HealthError)
		return c.printMap(m, nil)
	default:
		defer c.remarkOnFindings(shown.Health.Findings)
		return c.printSettings(m)
	}
}

func (c connection) remarkOnFindings(findings []api.Finding) {
	for _, finding := range findings {
		c.Remark("%s: %s", severityLabel(finding.Severity), finding.Message)
		c.Remark("  %s", finding.Remedy)
	}
}

func severityLabel(severity api.Severity) string {
	if severity == api.SeverityCritical {
		return "Critical"
	}
	return "Warning"
}

func whyHealthIsUnknown(err error) string {
	if errors.Is(err, api.NotFound) { // a missing map has a code of its own, so this is the route
		return `the node that answered runs the first release; "partmap server list" shows which servers are dead`
	}
	return err.Error()
}
