// Package mapfile reads changes from the files that people keep maps in, and
// writes maps to such files. It knows nothing of clusters or terminals, and
// keeps no state, so anyone may call it concurrently. It is not promised to
// other Go programs.
package mapfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/partmap/partmap/api"
)

const (
	maxFileBytes = 2 * api.MaxMapBytes
	maxChanges   = api.MaxMapPartitions
)

// File is the changes that a file asks for, in its order.
type File struct {
	api.Batch
	// Lines has the line of each change.
	Lines []int
	// Spans has the keys of the changes that say which they are for, by their index: see [File.ForRanges].
	Spans map[int]api.Span
	// ForceLine is the first line that asks for force, or 0. Whoever applies the file must agree to that.
	ForceLine int
	// Remarks are sentences for whoever applies the file: what was ignored, assumed or overruled. They are few.
	Remarks []string
	// WithoutOwners says that it is a table with no column of owners.
	WithoutOwners bool
}

// Options say how to read a file. The zero value reads partmap's own forms.
type Options struct {
	// From is one of [Formats], for what another system has printed.
	From string
	// Columns has a table's header for each field that it calls by another name.
	Columns map[string]string
	// Ignore has the headers of columns that are not to be read.
	Ignore []string
}

// Cut returns the file with only its first n changes, and with only the others.
func (f File) Cut(n int) (first, rest File) {
	first, rest = f, f
	first.Changes, first.Lines = f.Changes[:n], f.Lines[:n]
	rest.Changes, rest.Lines = f.Changes[n:], f.Lines[n:]
	return first, rest
}

// Read reads arrow text, CSV, TSV, JSON or JSON Lines, whichever the file holds, or the
// format that is named. Every change that it returns is well formed.
func Read(r io.Reader, o Options) (File, error) {
	text, err := readText(r, maxFileBytes)
	if err != nil {
		return File{}, err
	}
	file, err := readAs(text, o)
	if err != nil {
		return File{}, withFormatHint(err, text, o)
	}
	file.remarkOnOverruled()
	return file, nil
}

// readText gives UTF-8 whose lines end with a line feed.
func readText(r io.Reader, maxBytes int) (string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, int64(maxBytes)+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxBytes:
		return "", fmt.Errorf("it has over %d bytes, which is the limit; split it", maxBytes)
	case bytes.Contains(data, []byte{0}):
		return "", errors.New("it is not text, or is UTF-16 without a byte-order mark; save it as CSV or text, in UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

func isJSON(text string) bool {
	start := strings.TrimSpace(text)
	return strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")
}

// readOwn reads one of partmap's own forms.
func readOwn(text string, o Options) (file File, err error) {
	switch {
	case strings.TrimSpace(text) == "":
		return file, errors.New("it is empty; write one move a line, such as p7 -> s4")
	case len(o.Columns) > 0:
		if table, found := findTable(text, o); found {
			return table.read(text, o)
		}
		first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
		return file, fmt.Errorf("no row has the header %q and that of another field; check --column against the file, which begins %.200q",
			cmp.Or(o.Columns["partition"], "partition"), first)
	case isJSON(text):
		return readJSON(text)
	}
	if err = api.ScanArrows(text, file.add); err == nil {
		return file, nil
	}
	if table, found := findTable(text, o); found {
		return table.read(text, o)
	}
	if strings.Contains(text, "->") || strings.Contains(text, "→") {
		return file, err
	}
	return file, fmt.Errorf("%w, or put a header with the columns partition and owner above a table. --column partition=HEADER names a table's own", err)
}

func (f *File) add(line int, change api.Change) error {
	if len(f.Changes) == maxChanges {
		return atLine(line, fmt.Errorf("a file holds at most %d changes; split it", maxChanges))
	}
	if err := change.Check(); err != nil {
		return atLine(line, err)
	}
	f.Changes, f.Lines = append(f.Changes, change), append(f.Lines, line)
	f.noteForce(line, change.Force)
	return nil
}

func (f *File) noteForce(line int, force bool) {
	if force && f.ForceLine == 0 {
		f.ForceLine = line
	}
}

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }
