package errs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/xslices"
)

// Literal is text that the compiler has checked to be a constant, unless a caller converts a string. It may be logged.
// As an error, it is a sentinel whose message Describe keeps.
type Literal string

func (l Literal) Error() string { return string(l) }

// wrapped is an error with the operation that it ended.
type wrapped struct {
	operation Literal
	cause     error
}

func (w *wrapped) Error() string { return string(w.operation) + ": " + w.cause.Error() }

func (w *wrapped) Unwrap() error { return w.cause }

// Wrap adds to err the name of the operation that failed, which Describe keeps. It returns nil for nil.
func Wrap(err error, operation Literal) error {
	if err == nil {
		return nil
	}
	return &wrapped{operation: operation, cause: err}
}

// sentinels are the standard library's errors whose messages are constants.
var sentinels = []error{
	context.Canceled, context.DeadlineExceeded,
	io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, io.ErrShortWrite, io.ErrNoProgress,
	fs.ErrClosed, fs.ErrExist, fs.ErrInvalid, fs.ErrNotExist, fs.ErrPermission,
	net.ErrClosed, os.ErrDeadlineExceeded, os.ErrProcessDone, exec.ErrNotFound, proto.Error,
	strconv.ErrRange, strconv.ErrSyntax,
}

// Describe returns the chain of causes of err, outermost first, for the log. A message may quote content, so each
// cause is reduced to the fields that cannot, or to its type.
func Describe(err error) string {
	var causes []string
	for ; err != nil; err = errors.Unwrap(err) {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			causes = append(causes, "("+strings.Join(xslices.Map(joined.Unwrap(), Describe), "; ")+")")
		} else {
			causes = append(causes, describeCause(err))
		}
	}
	return strings.Join(causes, ": ")
}

//nolint:errorlint // Describe unwraps, and this looks at one cause.
func describeCause(err error) string {
	switch cause := err.(type) {
	case *Error:
		return cause.Code()
	case *wrapped:
		return string(cause.operation)
	case Literal, syscall.Errno, *exec.ExitError:
		return err.Error()
	case *fs.PathError:
		return cause.Op
	case *os.SyscallError:
		return cause.Syscall
	case *net.OpError:
		return cause.Op + " " + cause.Net
	case interface{ SQLState() string }:
		return "SQLSTATE " + cause.SQLState()
	}
	if slices.Contains(sentinels, err) {
		return err.Error()
	}
	return fmt.Sprintf("%T", err)
}

// DescribePanic is Describe for the value of a panic. It keeps the message of a runtime error, which has only types and numbers.
func DescribePanic(value any) string {
	switch cause := value.(type) {
	case runtime.Error:
		return "panic: " + cause.Error()
	case error:
		return "panic: " + Describe(cause)
	}
	return fmt.Sprintf("panic with a %T", value)
}
