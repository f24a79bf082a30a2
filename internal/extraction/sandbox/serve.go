package sandbox

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"google.golang.org/protobuf/proto"

	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// Missing is the failure of a bridge whose tool is not installed.
type Missing struct{ error }

// NewMissingToolError returns a Missing.
func NewMissingToolError(format string, args ...any) error {
	return Missing{fmt.Errorf(format, args...)}
}

// Serve is the child's side. It runs tasks within some memory until its parent goes, and then ends its whole group at once.
func Serve(memory uint64, scratch string, convert func(*Session) error) error {
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memory, Max: memory}); err != nil {
		return err
	}
	debug.SetMemoryLimit(int64(memory) / 2)
	handleTasks(os.Stdin, os.Stdout, convert, func() {
		if strings.HasPrefix(filepath.Base(scratch), scratchPrefix) {
			_ = os.RemoveAll(scratch)
		}
		_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
		os.Exit(1)
	})
	return nil
}

// handleTasks runs each task that comes in. It calls gone as soon as the input ends, even during a task.
func handleTasks(in io.Reader, out io.Writer, convert func(*Session) error, gone func()) {
	requests, to := make(chan request), gob.NewEncoder(out)
	go func() {
		defer close(requests)
		for from := gob.NewDecoder(bufio.NewReaderSize(in, 64<<10)); ; {
			var next request
			if from.Decode(&next) != nil {
				gone()
				return
			}
			requests <- next
		}
	}()
	for next := range requests {
		if next.Task == nil {
			continue
		}
		s := &Session{Task: *next.Task, Claim: &archivev1.FormatFact{}, requests: requests, to: to}
		s.out = bufio.NewWriterSize(frames{s}, 256<<10)
		if err := s.run(convert); err != nil {
			_, s.report.Deferred = errors.AsType[Missing](err)
			s.report.Failure = err.Error()
			if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
				s.report.HostFailure = "its scratch directory is full (TMPDIR)"
			}
		}
		s.send(frame{End: true, Report: s.report})
	}
}

func (s *Session) run(convert func(*Session) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged in a way that its reader does not expect: %v", cause)
		}
	}()
	if err = proto.Unmarshal(s.Declared, s.Claim); err == nil {
		err = convert(s)
	}
	if err == nil {
		err = s.out.Flush()
	}
	// A library may have made something else of the limit.
	if spent := s.ChargeInflated(0); spent != nil {
		return spent
	}
	return err
}
