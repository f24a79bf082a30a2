//go:build !linux

package file

import "os"

func setDirect(*os.File, bool) {}
