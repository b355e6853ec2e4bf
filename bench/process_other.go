//go:build !linux

package main

import "syscall"

// dieWithParent is Linux's alone: elsewhere, kill -9 of this program leaves its nodes running.
func dieWithParent() *syscall.SysProcAttr { return nil }
