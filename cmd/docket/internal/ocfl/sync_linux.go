package ocfl

import (
	"os"

	"golang.org/x/sys/unix"
)

func syncFilesystem(within *os.File) error { return unix.Syncfs(int(within.Fd())) }

// startWriteback has the disk begin on a file, and so leaves the last sync less to wait for.
func startWriteback(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // that sync reports any failure
}
