package raftnode

import (
	"context"
	"fmt"
	"log/slog"
)

// raftLogger routes Raft's log into ours. Its running commentary is debug
// output, since the Core reports what matters, by name rather than by id.
type raftLogger struct{ *slog.Logger }

// brokenInvariant is what Raft panics with, through the logger.
type brokenInvariant string

func newRaftLogger(logger *slog.Logger) raftLogger { return raftLogger{logger.With("library", "raft")} }

func (l raftLogger) logf(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.Enabled(ctx, level) {
		l.Log(ctx, level, fmt.Sprintf(format, args...))
	}
}

func (l raftLogger) Debugf(string, ...any)               {}
func (l raftLogger) Infof(format string, args ...any)    { l.logf(slog.LevelDebug, format, args) }
func (l raftLogger) Warningf(format string, args ...any) { l.logf(slog.LevelDebug, format, args) }
func (l raftLogger) Errorf(format string, args ...any)   { l.logf(slog.LevelError, format, args) }
func (l raftLogger) Fatalf(format string, args ...any)   { l.Panicf(format, args...) }
func (l raftLogger) Panicf(format string, args ...any) {
	panic(brokenInvariant(fmt.Sprintf(format, args...)))
}

func (l raftLogger) Debug(...any)        {}
func (l raftLogger) Info(args ...any)    { l.Infof("%s", fmt.Sprint(args...)) }
func (l raftLogger) Warning(args ...any) { l.Warningf("%s", fmt.Sprint(args...)) }
func (l raftLogger) Error(args ...any)   { l.Errorf("%s", fmt.Sprint(args...)) }
func (l raftLogger) Fatal(args ...any)   { l.Panic(args...) }
func (l raftLogger) Panic(args ...any)   { l.Panicf("%s", fmt.Sprint(args...)) }
