package auth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxFileBytes   = 1 << 20
	reloadInterval = time.Second
)

// File is the tokens in a file, kept current as it changes.
type File struct {
	path    string
	logger  *slog.Logger
	entries atomic.Pointer[[]entry]

	mu    sync.Mutex
	info  fs.FileInfo // just before the last read; nil if there was no file
	data  []byte      // as last read, whether good or bad
	fault string      // why the last read failed, which is logged once
}

// Open reads a file of tokens. [File.Run] keeps it current.
func Open(path string, logger *slog.Logger) (*File, error) {
	f := &File{path: path, logger: logger}
	if _, err := f.load(); err != nil {
		return nil, err
	}
	return f, nil
}

// Run picks up changes to the file until ctx ends.
func (f *File) Run(ctx context.Context) {
	ticker := time.NewTicker(reloadInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			f.reload()
		}
	}
}

// Authenticate returns a secret's token, which must not be changed, or nil.
func (f *File) Authenticate(secret string) *Token {
	hash := sha256.Sum256([]byte(secret))
	if token := f.find(hash); token != nil {
		return token
	}
	if f.looksChanged() { // so that a token works as soon as it is made
		f.reload()
	}
	return f.find(hash)
}

// find compares with every hash, in a time that depends on none.
func (f *File) find(hash digest) (token *Token) {
	entries := *f.entries.Load()
	for i := range entries {
		if subtle.ConstantTimeCompare(entries[i].hash[:], hash[:]) == 1 {
			token = &entries[i].Token
		}
	}
	return token
}

// looksChanged is cheap enough for a flood of wrong secrets. Run finds the rare edit that it misses.
func (f *File) looksChanged() bool {
	now, err := os.Stat(f.path)
	f.mu.Lock()
	defer f.mu.Unlock()
	return err == nil && (f.info == nil || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime()))
}

func (f *File) reload() {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch changed, err := f.load(); {
	case err != nil && err.Error() != f.fault:
		f.fault = err.Error()
		f.logger.Error("keeping the earlier tokens", "error", err)
	case changed:
		f.fault = ""
		f.logger.Info("tokens reloaded", "file", f.path, "tokens", len(*f.entries.Load()))
	}
}

func (f *File) load() (changed bool, err error) {
	f.info, _ = os.Stat(f.path) // the read reports any fault
	data, err := readFile(f.path)
	if err == nil && f.data != nil && bytes.Equal(data, f.data) {
		return false, nil
	}
	var entries []entry
	if f.data = data; err == nil {
		entries, _, err = parse(data)
	}
	if err != nil {
		return false, fileError(f.path, err)
	}
	f.entries.Store(&entries)
	return true, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err == nil {
		err = checkSize(data)
	}
	if err != nil {
		return nil, err
	}
	return data, nil
}

func checkSize(data []byte) error {
	if len(data) > maxFileBytes {
		return fmt.Errorf("it passes the limit of %d MiB; remove tokens that are out of use", maxFileBytes>>20)
	}
	return nil
}

func fileError(path string, err error) error { return fmt.Errorf("auth file %s: %w", path, err) }
