package cli

import (
	"io"
	"log/slog"
	"sync"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/server"
)

func newServeCommand() *cobra.Command {
	settings := config.Defaults()
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node",
		Long: "Run one node until SIGTERM or Ctrl-C. Without --cluster it is a durable cluster of one.\n\n" +
			"Give every founder the same --cluster. It matters only on the first start, so the same\n" +
			"command line serves every restart.",
		Example: "  partmap serve\n" +
			"  partmap serve --name B --listen 127.0.0.1:7410 --cluster A=127.0.0.1:7401,B=127.0.0.1:7411,C=127.0.0.1:7421",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := settings.Resolve()
			if err != nil {
				return usageErrorf("%s", err)
			}
			logger, mute := newNodeLogger(cmd.ErrOrStderr(), slog.LevelInfo)
			defer mute()
			node, err := server.Start(cfg, server.Options{Logger: logger, Version: version()})
			if err != nil {
				return err
			}
			return node.Wait(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&settings.Name, "name", settings.Name, "this node's `NAME`")
	flags.StringVar(&settings.DataDir, "data-dir", "", "the `DIR` that holds its data (default "+config.DefaultDataRoot+"/NAME)")
	flags.StringVar(&settings.Cluster, "cluster", "", "the founders' peer addresses, as `A=HOST:PORT,B=...`")
	flags.StringVar(&settings.Listen, "listen", settings.Listen, "the `HOST:PORT` on which it serves clients")
	flags.StringVar(&settings.PeerListen, "peer-listen", "", "the `HOST:PORT` on which it serves other nodes (default: from --cluster, or "+config.DefaultPeerListen+")")
	flags.StringVar(&settings.Advertise, "advertise", "", "the `HOST:PORT` at which clients reach it (default: from --listen)")
	flags.StringVar(&settings.PeerAdvertise, "peer-advertise", "", "the `HOST:PORT` at which other nodes reach it (default: from --cluster or --peer-listen)")
	flags.StringVar(&settings.Zone, "zone", "", "its `ZONE`, such as a rack, for warnings about what fails together")
	flags.DurationVar(&settings.ElectionTimeout, "election-timeout", settings.ElectionTimeout, "how long a leader may be silent before it is replaced")
	flags.IntVar(&settings.SnapshotEvery, "snapshot-every", settings.SnapshotEvery, "cut the log after this many `ENTRIES`")
	flags.IntVar(&settings.HistoryLimit, "history-limit", settings.HistoryLimit, "keep this many partition `CHANGES` in history")
	flags.BoolVar(&settings.Insecure, "insecure", false, "allow addresses beyond loopback, with no authentication")
	return cmd
}

// newNodeLogger returns a logger that can be muted, so that the goroutines of
// a failed node cannot write below the line that says why it failed.
func newNodeLogger(w io.Writer, level slog.Level) (logger *slog.Logger, mute func()) {
	output := &mutableWriter{w: w}
	return slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: level})), output.mute
}

type mutableWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (m *mutableWriter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.w.Write(p)
}

func (m *mutableWriter) mute() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.w = io.Discard
}
