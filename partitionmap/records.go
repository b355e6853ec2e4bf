package partitionmap

import (
	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
)

// storedRecord is a record as its key holds it.
type storedRecord struct {
	api.Record
	// journaled is the revision under which history has the record's last change.
	// Only a restore stores it, since that changes every record and leaves no history.
	journaled api.Revision
}

func codeStoredRecord(c *codec.Coder, r *storedRecord) {
	codeJournaledRecord(c, &r.Record, &r.journaled)
}

func codeJournaledRecord(c *codec.Coder, r *api.Record, journaled *api.Revision) {
	if c.Record(r); c.Reading() && c.Unread() == "" {
		*journaled = r.Revision
		return
	}
	c.Revision(journaled)
}

func decodeRecord(key []byte, value, partition string) (*api.Record, error) {
	r := &api.Record{Partition: partition}
	return r, decodeRecordInto(r, key, value)
}

// decodeRecordInto spares the allocations of [engine.Decode], since every read comes here.
func decodeRecordInto(r *api.Record, key []byte, value string) error {
	c := codec.NewReader(value)
	codeJournaledRecord(&c, r, new(api.Revision))
	return engine.EndValue(&c, key)
}

// readThrough returns a record, or nil, for a reader whose source is at the revision.
func readThrough(cache *engine.Cache, from engine.Source, revision api.Revision, key []byte, partition string) (_ *api.Record, err error) {
	value, found := cache.Find(key, revision)
	if !found {
		if value, found, err = from.Value(key); !found || err != nil {
			return nil, err
		}
		cache.Offer(key, value, revision)
	}
	return decodeRecord(key, value, partition)
}

// readRecord returns a record, or nil. It offers the cache nothing: what Apply reads, it is about to change.
func (a *applier) readRecord(from engine.Source, key []byte, partition string) (_ *api.Record, err error) {
	value, found := a.records.Find(key, a.revision)
	if !found {
		if value, found, err = from.Value(key); !found || err != nil {
			return nil, err
		}
	}
	return decodeRecord(key, value, partition)
}

// readDeletion returns the revision that deleted a partition, or 0 if history does not have one.
func readDeletion(from engine.Source, key []byte) (api.Revision, error) {
	revision, err := engine.Read(from, key, (*codec.Coder).Revision)
	if revision == nil {
		return 0, err
	}
	return *revision, err
}
