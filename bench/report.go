package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	systemload "github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"
	"go.etcd.io/etcd/api/v3/version"
)

func describeMachine(ctx context.Context) error {
	processors, cpuErr := cpu.InfoWithContext(ctx)
	memory, memoryErr := mem.VirtualMemoryWithContext(ctx)
	busy, loadErr := systemload.AvgWithContext(ctx)
	if err := errors.Join(cpuErr, memoryErr, loadErr); err != nil {
		return fmt.Errorf("describe the machine: %w", err)
	}
	model := "unknown"
	if len(processors) > 0 {
		model = processors[0].ModelName
	}
	fmt.Printf("%s/%s, %d cores (%s), %.0f GiB, load average %.1f at the start; %s, etcd %s.\n", runtime.GOOS, runtime.GOARCH,
		runtime.NumCPU(), model, float64(memory.Total)/(1<<30), busy.Load1, runtime.Version(), version.Version)
	fmt.Println("Nodes and clients share the machine. A figure is the median of its rounds, with their range in brackets.")
	return nil
}

// reportSteal says how much processor time a virtual machine's host withheld
// during the work. More than a few percent spoils the figures, ratios too.
func reportSteal(ctx context.Context, work func() error) error {
	before, err := cpu.TimesWithContext(ctx, false)
	if err != nil || len(before) == 0 {
		return errors.Join(err, work())
	}
	began := time.Now()
	workErr := work()
	after, err := cpu.TimesWithContext(ctx, false)
	if len(after) == 0 {
		return errors.Join(workErr, err)
	}
	share := (after[0].Steal - before[0].Steal) / time.Since(began).Seconds() / float64(runtime.NumCPU())
	fmt.Printf("\nThe host withheld %.0f%% of the processors' time.\n", 100*share)
	return workErr
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// A table's first row is its heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) print(method string) {
	fmt.Printf("\n%s\n\n", method)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	rule := slices.Repeat([]string{"---"}, len(t[0]))
	for _, row := range slices.Concat(t[:1], table{rule}, t[1:]) {
		fmt.Fprintf(w, "| %s\t|\n", strings.Join(row, "\t| "))
	}
	w.Flush()
}

// A series has one value for each round.
type series []float64

func (s *series) add(value float64) { *s = append(*s, value) }

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s series) String() string {
	if len(s) == 1 {
		return figure(s[0])
	}
	return fmt.Sprintf("%s (%s–%s)", figure(s.median()), figure(slices.Min(s)), figure(slices.Max(s)))
}

func (s series) relativeTo(base series) string { return figure(s.median()/base.median()) + "×" }

// figure keeps three significant digits, or all those before the point.
func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func mebibytes(bytes uint64) float64 { return float64(bytes) / (1 << 20) }
