package wal

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

// headerRecords start each segment: the checksum so far, and the format's name.
const headerRecords = 2

// replay is the log as of the records read so far.
type replay struct {
	raftnode.Saved
	places []place // of Entries
	stamp  stamp   // of the last whole write
	// whole says that a marker was seen, with every entry since its base. Until
	// the last marker it may be false, because older segments are purged.
	whole bool

	checksum  uint32 // etcd chains it through all records
	end       int64  // of the segment's last whole record
	tornBytes int    // after end
}

// replaySegments reads the log, and changes no file.
func replaySegments(s *segments) (*replay, error) {
	r := &replay{}
	for number := s.oldest; number <= s.newest(); number++ {
		if err := r.readSegment(s, number); err != nil {
			return nil, err
		}
	}
	if !r.whole {
		return nil, damaged("entries after index %d are missing from %s, whose oldest segment is number %d", r.Base.Index, s.dir, s.oldest)
	}
	return r, nil
}

func (r *replay) readSegment(s *segments, number uint64) error {
	path := s.path(number)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Stat(); err != nil { // the decoder would panic
		return err
	}

	decoder := etcdwal.NewDecoder(fileutil.NewFileReader(file))
	record := &walpb.Record{}
	r.end = 0
	count := 0
	for ; ; count++ {
		if err := decoder.Decode(record); err != nil {
			if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
				return err
			}
			break // what is left tells why, better than the error does
		}
		switch kind := record.GetType(); {
		case decoder.LastOffset()%frameAlignment != 0:
			err = errMalformed
		case count >= headerRecords:
			err = r.apply(record, number)
		case count == 0 && kind == etcdwal.CrcType:
			if number > s.oldest && record.GetCrc() != r.checksum {
				return damaged("%s does not continue where the segment before it ends", path)
			}
			decoder.UpdateCRC(record.GetCrc())
		case count == 0 || kind != etcdwal.MetadataType || string(record.GetData()) != formatName:
			err = errMalformed
		}
		if err != nil {
			return damaged("%s has a malformed record at byte %d", path, r.end)
		}
		r.end, r.checksum = decoder.LastOffset(), decoder.LastCRC()
	}

	if _, err := file.Seek(r.end, io.SeekStart); err != nil {
		return err
	}
	rest, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	r.tornBytes = len(bytes.TrimRight(rest, "\x00"))
	// A segment is synced before it gets its name, and again before the next does.
	if count < headerRecords || r.tornBytes > 0 && (number < s.newest() || !isTorn(rest, r.end, r.stamp)) {
		return damaged("%s has an unreadable record at byte %d, which is not an unfinished last write", path, r.end)
	}
	return nil
}

func (r *replay) apply(record *walpb.Record, segment uint64) (err error) {
	switch record.GetType() {
	case etcdwal.StateType:
		r.State, r.stamp, err = decodeState(record.GetData())
		return err
	case etcdwal.EntryType:
		entry, err := decodeEntry(record.GetData())
		if err == nil {
			r.append(entry, segment)
		}
		return err
	case etcdwal.SnapshotType:
		m, err := decodeMarker(record.GetData())
		if err == nil {
			r.cut(m)
			r.stamp.number++
		}
		return err
	default:
		return errMalformed
	}
}

// append drops all that the entry replaces, or that it does not follow.
func (r *replay) append(entry *pb.Entry, segment uint64) {
	keep := 0
	if first := r.firstIndex(); entry.GetIndex() >= first && entry.GetIndex()-first <= uint64(len(r.Entries)) {
		keep = int(entry.GetIndex() - first)
	} else {
		r.whole = false
	}
	r.Entries = append(r.Entries[:keep], entry)
	r.places = append(r.places[:keep], place{entry.GetTerm(), segment})
}

func (r *replay) cut(m marker) {
	first, count := r.firstIndex(), uint64(len(r.Entries))
	drop := count
	if m.last > m.base.Index {
		drop = min(count, max(m.base.Index+1, first)-first)
	}
	r.Entries = slices.Delete(r.Entries, 0, int(drop))
	r.places = slices.Delete(r.places, 0, int(drop))
	r.Base = m.base
	r.whole = r.firstIndex() == m.base.Index+1 && m.base.Index+uint64(len(r.Entries)) == m.last
}

func (r *replay) firstIndex() uint64 {
	if len(r.Entries) == 0 {
		return r.Base.Index + 1
	}
	return r.Entries[0].GetIndex()
}
