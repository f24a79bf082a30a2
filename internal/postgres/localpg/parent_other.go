//go:build !linux

package localpg

import "syscall"

// StopWithParent has no means here. The next Start stops a server that was left behind.
func StopWithParent(*syscall.SysProcAttr) {}
