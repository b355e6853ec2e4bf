package wal

import (
	"context"
	"log/slog"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// etcdLogger passes etcd's messages on, and never panics. etcd panics only
// while cleaning up after an error that it then returns.
func etcdLogger(logger *slog.Logger) *zap.Logger {
	return zap.New(logBridge{logger.With("library", "wal")}, zap.WithPanicHook(carryOn{}))
}

type carryOn struct{}

func (carryOn) OnWrite(*zapcore.CheckedEntry, []zapcore.Field) {}

// logBridge is a zapcore.Core that writes to slog.
type logBridge struct{ logger *slog.Logger }

func (logBridge) Enabled(zapcore.Level) bool { return true }
func (logBridge) Sync() error                { return nil }

func (b logBridge) With(fields []zapcore.Field) zapcore.Core {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(encoder)
		b.logger = b.logger.With(field.Key, encoder.Fields[field.Key])
	}
	return b
}

func (b logBridge) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(entry, b)
}

func (b logBridge) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	// etcd's other warnings are about our own marker file, or errors that it also returns.
	level := slog.LevelDebug
	if entry.Message == "slow fdatasync" {
		level = slog.LevelWarn
	}
	b.With(fields).(logBridge).logger.Log(context.Background(), level, entry.Message)
	return nil
}
