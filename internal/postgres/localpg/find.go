package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The major versions of Postgres that the catalog is written for.
const (
	oldestMajor = 15
	newestMajor = 18
)

// BinSetting names the folder of the Postgres programs to use.
const BinSetting = "DOCKET_POSTGRES_BIN"

const installAdvice = `install it with "apt-get install postgresql" or "brew install postgresql@17", or set ` + BinSetting + ` to the folder that holds initdb`

var majorPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findBinaries returns the folder of a Postgres server of this major version, or of any supported one for 0.
func findBinaries(ctx context.Context, major int) (string, error) {
	expected := fmt.Sprintf("Postgres %d to %d", oldestMajor, newestMajor)
	if major != 0 {
		expected = fmt.Sprintf("Postgres %d, which wrote this data", major)
	}
	suits := func(dir string) bool {
		found := getMajorVersion(ctx, dir)
		return found >= oldestMajor && found <= newestMajor && (major == 0 || found == major)
	}
	if dir := os.Getenv(BinSetting); dir != "" {
		if !suits(dir) {
			return "", fmt.Errorf("%s is %s, but that folder does not hold initdb and postgres of %s", BinSetting, dir, expected)
		}
		return filepath.Abs(dir)
	}
	for _, dir := range listInstallations(ctx) {
		if suits(dir) {
			return dir, nil
		}
	}
	cache, err := os.UserCacheDir()
	if err == nil {
		var dir string
		if dir, err = download(filepath.Join(cache, "docket"), major, ""); err == nil && suits(dir) {
			return dir, nil
		}
	}
	return "", errors.Join(fmt.Errorf("found no %s, and could not download it; %s", expected, installAdvice), err)
}

// listInstallations lists the folders that may hold a server, the likeliest first.
func listInstallations(ctx context.Context) (dirs []string) {
	if program, err := exec.LookPath("initdb"); err == nil {
		if program, err = filepath.EvalSymlinks(program); err == nil {
			dirs = append(dirs, filepath.Dir(program))
		}
	}
	if out, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(out)))
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql@*/bin", "/usr/local/opt/postgresql@*/bin",
	} {
		found, _ := filepath.Glob(pattern) // the patterns are well formed
		slices.Reverse(found)
		dirs = append(dirs, found...)
	}
	return dirs
}

// getMajorVersion returns the major version of the server in a folder, or 0.
func getMajorVersion(ctx context.Context, dir string) int {
	out, _ := exec.CommandContext(ctx, filepath.Join(dir, "postgres"), "--version").Output()
	match := majorPattern.FindSubmatch(out)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}
