package cli

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/snapshot"
)

// pipeBackup checks a backup as it passes. What was written cannot be taken back, so only the error tells.
func pipeBackup(out io.Writer, fetch download) (backupResult, error) {
	if file, ok := out.(*os.File); ok && isTerminalFile(file) {
		return backupResult{}, usageErrorf("a backup is not for a terminal; pipe it into a command, or name a file")
	}
	// Without this, a reader that leaves would end the process without a word.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	from, to := io.Pipe()
	var fetching sync.WaitGroup
	var fetchErr error
	fetching.Go(func() {
		fetchErr = fetch(to)
		to.CloseWithError(fetchErr)
	})
	passing := &countedReader{Reader: io.TeeReader(from, out)}
	header, err := snapshot.CheckBackup(passing)
	from.CloseWithError(err)
	// Whichever side failed first has handed its error to the other, and the download's has the exit status.
	if fetching.Wait(); fetchErr != nil {
		err = fetchErr
	}
	if err != nil {
		return backupResult{}, fmt.Errorf("the backup is not whole, so discard what was written: %w", err)
	}
	return backupResult{File: "-", Bytes: passing.bytes, ClusterID: header.ClusterID, Revision: api.Revision(header.Revision)}, nil
}

func isTerminalFile(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

type countedReader struct {
	io.Reader
	bytes int64
}

func (r *countedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.bytes += int64(n)
	return n, err
}
