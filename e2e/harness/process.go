package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/docket/docket/internal/postgres/localpg"
)

// Process is a running program. It ends when this process does.
type Process struct {
	*os.Process
	Output *Log
	cmd    *exec.Cmd
	exited chan struct{}
	err    error
}

// Command returns a command for a Program, with Environ and more.
func Command(program string, environ []string, args ...string) *exec.Cmd {
	path, err := Program(program)
	return &exec.Cmd{Path: path, Args: append([]string{path}, args...), Env: Environ(environ...), Err: err}
}

// Start runs a command.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{Output: &Log{}, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout, cmd.Stderr = p.Output, p.Output; cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	localpg.StopWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.Process = cmd.Process
	go func() {
		defer close(p.exited)
		p.err = cmd.Wait()
	}()
	return p, nil
}

// Again runs the same command once more, after this one has ended.
func (p *Process) Again() (*Process, error) {
	<-p.exited
	return Start(&exec.Cmd{Path: p.cmd.Path, Args: p.cmd.Args, Env: p.cmd.Env, Dir: p.cmd.Dir})
}

// Await returns once the program is ready. If it ends first, or the context does, it is gone and the error has its output.
func (p *Process) Await(ctx context.Context, ready func() bool) error {
	for !ready() {
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended: %w\n%s", p.cmd.Path, errors.Join(p.err, os.ErrProcessDone), p.Output)
		case <-ctx.Done():
			_ = p.Stop(syscall.SIGKILL)
			return fmt.Errorf("waiting for %s: %w\n%s", p.cmd.Path, ctx.Err(), p.Output)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// AwaitDocket returns once a dev, serve or worker command says that it is ready.
func (p *Process) AwaitDocket(ctx context.Context) error {
	return p.Await(ctx, func() bool { return strings.Contains(p.Output.String(), "Docket is ready") })
}

// AwaitPort returns once the program listens on a loopback address.
func (p *Process) AwaitPort(ctx context.Context, address string) error {
	return p.Await(ctx, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// Wait returns how the process ended.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Stop sends a signal, and returns how the process ended.
func (p *Process) Stop(signal syscall.Signal) error {
	_ = p.Signal(signal) // it may have ended already
	return p.Wait()
}

// MemoryGrowth returns the most that the process's resident memory rises while work runs.
func (p *Process) MemoryGrowth(work func() error) (growth int64, err error) {
	idle, err := p.resident()
	if err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	for {
		select {
		case err := <-done:
			return growth, err
		case <-time.After(100 * time.Millisecond):
			now, err := p.resident()
			if err != nil {
				return 0, err
			}
			growth = max(growth, now-idle)
		}
	}
}

func (p *Process) resident() (int64, error) {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.Pid)).Output()
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
	return kib << 10, err
}

// Log is text that one goroutine can read while others write it.
type Log struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}
