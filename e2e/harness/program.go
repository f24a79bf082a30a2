// Package harness starts real stores and servers for tests and benchmarks, and breaks the network between their parts.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Root returns the repository's folder.
var Root = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(module))), err
})

var programs sync.Map

// Program returns the path of docket, or of another program that the Makefile knows. It builds or installs it first.
func Program(name string) (string, error) {
	made, _ := programs.LoadOrStore(name, sync.OnceValues(func() (string, error) { return makeProgram(name) }))
	return made.(func() (string, error))()
}

func makeProgram(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, ".tools", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// Test packages run side by side, and the second finds the first one's work done.
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if out, err := exec.Command("make", "-C", root, filepath.Join(".tools", name)).CombinedOutput(); err != nil {
		return "", fmt.Errorf("making %s: %w\n%s", name, err, out)
	}
	return path, nil
}

// Environ returns this process's environment without any variable of Docket's or of AWS's, and with more.
// A program that runs in it finds no AWS keys of the user's, and asks no metadata service for any.
func Environ(more ...string) (environ []string) {
	for _, pair := range os.Environ() {
		switch name, _, _ := strings.Cut(pair, "_"); {
		case strings.HasPrefix(pair, "DOCKET_POSTGRES_BIN="), name != "DOCKET" && name != "PROTOMOLT" && name != "DOCUMENT" && name != "AWS":
			environ = append(environ, pair)
		}
	}
	environ = append(environ, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
	return append(environ, more...)
}

// Isolate gives this process the environment of Environ, as far as AWS goes.
func Isolate(more ...string) {
	environ := Environ(more...)
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		_ = os.Setenv(name, value) // the name came from an environment
	}
}
