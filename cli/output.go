package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/partmap/partmap/api"
)

// output is where a command's results and remarks go.
type output struct {
	stdout, stderr io.Writer
	json, colour   bool
}

func newOutput(cmd *cobra.Command, asJSON bool) output {
	colour := isTerminal(cmd.OutOrStdout()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return output{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), json: asJSON, colour: colour}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// result prints value with --json, and otherwise a line of text.
func (o output) result(value any, format string, args ...any) error {
	if o.json {
		return o.printJSON(value)
	}
	_, err := fmt.Fprintln(o.stdout, printable(fmt.Sprintf(format, args...)))
	return err
}

func (o output) printJSON(value any) error {
	encoded, err := json.Marshal(value, json.Deterministic(true))
	if err == nil {
		_, err = o.stdout.Write(append(encoded, '\n'))
	}
	return err
}

// remark tells the user something that is no result.
func (o output) remark(format string, args ...any) {
	fmt.Fprintln(o.stderr, printable(fmt.Sprintf(format, args...)))
}

// newBar returns a progress bar that shows only on a terminal. A total of -1 is unknown.
func (o output) newBar(total int, description string, options ...progressbar.Option) *progressbar.ProgressBar {
	const redrawEvery = 100 * time.Millisecond
	screen := io.Discard
	if isTerminal(o.stderr) {
		screen = o.stderr
	}
	return progressbar.NewOptions(total, append(options, progressbar.OptionSetWriter(screen), progressbar.OptionShowCount(), progressbar.OptionThrottle(redrawEvery),
		progressbar.OptionSetDescription(description), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())...)
}

// table aligns rows under a header.
type table struct {
	aligned bytes.Buffer
	cells   *tabwriter.Writer
}

func newTable(header ...string) *table {
	t := new(table)
	t.cells = tabwriter.NewWriter(&t.aligned, 0, 0, 2, ' ', 0)
	t.add(header...)
	return t
}

func (t *table) add(row ...string) {
	for i, cell := range row {
		row[i] = cmp.Or(printable(cell), "-")
	}
	fmt.Fprintln(t.cells, strings.Join(row, "\t"))
}

// printTable colours a table after aligning it, since escapes take no room.
func (o output) printTable(t *table) error {
	const bold, yellow, red, plain = "\x1b[1m", "\x1b[33m", "\x1b[31m", "\x1b[0m"
	if err := t.cells.Flush(); err != nil {
		return err
	}
	text := t.aligned.String()
	if o.colour {
		header, rows, _ := strings.Cut(text, "\n")
		paint := strings.NewReplacer(api.NobodyText, yellow+api.NobodyText+plain, unreachableText, red+unreachableText+plain)
		text = bold + header + plain + "\n" + paint.Replace(rows)
	}
	_, err := io.WriteString(o.stdout, text)
	return err
}

// printable spells out the characters that a terminal would obey instead of showing.
func printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// printableLines is printable for a message that has several lines.
func printableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

func decimal[T int | uint64 | api.Revision](n T) string { return strconv.FormatUint(uint64(n), 10) }

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// counted returns "1 change" or "2 changes".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return decimal(n) + " " + noun
}
