// Command bench measures partmap, and etcd beside it, as real processes on
// loopback with default settings and real syncs. Run it with scripts/bench.sh.
// It knows both only as their users do, and is a module of its own so that
// etcd's server stays out of partmap. It is not promised to other Go programs.
//
// Tables go to standard output as Markdown, and progress to standard error.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/partmap/partmap/api"
)

// A benchmark's rounds and duration hold unless a flag gives others.
type benchmark struct {
	name, about string
	rounds      int
	duration    time.Duration
	run         func(context.Context, settings) error
}

func benchmarks() []benchmark {
	return []benchmark{
		{"failover", "a killed leader, a frozen one and a rolling restart, beside etcd", 20, 2 * time.Second, failover},
		{"speed", "latency, throughput, CPU and memory, beside etcd", 5, 5 * time.Second, speed},
		{"scale", "up to ten million partitions on 10,000 servers with leases", 1, 5 * time.Second, scale},
		{"join", "a new node, a backup and a restore, at up to a million partitions", 3, 2 * time.Second, join},
		{"leases", "a thousand servers renew their leases under full write load", 1, 30 * time.Second, leases},
		{"reports", "a thousand servers report the load of 100,000 partitions, beside other writes", 5, reportEvery, reports},
		{"regions", "five nodes in three distant regions", 3, 5 * time.Second, regions},
		{"sizes", "three, five and seven nodes", 3, 3 * time.Second, sizes},
		{"overload", "ten times too many clients, slow readers and the largest bodies", 1, 20 * time.Second, overload},
		{"isolation", "small requests beside the largest changes and reads", 3, 2 * time.Second, isolation},
		{"sidecar", "the agent and the proxy, beside a bare reverse proxy and nginx", 10, time.Second, sidecar},
		{"soak", "memory and disk through ten minutes of load", 10, time.Minute, soak},
	}
}

type settings struct {
	partmap, dir  string
	rounds        int
	duration      time.Duration
	rows, systems regexp.Regexp
	clients       int
	partitions    int
	memoryCapMiB  int
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == etcdCommand {
		etcdmain.Main(os.Args[1:])
		return
	}
	if len(os.Args) > 1 && os.Args[1] == standInCommand {
		fmt.Fprintln(os.Stderr, "bench:", standIn(os.Args[2], os.Args[3:]))
		os.Exit(1)
	}
	s, chosen, err := parseArguments(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := run(s, chosen); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func newFlags(s *settings) *flag.FlagSet {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	all := regexp.MustCompile("")
	flags.StringVar(&s.partmap, "partmap", "", "the partmap `BINARY`; scripts/bench.sh builds one")
	flags.StringVar(&s.dir, "dir", "/var/tmp", "a `DIR` on a real disk, under which the nodes keep their data")
	flags.IntVar(&s.rounds, "rounds", 0, "how often to measure (default: the benchmark's)")
	flags.DurationVar(&s.duration, "duration", 0, "how long each load or rest lasts (default: the benchmark's)")
	flags.TextVar(&s.rows, "rows", all, "run only the rows that match this `REGEXP`, in failover, speed, leases, reports, regions, sizes, overload and isolation")
	flags.TextVar(&s.systems, "systems", all, "run only the systems that match this `REGEXP`, in failover and speed")
	flags.IntVar(&s.clients, "clients", 256, "how many clients saturate a cluster")
	flags.IntVar(&s.partitions, "partitions", api.MaxMapPartitions, "the largest map in scale, which also runs a tenth of it; join runs a tenth and a hundredth")
	flags.IntVar(&s.memoryCapMiB, "memory-cap", 2048, "overload, isolation and soak fail once a node holds this many `MiB`")
	flags.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: scripts/bench.sh [BENCHMARK...] [FLAG...]\n\n")
		for _, b := range benchmarks() {
			fmt.Fprintf(os.Stderr, "  %-9s %s (%d × %v)\n", b.name, b.about, b.rounds, b.duration)
		}
		fmt.Fprintln(os.Stderr)
		flags.PrintDefaults()
	}
	return flags
}

// parseArguments takes flags and names in any order.
func parseArguments(args []string) (s settings, chosen []benchmark, err error) {
	flags, known := newFlags(&s), benchmarks()
	for flags.Parse(args) == nil && flags.NArg() > 0 {
		i := slices.IndexFunc(known, func(b benchmark) bool { return b.name == flags.Arg(0) })
		if i < 0 {
			return s, nil, fmt.Errorf("there is no benchmark %q; -h lists them", flags.Arg(0))
		}
		chosen, args = append(chosen, known[i]), flags.Args()[1:]
	}
	switch {
	case s.partmap == "":
		return s, nil, errors.New("-partmap names no binary; run scripts/bench.sh, which builds one")
	case s.rounds < 0 || s.duration < 0 || s.clients < 1 || s.memoryCapMiB < 1:
		return s, nil, errors.New("-rounds, -duration, -clients and -memory-cap must be positive")
	case s.partitions < 100*serverCount || s.partitions > api.MaxMapPartitions:
		return s, nil, fmt.Errorf("-partitions is %d; give %d to %d", s.partitions, 100*serverCount, api.MaxMapPartitions)
	case chosen == nil:
		chosen = known
	}
	return s, chosen, nil
}

// run goes on after a benchmark fails, since a whole run is long.
func run(given settings, chosen []benchmark) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := describeMachine(ctx); err != nil {
		return err
	}
	var failures error
	for _, b := range chosen {
		s := given
		s.rounds, s.duration = cmp.Or(s.rounds, b.rounds), cmp.Or(s.duration, b.duration)
		fmt.Printf("\n## %s: %s\n", b.name, b.about)
		err := reportSteal(ctx, func() error { return b.run(ctx, s) })
		if ctx.Err() != nil {
			return errors.Join(failures, context.Cause(ctx))
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", b.name, err))
		}
	}
	return failures
}

// matching keeps the items whose names match a flag's pattern.
func matching[T fmt.Stringer](flagName string, pattern *regexp.Regexp, items ...T) ([]T, error) {
	kept := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !pattern.MatchString(item.String()) })
	if len(kept) == 0 {
		return nil, fmt.Errorf("%s %q matches none of %v", flagName, pattern, items)
	}
	return kept, nil
}
