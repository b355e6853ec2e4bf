package snapshot

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

var someHeader = BackupHeader{ClusterID: "c1", Revision: 45, Time: time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC)}

func TestOnlyAWholeBackupPassesItsCheck(t *testing.T) {
	var file bytes.Buffer
	if err := WriteBackup(&file, someHeader, func(w *Writer) error { return w.Add([]byte("key"), []byte("value")) }); err != nil {
		t.Fatal(err)
	}
	whole := file.Bytes()
	if got, err := CheckBackup(bytes.NewReader(whole)); got != someHeader || err != nil {
		t.Fatal(got, err)
	}
	for i := range whole {
		if _, err := CheckBackup(bytes.NewReader(whole[:i])); !errors.Is(err, ErrCutOff) {
			t.Errorf("the first %d bytes gave %v", i, err)
		}
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		begin := func(h BackupHeader) error {
			if h != someHeader {
				t.Errorf("a flip in byte %d gave the header %v", i, h)
			}
			return nil
		}
		if _, err := ReadBackup(bytes.NewReader(flipped), begin, func(_, _ []byte) error { return nil }); err == nil {
			t.Errorf("a flip in byte %d went unnoticed", i)
		}
	}
	if _, err := CheckBackup(bytes.NewReader(append(whole, whole...))); !errors.Is(err, ErrDamaged) {
		t.Errorf("two backups in one file gave %v", err)
	}
}

func TestBackupThatFailsPartwayLacksItsEnd(t *testing.T) {
	var file bytes.Buffer
	failure := errors.New("the disk failed")
	err := WriteBackup(&file, someHeader, func(w *Writer) error {
		return errors.Join(w.Add([]byte("key"), make([]byte, blockBytes)), failure)
	})
	if _, check := CheckBackup(&file); !errors.Is(err, failure) || !errors.Is(check, ErrCutOff) {
		t.Fatal(err, check)
	}
}
