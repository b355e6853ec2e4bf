package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/partmap/partmap/snapshot"
)

const (
	// backupEnding is the layout of a kept backup's time, which sorts as the times do.
	backupEnding = "20060102T150405.000Z.backup"
	// abandonedAfter is far longer than a node lets a backup take.
	abandonedAfter = 24 * time.Hour
)

// saveBackupAmong adds a backup to a directory, and only then deletes those that are too many.
func saveBackupAmong(dir string, keep int, fetch download) (backupResult, error) {
	if keep < 1 {
		return backupResult{}, usageErrorf("--keep is %d; give the number of backups to keep, at least 1", keep)
	}
	// A directory that is missing may be a volume that is not mounted, so none is made.
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return backupResult{}, usageErrorf("--keep needs a directory, and %q is none; make it, or leave --keep out", dir)
	}
	draft, err := os.CreateTemp(dir, draftPrefix)
	if err != nil {
		return backupResult{}, usageErrorf("cannot write in %s: %w", dir, err)
	}
	saved, err := finishDraft(draft, fetch, func(header snapshot.BackupHeader) string {
		return filepath.Join(dir, backupPrefix(header.ClusterID)+header.Time.UTC().Format(backupEnding))
	})
	if err == nil {
		err = syncDirectory(dir)
	}
	if err != nil {
		return backupResult{}, fmt.Errorf("no backup was saved in %s, and none deleted: %w", dir, err)
	}
	if saved.Deleted, err = pruneBackups(saved, keep); err != nil {
		return saved, fmt.Errorf("%s is saved, but older backups could not be deleted: %w", saved.File, err)
	}
	return saved, nil
}

func backupPrefix(clusterID string) string { return "partmap-" + url.QueryEscape(clusterID) + "-" }

// pruneBackups deletes the same cluster's backups from before the newest, but for keep
// in all, and the drafts of runs that were killed.
func pruneBackups(newest backupResult, keep int) (deleted []string, _ error) {
	dir := filepath.Dir(newest.File)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	kept := 1
	for _, entry := range slices.Backward(entries) {
		older := isBackupOf(newest.ClusterID, entry) && entry.Name() < filepath.Base(newest.File)
		if older && kept < keep {
			kept++
		} else if older || isAbandonedDraft(entry) {
			path := filepath.Join(dir, entry.Name())
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return deleted, err
			}
			deleted = append(deleted, path)
		}
	}
	return deleted, nil
}

func isBackupOf(clusterID string, entry fs.DirEntry) bool {
	ending, ours := strings.CutPrefix(entry.Name(), backupPrefix(clusterID))
	_, err := time.Parse(backupEnding, ending)
	return ours && err == nil && entry.Type().IsRegular()
}

func isAbandonedDraft(entry fs.DirEntry) bool {
	if !strings.HasPrefix(entry.Name(), draftPrefix) || !entry.Type().IsRegular() {
		return false
	}
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > abandonedAfter
}
