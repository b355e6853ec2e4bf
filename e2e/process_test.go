package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const logLinesShown = 40

// process is one run of the binary. It ends with its test, which fails if it panicked.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
}

// launch runs the binary in a new directory, which is also its TMPDIR.
func launch(t *testing.T, args ...string) *process {
	t.Helper()
	return launchProgram(t, executable, args...)
}

func launchProgram(t *testing.T, program string, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(program, args...), logPath: filepath.Join(t.TempDir(), "log"), done: make(chan struct{})}
	log, err := os.Create(p.logPath)
	must(t, err)
	defer log.Close()
	p.cmd.Dir = t.TempDir()
	p.cmd.Env = append(environment(), "TMPDIR="+p.cmd.Dir)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = log, log, dieWithParent()
	must(t, p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // the outcome is in ProcessState
	}()
	t.Cleanup(func() {
		p.kill()
		log := p.log()
		if at := strings.Index(log, "\ngoroutine "); at >= 0 {
			t.Errorf("partmap %s printed a stack trace:\n%.4000s", strings.Join(args, " "), log[max(0, at-1000):])
		} else if t.Failed() {
			t.Logf("partmap %s\n%s", strings.Join(args, " "), lastLines(log, logLinesShown))
		}
	})
	return p
}

// environment is the test's own, without a developer's settings for partmap.
func environment() []string {
	others := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PARTMAP_") })
	return append(others, "PARTMAP_CONTEXTS_FILE="+os.DevNull+"/none")
}

func (p *process) signal(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only once the process has ended
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

// pause returns once the process has stopped, which is some time after the signal.
func (p *process) pause() {
	p.t.Helper()
	p.signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	must(p.t, err)
}

func (p *process) resume() { p.signal(syscall.SIGCONT) }

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) wantExit(status int) {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("%v is still running", p.cmd.Args)
	}
	if p.cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("%v ended with %v, want status %d", p.cmd.Args, p.cmd.ProcessState, status)
	}
}

// terminate expects a clean end.
func (p *process) terminate() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.wantExit(0)
}

// wantLastWords expects the process to end, and its last line to hold each of the phrases.
func (p *process) wantLastWords(status int, phrases ...string) {
	p.t.Helper()
	p.wantExit(status)
	last := lastLines(p.log(), 1)
	for _, phrase := range append(phrases, "partmap: ") {
		if !strings.Contains(last, phrase) {
			p.t.Fatalf("the last line is %q, want %q in it", last, phrase)
		}
	}
}

func (p *process) log() string {
	p.t.Helper()
	log, err := os.ReadFile(p.logPath)
	must(p.t, err)
	return string(log)
}

func (p *process) awaitLog(phrase string) {
	p.t.Helper()
	eventually(p.t, func() error {
		if !strings.Contains(p.log(), phrase) {
			return fmt.Errorf("no %q in the output of %v", phrase, p.cmd.Args)
		}
		return nil
	})
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
