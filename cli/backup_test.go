package cli

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/snapshot"
)

// backupAt is a small backup, taken on a day of January.
func backupAt(t *testing.T, clusterID string, day int) []byte {
	var file bytes.Buffer
	header := snapshot.BackupHeader{ClusterID: clusterID, Revision: 7, Time: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)}
	must(t, snapshot.WriteBackup(&file, header, func(w *snapshot.Writer) error { return w.Add([]byte("k"), []byte("v")) }))
	return file.Bytes()
}

func serving(t *testing.T, backup []byte) string {
	return onFake(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(backup) })
}

func TestKeepDeletesOnlyItsOwnOlderBackupsAndOnlyAfterAGoodOne(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const ending = "T000000.000Z.backup"
	others := []string{"notes", draftPrefix + "running", "partmap-c-20250101" + ending + ".gz", "partmap-c-2-20250101" + ending, "partmap-c-20990101" + ending}
	for _, name := range append(others, draftPrefix+"killed") {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	must(t, os.Chtimes(filepath.Join(dir, draftPrefix+"killed"), time.Time{}, time.Now().Add(-2*abandonedAfter)))
	wantKept := func(backups ...string) {
		t.Helper()
		entries, err := os.ReadDir(dir)
		must(t, err)
		var got []string
		for _, entry := range entries {
			got = append(got, entry.Name())
		}
		if want := slices.Sorted(slices.Values(slices.Concat(others, backups))); !slices.Equal(got, want) {
			t.Fatalf("the directory holds %v, want %v", got, want)
		}
	}
	for day := 1; day <= 3; day++ {
		wantRun(t, serving(t, backupAt(t, "c", day)), exitDone, "holds revision 7", "backup", dir, "--keep", "2")
	}
	second, third := "partmap-c-20260102"+ending, "partmap-c-20260103"+ending
	wantKept(second, third)
	wantRun(t, serving(t, backupAt(t, "c", 4)[:50]), exitFailed, "none deleted", "backup", dir, "--keep", "1")
	wantKept(second, third)
	wantRun(t, serving(t, backupAt(t, "a/b", 5)), exitDone, "holds revision 7", "backup", dir, "--keep", "1")
	wantKept(second, third, "partmap-a%2Fb-20260105"+ending)
}

func TestABackupToAPipeFailsLoudlyUnlessItIsWhole(t *testing.T) {
	t.Parallel()
	good := backupAt(t, "c", 1)
	var out bytes.Buffer
	if status := Run(t.Context(), []string{"backup", "-", "--json", "--endpoints", serving(t, good)}, nil, &out, io.Discard); status != exitDone || !bytes.Equal(out.Bytes(), good) {
		t.Errorf("got status %d and %q, want the backup alone", status, &out)
	}
	for _, bad := range [][]byte{nil, good[:len(good)-1], bytes.Repeat([]byte("<p>Please sign in"), 1<<16)} {
		wantRun(t, serving(t, bad), exitFailed, "the backup is not whole", "backup", "-")
	}
	wantRun(t, onFake(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(good[:30])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}), exitUnavailable, "broke off", "backup", "-")

	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	must(t, reader.Close())
	var said strings.Builder
	process := exec.CommandContext(t.Context(), "partmap", "backup", "-", "--endpoints", serving(t, good)) // TestMain has put it on the PATH
	process.Stdout, process.Stderr = writer, &said
	if err := process.Run(); process.ProcessState.ExitCode() != exitFailed || !strings.Contains(said.String(), "broken pipe") {
		t.Errorf("with nobody reading, it ended with %v: %s", err, &said)
	}
}

func TestABackupOfTheFirstReleaseIsDescribed(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if status := Run(t.Context(), []string{"inspect", "../e2e/testdata/format1/backup"}, nil, &out, &out); status != exitDone || !strings.Contains(out.String(), "\ndefault ") {
		t.Errorf("got status %d: %s", status, &out)
	}
}
