package sandbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/docket/docket/internal/platform/errs"
)

// idleLife is how long a child waits for its next task. Starting one costs more than most tasks do.
const idleLife = 30 * time.Second

const scratchPrefix = "docket-bridge-"

// Config says how bridges run.
type Config struct {
	// Program is docket. By default it is this process's own.
	Program             string
	Processes           int
	Timeout             time.Duration
	Memory, MaxInflated int64
	OCRLanguages        string
}

// Pool runs bridges, a few at a time.
type Pool struct {
	config Config
	turns  *semaphore.Weighted
	mutex  sync.Mutex
	idle   []*child
}

// NewPool returns a pool that starts its processes when they are needed.
func NewPool(config Config) *Pool {
	return &Pool{config: config, turns: semaphore.NewWeighted(int64(cmp.Or(config.Processes, max(2, runtime.GOMAXPROCS(0)/2))))}
}

// Close ends the processes that have no task.
func (p *Pool) Close() {
	for c := p.takeIdle(nil); c != nil; c = p.takeIdle(nil) {
		_ = c.stop()
	}
}

// takeIdle takes one child out of the pool, or with nil whichever worked last.
func (p *Pool) takeIdle(expected *child) *child {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if expected == nil || c == expected {
			c.retire.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
			return c
		}
	}
	return nil
}

func (p *Pool) putIdle(c *child) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle, c.retire = append(p.idle, c), time.AfterFunc(idleLife, func() {
		if p.takeIdle(c) != nil {
			_ = c.stop()
		}
	})
}

var errTimeUp error = errs.Literal("time is up")

// Run runs a task. What is wrong with the file is in the report. An error is the host's own, or the context's.
func (p *Pool) Run(ctx context.Context, task Task, host Host) (Report, error) {
	if err := p.turns.Acquire(ctx, 1); err != nil {
		return Report{}, err
	}
	defer p.turns.Release(1)
	c, err := p.getChild()
	if err != nil {
		return Report{Failure: fmt.Sprintf("the worker cannot start a process for it: %v", err), HostFailure: errs.Describe(err), Deferred: true}, nil
	}
	limited, cancel := context.WithTimeoutCause(ctx, p.config.Timeout, errTimeUp)
	defer cancel()
	spare := context.AfterFunc(limited, c.kill)
	task.MaxInflated, task.OCRLanguages = p.config.MaxInflated, p.config.OCRLanguages
	report, err := (&exchange{ctx: limited, child: c, host: host}).run(task)
	if spare() && err == nil {
		p.putIdle(c)
		return report, nil
	}
	switch ending := c.stop(); {
	case ctx.Err() != nil:
		return Report{}, ctx.Err()
	case limited.Err() != nil:
		return Report{Failure: fmt.Sprintf("it took longer than %s (DOCKET_BRIDGE_TIMEOUT)", p.config.Timeout)}, nil
	case !errors.Is(err, errGone):
		return Report{}, err
	case OutOfMemory(c.complaints.Bytes()):
		return Report{Failure: fmt.Sprintf("it needs more than %s of memory (DOCKET_BRIDGE_MEMORY_BYTES)", humanize.IBytes(uint64(p.config.Memory)))}, nil
	default:
		return Report{Failure: fmt.Sprintf("its process ended early (%v)", ending), HostFailure: "its process ended early: " + errs.Describe(ending)}, nil
	}
}

// OutOfMemory reports whether a program's last words say that it met its limit.
func OutOfMemory(complaints []byte) bool {
	return slices.ContainsFunc([]string{"out of memory", "cannot allocate memory", "bad_alloc", "pthread_create failed"}, func(words string) bool {
		return bytes.Contains(complaints, []byte(words))
	})
}

func (p *Pool) getChild() (*child, error) {
	for c := p.takeIdle(nil); c != nil; c = p.takeIdle(nil) {
		// One that has been killed meanwhile must not fail a file.
		if c.to.Encode(request{}) == nil {
			return c, nil
		}
		_ = c.stop()
	}
	return start(p.config)
}

// child is one process. It leads a group, which has any Tesseract that it runs.
type child struct {
	cmd        *exec.Cmd
	to         *gob.Encoder
	from       *gob.Decoder
	complaints firstBytes
	scratch    string
	retire     *time.Timer
}

func start(config Config) (_ *child, err error) {
	c, program := &child{}, config.Program
	if program == "" && runtime.GOOS == "linux" {
		program = "/proc/self/exe" // the very program, even after an upgrade has replaced its file
	} else if program == "" {
		program, _ = os.Executable()
	}
	if c.scratch, err = os.MkdirTemp("", scratchPrefix); err != nil {
		return nil, errs.Wrap(err, "creating a converter's scratch directory")
	}
	c.cmd = exec.Command(program, Command, fmt.Sprint(config.Memory), c.scratch)
	c.cmd.Args[0], c.cmd.Stderr, c.cmd.SysProcAttr = "docket", &c.complaints, &syscall.SysProcAttr{Setpgid: true}
	// It gets no setting that could hold a secret.
	c.cmd.Env = []string{"TMPDIR=" + c.scratch, "OMP_THREAD_LIMIT=1", "GOMAXPROCS=2", "GOGC=100"}
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME", "TESSDATA_PREFIX", "LD_LIBRARY_PATH"} {
		if value, set := os.LookupEnv(name); set {
			c.cmd.Env = append(c.cmd.Env, name+"="+value)
		}
	}
	in, inErr := c.cmd.StdinPipe()
	out, outErr := c.cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, errs.Wrap(errors.Join(err, os.Remove(c.scratch)), "starting a converter process")
	}
	_ = syscall.Setpriority(syscall.PRIO_PGRP, c.cmd.Process.Pid, 19) // it works at any priority
	c.to, c.from = gob.NewEncoder(in), gob.NewDecoder(bufio.NewReaderSize(out, 64<<10))
	return c, nil
}

func (c *child) kill() { _ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL) }

// stop returns how the process ended.
func (c *child) stop() error {
	defer os.RemoveAll(c.scratch)
	c.kill()
	return c.cmd.Wait()
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct{ kept []byte }

func (f *firstBytes) Write(p []byte) (int, error) {
	f.kept = append(f.kept, p[:min(len(p), 4096-len(f.kept))]...)
	return len(p), nil
}

func (f *firstBytes) Bytes() []byte { return f.kept }
