//go:build !linux

package e2e

import "syscall"

// dieWithParent has no counterpart outside Linux, where only cleanups end children.
func dieWithParent() *syscall.SysProcAttr { return nil }
