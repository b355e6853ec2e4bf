package engine

import (
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/partmap/partmap/internal/openfiles"
)

// Options say how to open a [DB]. They are those of partitionmap.Options, which explains each.
type Options struct {
	FS               vfs.FS
	Logger           *slog.Logger
	Small, MustExist bool
	Fatal            func(error)
}

func (o Options) withDefaults() Options {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if o.Fatal == nil {
		o.Fatal = func(err error) { o.Logger.Error("storage failed", "error", err) }
	}
	return o
}

func (o Options) pebble(h *health) *pebble.Options {
	options := &pebble.Options{
		FS:                 o.FS,
		Logger:             h,
		ErrorIfNotExists:   o.MustExist,
		MaxOpenFiles:       openfiles.Share().Store,
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatValueSeparation,
		// Both are filled on demand, and memtables count against the cache.
		CacheSize:                   128 << 20,
		MemTableSize:                16 << 20,
		MemTableStopWritesThreshold: 4,
		// Every flush spans all kinds of key, so each compaction rewrites much: have fewer.
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 32,
		// Keys shrink to a few bytes, so the usual 64 MiB would keep millions of them in the level that is rewritten most.
		LBaseMaxBytes: 8 << 20,
		EventListener: &pebble.EventListener{
			BackgroundError: h.fail,
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				h.fail(fmt.Errorf("%w: %s: %w", ErrDamaged, info.Path, info.Details))
			},
		},
	}
	if o.Small {
		options.CacheSize, options.MemTableSize = 1<<20, 128<<10
		options.DisableTableStats = true
	}
	// Nearly every idempotency key that is looked up is absent. Deeper levels inherit this.
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.EnsureDefaults()
	return options
}
