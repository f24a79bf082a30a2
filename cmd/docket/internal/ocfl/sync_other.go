//go:build !linux

package ocfl

import (
	"os"

	"golang.org/x/sys/unix"
)

func syncFilesystem(*os.File) error { return unix.Sync() }

func startWriteback(*os.File) {}
