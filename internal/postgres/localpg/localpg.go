// Package localpg runs a private Postgres server on loopback, for `docket dev` and for tests.
package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5"
)

// User is the server's one role.
const User = "docket"

// startTimeout allows for replaying the log after a crash.
const startTimeout = 2 * time.Minute

// Server is a running Postgres.
type Server struct {
	Address, Password string
	// Exited closes when the server has ended.
	Exited  chan struct{}
	home    *home
	process *os.Process
}

// Start runs the server whose files are in dir, making them on first use. Only one process at a time may call it for a dir.
func Start(ctx context.Context, dir, password string) (*Server, error) {
	return StartAt(ctx, dir, password, "")
}

// StartAt is Start on a given port, or on a free one if that is empty.
func StartAt(ctx context.Context, dir, password, port string) (_ *Server, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	home, err := openHome(ctx, dir)
	if err != nil {
		return nil, err
	}
	s := &Server{Password: password, Exited: make(chan struct{}), home: home}
	if err = s.launch(ctx, port); err == nil {
		err = s.awaitReady(ctx)
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting Postgres: %w", err)
	}
	return s, nil
}

func (s *Server) launch(ctx context.Context, port string) error {
	version, err := os.ReadFile(s.home.path("data", "PG_VERSION"))
	fresh := errors.Is(err, fs.ErrNotExist)
	if err != nil && !fresh {
		return err
	}
	major, _ := strconv.Atoi(strings.TrimSpace(string(version)))
	bin, err := findBinaries(ctx, major)
	if err != nil {
		return err
	}
	if fresh {
		if err := s.initialize(bin); err != nil {
			return err
		}
	}
	if port == "" {
		free, err := FreePorts(1)
		if err != nil {
			return err
		}
		port = strconv.Itoa(free[0])
	}
	s.Address = net.JoinHostPort("127.0.0.1", port)
	args := []string{"-D", s.home.serverPath("data"), "-p", port}
	for _, setting := range []string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300", "shared_buffers=512MB", "max_wal_size=2GB",
		"log_error_verbosity=terse", // the details of an error quote rows
	} {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(s.home.path("postgres.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	server := s.home.command(filepath.Join(bin, "postgres"), args...)
	server.Stdout, server.Stderr = log, log
	return s.supervise(server)
}

func (s *Server) supervise(server *exec.Cmd) error {
	started := make(chan error)
	go func() {
		// The signal on a parent's death follows the thread that forked, so this one must stay.
		runtime.LockOSThread()
		// A thread that stayed locked would end here, and so signal any other child that it had forked before.
		defer runtime.UnlockOSThread()
		defer close(s.Exited)
		err := server.Start()
		s.process = server.Process
		if started <- err; err == nil {
			_ = server.Wait()
		}
	}()
	return <-started
}

// initialize makes the data folder under another name first, so that one that was cut off is never taken for whole.
func (s *Server) initialize(bin string) error {
	if err := os.RemoveAll(s.home.path("data.new")); err != nil {
		return err
	}
	if err := s.home.writeFile("password", s.Password); err != nil {
		return err
	}
	defer os.Remove(s.home.path("password"))
	initdb := s.home.command(filepath.Join(bin, "initdb"), "-D", s.home.serverPath("data.new"), "--username", User,
		"--pwfile", s.home.serverPath("password"), "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	if err := os.Rename(s.home.path("data.new"), s.home.path("data")); err != nil {
		return err
	}
	return s.home.dir.Sync()
}

func (s *Server) awaitReady(ctx context.Context) error {
	conn, err := backoff.Retry(ctx, func() (*pgx.Conn, error) {
		select {
		case <-s.Exited:
			return nil, backoff.Permanent(fmt.Errorf("it exited; see %s", s.home.path("postgres.log")))
		default:
			return pgx.Connect(ctx, s.URL("postgres"))
		}
	}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)))
	if err != nil {
		return backoff.AsRetryError(err).LastErr
	}
	return conn.Close(ctx)
}

// URL returns the connection string of one of the server's databases.
func (s *Server) URL(database string) string {
	return (&url.URL{Scheme: "postgres", User: url.UserPassword(User, s.Password), Host: s.Address, Path: database, RawQuery: "sslmode=disable"}).String()
}

// CreateDatabases makes those of the named databases that do not exist.
func (s *Server) CreateDatabases(ctx context.Context, names ...string) error {
	conn, err := pgx.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, name := range names {
		var exists bool
		err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&exists)
		if err == nil && !exists {
			_, err = conn.Exec(ctx, `CREATE DATABASE `+pgx.Identifier{name}.Sanitize())
		}
		if err != nil {
			return fmt.Errorf("creating the database %s: %w", name, err)
		}
	}
	return nil
}

// Stop shuts the server down cleanly, and waits for that.
func (s *Server) Stop() { s.End(syscall.SIGINT) }

// End sends the server a signal, and waits until it has ended.
func (s *Server) End(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal)
		<-s.Exited
	}
	_ = s.home.dir.Close()
}
