package datadir

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// temporarySuffix marks a file that is still being written.
const temporarySuffix = ".tmp"

// envelope lets a flipped bit show, even where it leaves valid JSON. Every
// format keeps it, since the format's number is inside.
type envelope struct {
	Content jsontext.Value `json:"content"`
	CRC32   uint32         `json:"crc32"`
}

// ReadJSON reads a file that [WriteJSON] wrote.
func ReadJSON[T any](path string) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	var file envelope
	if err = json.Unmarshal(data, &file); err == nil && crc32.ChecksumIEEE(file.Content) != file.CRC32 {
		err = errors.New("its checksum does not match")
	}
	if err == nil {
		err = json.Unmarshal(file.Content, &value)
	}
	if err != nil {
		return value, fmt.Errorf("%w: read %s: %w", ErrDamaged, path, err)
	}
	return value, nil
}

// WriteJSON replaces a small file: durably, and all or nothing in a crash.
func WriteJSON[T any](path string, value T) error {
	content, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return err
	}
	temporary := path + temporarySuffix
	if err := writeSynced(temporary, envelope{content, crc32.ChecksumIEEE(content)}); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func writeSynced(path string, value envelope) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, privateFile)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.MarshalEncode(jsontext.NewEncoder(file), value); err != nil {
		return err
	}
	return file.Sync()
}

// makeDir is os.MkdirAll, but durable: a crash that lost a new directory's
// name would lose all that was synced inside it.
func makeDir(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file", path)
	}
	parent := filepath.Dir(filepath.Clean(path))
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, privateDir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
