// Package e2e tests the real binary: real processes, signals, sockets and
// files, through plain HTTP. It holds only tests.
package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	// Never called, but a change to the product must void this package's cached result.
	_ "github.com/partmap/partmap/cli"
)

const (
	// patience bounds every wait for something that must happen. Only a failing test uses it up.
	patience     = time.Minute
	pollInterval = 10 * time.Millisecond
	// minParallel exceeds a small machine's cores, since these tests mostly wait.
	minParallel = 4
)

// executable is the partmap under test.
var executable string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	if err := flag.Set("test.parallel", strconv.Itoa(max(minParallel, runtime.GOMAXPROCS(0)))); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "partmap-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	executable = filepath.Join(dir, "partmap")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", executable, "..").CombinedOutput(); err != nil {
		return fmt.Errorf("build partmap: %w\n%s", err, out)
	}
	if m.Run() != 0 {
		return errors.New("tests of the binary failed")
	}
	return nil
}

// eventually fails the test unless check returns nil within patience.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("still, after %v: %v", patience, err)
		}
		time.Sleep(pollInterval)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sized returns full, or short under -short.
func sized[T any](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}
