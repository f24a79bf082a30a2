package sandbox

import (
	"cmp"
	"context"
	"io"

	"github.com/docket/docket/internal/platform/errs"
)

// Host is what a bridge reaches of the store.
type Host struct {
	// Read passes emit a range of the original.
	Read func(ctx context.Context, offset, length int64, emit func([]byte) error) error
	// Write reads a rendition to its end. It is whole only if the report has no failure.
	Write    func(ctx context.Context, output Output, body io.Reader) error
	Progress func(Progress)
}

var errGone error = errs.Literal("the child has gone")

// exchange is the parent's side of one task. It reads as the current output.
type exchange struct {
	ctx      context.Context
	child    *child
	host     Host
	size     int64
	progress Progress
	// last is the frame in hand. A Begin or an End stays until run has dealt with it.
	last   frame
	buffer []byte
	err    error
}

func (x *exchange) run(task Task) (Report, error) {
	if x.size = task.Size; x.child.to.Encode(request{Task: &task}) != nil {
		return Report{}, errGone
	}
	for x.advance(); x.err == nil && !x.last.End; {
		output := x.last.Begin
		if x.last.Begin = nil; output == nil {
			return Report{}, errGone
		}
		if err := x.host.Write(x.ctx, *output, x); err != nil {
			return Report{}, cmp.Or(x.err, err)
		}
	}
	return x.last.Report, x.err
}

// advance serves the child until it sends a Begin, an End or some data.
func (x *exchange) advance() {
	for x.err == nil {
		x.last = frame{Data: x.buffer[:0]}
		err := x.child.from.Decode(&x.last)
		switch f := x.last; {
		case err != nil || f.Offset < 0 || f.Length > x.size-f.Offset:
			x.err = errGone
		case f.Length > 0:
			x.progress.Read += f.Length
			x.err = x.host.Read(x.ctx, f.Offset, f.Length, func(piece []byte) error {
				if x.child.to.Encode(request{Data: piece}) != nil {
					return errGone
				}
				return nil
			})
		case f.Pages > 0:
			x.progress.Page, x.progress.Pages = f.Page, f.Pages
		default:
			x.buffer, x.progress.Written = f.Data, x.progress.Written+int64(len(f.Data))
			return
		}
		x.host.Progress(x.progress)
	}
}

func (x *exchange) Read(p []byte) (int, error) {
	for len(x.last.Data) == 0 && x.err == nil {
		if x.last.End || x.last.Begin != nil {
			return 0, io.EOF
		}
		x.advance()
	}
	n := copy(p, x.last.Data)
	x.last.Data = x.last.Data[n:]
	return n, x.err
}
