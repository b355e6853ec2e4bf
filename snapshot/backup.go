package snapshot

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"
)

// A backup is a file around one stream:
//
//	"partmap backup\n", version (1 byte)
//	revision (8 bytes), Unix microseconds (8 bytes), length (1 byte), cluster id
//	CRC-32C of the above (4 bytes), so that it can be trusted before the end
//	the stream
//	SHA-256 of all of the above
const (
	backupMagic   = "partmap backup\n"
	backupVersion = 1

	fixedHeaderBytes  = 8 + 8 + 1
	maxClusterIDBytes = 255
)

// BackupHeader says where and when a backup was made.
type BackupHeader struct {
	ClusterID string
	Revision  uint64
	Time      time.Time
}

// WriteBackup writes a backup of the pairs that fill adds. If fill fails, what
// was written lacks its end, and no reader takes it for whole.
func WriteBackup(out io.Writer, h BackupHeader, fill func(*Writer) error) error {
	if len(h.ClusterID) > maxClusterIDBytes {
		return fmt.Errorf("write backup: the cluster id has %d bytes, and the limit is %d", len(h.ClusterID), maxClusterIDBytes)
	}
	header := append([]byte(backupMagic), backupVersion)
	header = binary.BigEndian.AppendUint64(header, h.Revision)
	header = binary.BigEndian.AppendUint64(header, uint64(h.Time.UnixMicro()))
	header = append(append(header, byte(len(h.ClusterID))), h.ClusterID...)
	header = binary.BigEndian.AppendUint32(header, extendCRC(0, header))

	sum := sha256.New()
	out = io.MultiWriter(out, sum)
	if _, err := out.Write(header); err != nil {
		return fmt.Errorf("write backup: %w", err)
	}
	w := NewWriter(out)
	if err := fill(w); err != nil {
		return err
	}
	if err := w.Finish(); err != nil {
		return err
	}
	return w.write(sum.Sum(nil))
}

// CheckBackup reads a backup to its end, and returns its header if it is whole.
func CheckBackup(in io.Reader) (BackupHeader, error) {
	return ReadBackup(in, func(BackupHeader) error { return nil }, func(_, _ []byte) error { return nil })
}

// ReadBackup is [Read] for a backup, which must be all of the input. It calls
// begin before the first pair.
func ReadBackup(in io.Reader, begin func(BackupHeader) error, visit func(key, value []byte) error) (BackupHeader, error) {
	buffered, sum := bufio.NewReader(in), sha256.New()
	r := reader{in: io.TeeReader(buffered, sum)}
	header, err := r.backupHeader()
	if err != nil {
		return BackupHeader{}, err
	}
	if err := begin(header); err != nil {
		return BackupHeader{}, err
	}
	if err := r.stream(visit); errors.Is(err, ErrForeign) {
		return BackupHeader{}, r.damaged("the state does not follow the header")
	} else if err != nil {
		return BackupHeader{}, err
	}
	want := sum.Sum(nil)
	got, err := r.read(len(want))
	if err != nil {
		return BackupHeader{}, err
	}
	if !bytes.Equal(got, want) {
		return BackupHeader{}, r.damaged("the last checksum does not match")
	}
	switch _, err := buffered.ReadByte(); {
	case err == nil:
		return BackupHeader{}, fmt.Errorf("%w: more follows its end at byte %d", ErrDamaged, r.offset)
	case !errors.Is(err, io.EOF):
		return BackupHeader{}, fmt.Errorf("read backup: %w", err)
	}
	return header, nil
}

func (r *reader) backupHeader() (BackupHeader, error) {
	if err := r.header(backupMagic, backupVersion); err != nil {
		return BackupHeader{}, err
	}
	fixed, err := r.read(fixedHeaderBytes)
	if err != nil {
		return BackupHeader{}, err
	}
	r.crc = extendCRC(r.crc, fixed)
	h := BackupHeader{Revision: binary.BigEndian.Uint64(fixed), Time: time.UnixMicro(int64(binary.BigEndian.Uint64(fixed[8:]))).UTC()}
	id, err := r.checked(int(fixed[fixedHeaderBytes-1]))
	h.ClusterID = string(id)
	return h, err
}
