package partitionmap

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options are a node's own settings. None changes what a command does.
type Options struct {
	// FS takes all file operations. Left out, it is the real one.
	FS vfs.FS
	// Logger gets Pebble's messages. Left out, they are dropped.
	Logger *slog.Logger
	// Small picks a tiny cache and memtables, for running many stores at once.
	Small bool
	// MustExist makes Open fail with [ErrMissing] rather than create a store.
	MustExist bool
	// Fatal hears, once and on any goroutine, of a failure that Pebble cannot
	// return: a failed background write, or damage on disk. It should end the
	// process, and must not call the store. If it returns, Apply and Flush
	// fail from then on, but a call that is under way may block for good.
	Fatal func(error)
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

func (o Options) recordCache() *recordCache {
	if o.Small {
		return newRecordCache(smallCacheSlots)
	}
	return newRecordCache(cacheSlots)
}

func (o Options) pebble(h *health) *pebble.Options {
	options := &pebble.Options{
		FS:                 o.FS,
		Logger:             h,
		ErrorIfNotExists:   o.MustExist,
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatValueSeparation,
		// Both are filled on demand, and memtables count against the cache.
		CacheSize:                   128 << 20,
		MemTableSize:                16 << 20,
		MemTableStopWritesThreshold: 4,
		// Every flush spans all kinds of key, so each compaction rewrites much: have fewer.
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 32,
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

// health is Pebble's logger, and remembers its first failure.
type health struct {
	dir    string
	logger *slog.Logger
	fatal  func(error)

	once    sync.Once
	failure error
	failed  chan struct{} // closed once failure is set
	stuck   atomic.Bool   // a goroutine waits in Fatalf, perhaps with Pebble's locks
}

func newHealth(dir string, options Options) *health {
	return &health{dir: dir, logger: options.Logger, fatal: options.Fatal, failed: make(chan struct{})}
}

func (h *health) fail(cause error) {
	h.once.Do(func() {
		if pebble.IsCorruptionError(cause) && !errors.Is(cause, ErrDamaged) {
			cause = fmt.Errorf("%w: %w", ErrDamaged, cause)
		}
		h.failure = fmt.Errorf("the partition map in %s failed: %w", h.dir, cause)
		close(h.failed)
		h.fatal(h.failure)
	})
}

func (h *health) err() error {
	select {
	case <-h.failed:
		return h.failure
	default:
		return nil
	}
}

func (h *health) Infof(format string, args ...any)  { h.log(slog.LevelDebug, format, args) }
func (h *health) Errorf(format string, args ...any) { h.log(slog.LevelWarn, format, args) }

// Fatalf never returns: Pebble would go on as if the failed step had worked.
func (h *health) Fatalf(format string, args ...any) {
	h.stuck.Store(true)
	h.fail(fmt.Errorf(format, args...))
	select {}
}

func (h *health) log(level slog.Level, format string, args []any) {
	if ctx := context.Background(); h.logger.Enabled(ctx, level) {
		h.logger.Log(ctx, level, "pebble", "detail", fmt.Sprintf(format, args...))
	}
}
