package contexts

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const lockPatience, lockPause = 10 * time.Second, 10 * time.Millisecond

// rewrite replaces the file's text all at once, and one command at a time, so that none undoes another's change.
func rewrite(path string, change func(old string) (string, error)) error {
	if path == "" {
		return fmt.Errorf("there is no home directory to keep contexts in; set HOME or %s", PathVariable)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // a link into the user's dotfiles stays a link
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := lock(dir); err != nil {
		return err
	}
	text, err := readText(path)
	if err != nil {
		return err
	}
	if text, err = change(text); err != nil {
		return err
	}
	return replace(path, text)
}

// lock lasts until the directory is closed. A file system without locks goes without.
func lock(dir *os.File) error {
	for deadline := time.Now().Add(lockPatience); time.Now().Before(deadline); time.Sleep(lockPause) {
		if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil
		}
	}
	return fmt.Errorf("another process has kept %s locked for %v; try again once it has ended", dir.Name(), lockPatience)
}

func replace(path, text string) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if old, err := os.Stat(path); err == nil {
		_ = file.Chmod(old.Mode().Perm()) // failing that, it is the user's alone
	}
	_, err = file.WriteString(text)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
