package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// Go collects once the heap has doubled, which after a largest batch is hundreds
// of MiB too late. With these it collects once the heap has grown by half, plus
// 16 MiB, which keeps a small node from collecting all the time.
const (
	collectPercent = 50
	// ballastBytes counts as live heap, but is never touched, so it takes no memory.
	ballastBytes = 32 << 20
)

// paceCollector holds until restore is called. It yields to GOGC and GOMEMLIMIT.
func paceCollector() (restore func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ballast, before := make([]byte, ballastBytes), debug.SetGCPercent(collectPercent)
	return func() {
		debug.SetGCPercent(before)
		runtime.KeepAlive(ballast)
	}
}
