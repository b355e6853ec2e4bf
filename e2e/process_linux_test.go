package e2e

import "syscall"

// dieWithParent covers a test binary that ends without its cleanups, as on a timeout.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
