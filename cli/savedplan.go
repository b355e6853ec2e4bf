package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/cli/carry"
	"github.com/partmap/partmap/internal/cli/output"
	"github.com/partmap/partmap/internal/cli/planfile"
	"github.com/partmap/partmap/internal/level"
)

func savePlan(path, mapName string, plan api.Plan) error {
	text, err := planfile.Encode(mapName, plan)
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// savedPlanFlags are those with which rebalance carries out a file.
type savedPlanFlags struct {
	path, command string
	lockTTL       time.Duration
}

func addSavedPlanFlags(cmd *cobra.Command) *savedPlanFlags {
	s, flags := &savedPlanFlags{}, cmd.Flags()
	flags.StringVar(&s.path, "plan", "", "make just the moves in the `FILE` that \"partmap plan --out\" saved")
	flags.StringVar(&s.command, "exec", "", "with --plan, move by handoffs, whose steps this shell `COMMAND` takes")
	flags.DurationVar(&s.lockTTL, "exec-ttl", api.DefaultTTL, "how long the lock that keeps other runs of --exec out outlives this process if it dies")
	cmd.MarkFlagsMutuallyExclusive("plan", "if-plan")
	cmd.MarkFlagsMutuallyExclusive("plan", "max-moves")
	return s
}

func (s *savedPlanFlags) given(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("plan") || cmd.Flags().Changed("exec")
}

func (s *savedPlanFlags) carryOut(cmd *cobra.Command, c connection, f *moveFlags) error {
	ctx, scripted := cmd.Context(), cmd.Flags().Changed("exec")
	switch {
	case s.path == "":
		return usageErrorf(`--plan names no file, which --exec needs too, so that a second run knows what the first began; save one with "partmap plan --handoff --out FILE"`)
	case scripted && strings.TrimSpace(s.command) == "":
		return usageErrorf("--exec is empty, and would move partitions without their data; give a command")
	}
	file, err := s.read(c.mapName)
	if err != nil {
		return err
	}
	f.handoff = f.handoff || scripted
	if err := f.resolve(cmd, c); err != nil {
		return err
	}
	if cluster, err := c.Cluster(ctx); err != nil {
		return err
	} else if cluster.Level < int(level.SavedPlans) {
		return api.Errorf(api.UpgradeNeeded, `--plan needs level %d, so nothing was moved; run "partmap upgrade" once every node has the new version`, level.SavedPlans)
	}
	job := carry.Job{Client: c.Client, Printer: c.Printer, Request: f.request(), InFlight: f.inFlight}
	job.Request.HandoffTimeout = api.Duration(f.handoffTimeout)
	if scripted {
		config := client.LockConfig{Holder: thisProcess(), TTL: s.lockTTL, Margin: s.lockTTL / 5}
		lock, err := takeLock(ctx, c, c.mapName+":exec", config, api.Optional[time.Duration]{})
		if err != nil {
			return err
		}
		defer func() { _ = lock.Unlock(context.WithoutCancel(ctx)) }() // failing that, it expires
		job.Script = &carry.Script{Command: s.command, Map: c.mapName, Environment: c.environment(), Lock: lock}
		if job.Request.Lock == nil {
			job.Request.Lock = new(lock.Fence())
		}
	}
	tally, err := job.Run(ctx, file.Moves, file.StandbyChanges)
	if !scripted { // only the script can move its data back
		defer c.remarkOnUndoingMoves(ctx, f, tally.Moved+tally.StandbyChanges)
	}
	return c.reportTally(tally, err)
}

func (s *savedPlanFlags) read(mapName string) (planfile.File, error) {
	opened, err := os.Open(s.path)
	if err != nil {
		return planfile.File{}, usageErrorf("--plan: %w", err)
	}
	defer opened.Close()
	file, err := planfile.Read(opened)
	switch {
	case err != nil:
		return file, usageErrorf("nothing was moved: %s: %w", s.path, err)
	case file.Map != "" && file.Map != mapName:
		return file, usageErrorf("nothing was moved: %s is a plan for map %s, not %s; give that name as --map", s.path, file.Map, mapName)
	default:
		return file, nil
	}
}

func (c connection) reportTally(tally carry.Tally, stopped error) error {
	summary := output.Counted(tally.Moved, "partition") + " moved"
	if tally.Skipped > 0 {
		summary += fmt.Sprintf(", and %d had been already", tally.Skipped)
	}
	if tally.StandbyChanges > 0 {
		summary += "; new standbys for " + output.Counted(tally.StandbyChanges, "partition")
	}
	if errors.Is(stopped, client.ErrLeaseLost) {
		stopped = fmt.Errorf("the scripts were stopped, because their lock may be lost: %w", stopped)
	}
	if stopped != nil {
		return fmt.Errorf("%w\n%s; run the same command for the rest", stopped, summary)
	}
	if err := c.Result(tally, "%s", summary); err != nil || len(tally.Failed) == 0 {
		return err
	}
	return fmt.Errorf("%s failed, as shown above; mend the causes or the plan, and run the same command again", output.Counted(len(tally.Failed), "partition"))
}
