// Package datadir knows the files of a `docket dev` data folder that clients look at.
package datadir

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// Default is the folder that `docket dev` and the client commands use unless told otherwise.
	Default = ".docket"
	// LockFile marks a data folder, and is locked while a store runs in it.
	LockFile = "docket-dev.lock"
	// EnvFile says how to reach the store. It exists only while the store accepts saves.
	EnvFile = "env"
)

// Is reports whether dir is a data folder.
func Is(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, LockFile))
	return err == nil
}

// ReadEnv returns the variables in a folder's env file.
func ReadEnv(dir string) (map[string]string, error) {
	content, err := os.ReadFile(filepath.Join(dir, EnvFile))
	env := map[string]string{}
	for line := range strings.Lines(string(content)) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			env[name] = value
		}
	}
	return env, err
}

// WriteEnv writes a folder's env file.
func WriteEnv(dir string, env map[string]string) error {
	var content strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		fmt.Fprintf(&content, "%s=%s\n", name, env[name])
	}
	return WritePrivate(filepath.Join(dir, EnvFile), content.String())
}

// WritePrivate writes a file that only its owner can read, and that appears whole or not at all.
func WritePrivate(path, content string) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
