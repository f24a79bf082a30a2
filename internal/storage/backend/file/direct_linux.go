package file

import (
	"os"

	"golang.org/x/sys/unix"
)

// setDirect has writes bypass the page cache, or use it again. Where the file system cannot, it does nothing.
func setDirect(file *os.File, direct bool) {
	flags := 0
	if direct {
		flags = unix.O_DIRECT
	}
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
}
