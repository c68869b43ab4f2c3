//go:build !linux

package local

import "syscall"

// stopWithParent does nothing here: after evalboard is killed, its Postgres must be stopped by hand.
func stopWithParent(*syscall.SysProcAttr) {}

func isPostgres(pid int) bool { return syscall.Kill(pid, 0) == nil }
