package localpg

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	embedded "github.com/fergusstrange/embedded-postgres"
)

var downloadable = map[int]embedded.PostgresVersion{15: embedded.V15, 16: embedded.V16, 17: embedded.V17, 18: embedded.V18}

// download fetches a Postgres build into cache, once, and returns its folder of programs. No repository means the library's own.
func download(cache string, major int, repository string) (string, error) {
	major = cmp.Or(major, newestMajor)
	home := filepath.Join(cache, fmt.Sprintf("postgres-%d", major))
	bin := filepath.Join(home, "bin")
	present := func() bool {
		_, err := os.Stat(filepath.Join(bin, "initdb"))
		return err == nil
	}
	if present() {
		return bin, nil
	}
	port, err := FreePorts(1)
	if err != nil {
		return "", err
	}
	scratch := filepath.Join(cache, "scratch")
	defer os.RemoveAll(scratch)
	config := embedded.DefaultConfig().Version(downloadable[major]).Port(uint32(port[0])).
		CachePath(filepath.Join(scratch, "archives")).RuntimePath(filepath.Join(scratch, "run")).BinariesPath(home).Logger(io.Discard)
	if repository != "" {
		config = config.BinaryRepositoryURL(repository)
	}
	// The library downloads only on its way to starting a server. How that start goes is of no concern.
	server := embedded.NewDatabase(config)
	if err = server.Start(); err == nil {
		err = server.Stop()
	}
	if present() {
		return bin, nil
	}
	return "", err
}
