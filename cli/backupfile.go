package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/snapshot"
)

// draftPrefix starts the name of a backup that is not checked yet.
const draftPrefix = ".partmap-backup-"

func saveBackup(name string, fetch download) (backupResult, error) {
	if info, err := os.Stat(name); name == "" || err == nil && !info.Mode().IsRegular() {
		return backupResult{}, usageErrorf("%q cannot hold a backup, which is checked before it gets its name; name a regular file, a directory with --keep, or - for a pipe", name)
	}
	linked, _ := filepath.EvalSymlinks(name) // "" for a new file
	path := cmp.Or(linked, name)
	draft, err := os.CreateTemp(filepath.Dir(path), draftPrefix)
	if err != nil {
		return backupResult{}, usageErrorf("cannot write beside %s: %w", name, err)
	}
	saved, err := finishDraft(draft, fetch, func(snapshot.BackupHeader) string { return path })
	if err != nil {
		return backupResult{}, fmt.Errorf("%s was not written: %w", name, err)
	}
	saved.File = name
	return saved, syncDirectory(filepath.Dir(path))
}

// finishDraft downloads to a temporary file, and renames it only after checking all of it. Otherwise it removes the file.
func finishDraft(draft *os.File, fetch download, pathOf func(snapshot.BackupHeader) string) (backupResult, error) {
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := fetch(draft); err != nil {
		return backupResult{}, err
	}
	size, err := draft.Seek(0, io.SeekCurrent)
	if err := cmp.Or(err, draft.Sync()); err != nil {
		return backupResult{}, err
	}
	header, err := snapshot.CheckBackup(io.NewSectionReader(draft, 0, size))
	if err != nil {
		return backupResult{}, err
	}
	saved := backupResult{File: pathOf(header), Bytes: size, ClusterID: header.ClusterID, Revision: api.Revision(header.Revision)}
	return saved, os.Rename(draft.Name(), saved.File)
}

func syncDirectory(path string) error {
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	defer directory.Close()
	return directory.Sync()
}
