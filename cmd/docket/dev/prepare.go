//go:build !slim

package dev

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/platform/datadir"
)

// claim makes dir a data folder, and locks it until the file is closed or the process ends.
func claim(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	if !datadir.Is(dir) {
		for _, name := range []string{datadir.EnvFile, tokenFile, purgeTokenFile, passwordFile, postgresDir, objectsDir, seedSchemesDir, temporalLog} {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return nil, fmt.Errorf("--data: %s is not a data folder, and its %q would be overwritten; name a new or empty folder", dir, name)
			}
		}
	}
	lock, err := os.OpenFile(filepath.Join(dir, datadir.LockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		pid, _ := os.ReadFile(lock.Name())
		_ = lock.Close()
		return nil, fmt.Errorf("another docket dev (process %s) is already running in %s; stop it, or name another folder with --data", pid, dir)
	}
	if err = os.WriteFile(lock.Name(), []byte(strconv.Itoa(os.Getpid())), 0o600); err == nil {
		err = os.RemoveAll(filepath.Join(dir, datadir.EnvFile))
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// listen takes a loopback address, given as HOST:PORT, :PORT or PORT.
func listen(flag, address string) (*net.TCPListener, error) {
	host, port := "", address
	if strings.Contains(address, ":") {
		var err error
		if host, port, err = net.SplitHostPort(address); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
	}
	if host = cmp.Or(host, "localhost"); host == "localhost" {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%s: %s is not a loopback address, and dev serves this machine only", flag, host)
	}
	at, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	listener, err := net.ListenTCP("tcp", at)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; free it, or choose another with %s (port 0 picks a free one)", at, flag)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

// operatorToken returns the token that the environment sets, or else the folder's own.
func operatorToken(dir string) (string, error) {
	token, set := os.LookupEnv(config.Token)
	if !set {
		return loadToken(filepath.Join(dir, tokenFile))
	}
	token = strings.TrimSpace(token)
	return token, auth.ValidateToken(config.Token, token)
}

// loadToken returns the token in the file at path, and creates the file if it does not exist.
func loadToken(path string) (string, error) {
	token, err := secret(path)
	if err != nil {
		return "", err
	}
	if err := auth.ValidateToken(path, token); err != nil {
		return "", fmt.Errorf("%w, or delete the file to have a new one generated", err)
	}
	return token, nil
}

// secret returns the random text in a file, which it writes on first use.
func secret(path string) (string, error) {
	content, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(content)), err
	}
	text := rand.Text()
	return text, datadir.WritePrivate(path, text+"\n")
}
