package cli

import (
	"io"
	"os"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// longTransfer is the size from which a transfer shows its progress.
const longTransfer = 16 << 20

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress shows a bar for a long transfer on a terminal. Until done is called, the call's output goes above it.
func (c *call) progress(total int64) (add func(int), done func()) {
	if total < longTransfer || !isTerminal(c.errs) {
		return func(int) {}, func() {}
	}
	bars := mpb.New(mpb.WithOutput(c.errs), mpb.WithWidth(40))
	bar := bars.AddBar(0, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.CountersKibiByte("% .1f / % .1f")),
		mpb.AppendDecorators(decor.AverageSpeed(decor.SizeB1024(0), "% .1f")))
	bar.SetTotal(total, false)
	out, errs := c.out, c.errs
	if c.errs = bars; isTerminal(out) {
		c.out = bars
	}
	return bar.IncrBy, func() {
		bar.SetTotal(-1, true)
		bars.Wait()
		c.out, c.errs = out, errs
	}
}

// countdown shows a bar for a job on a terminal.
func (c *call) countdown() (show func(done, total int64), end func()) {
	if !isTerminal(c.errs) {
		return func(int64, int64) {}, func() {}
	}
	bars := mpb.New(mpb.WithOutput(c.errs), mpb.WithWidth(40))
	bar := bars.AddBar(0, mpb.BarRemoveOnComplete(), mpb.PrependDecorators(decor.CountersNoUnit("%d / %d")), mpb.AppendDecorators(decor.AverageETA(decor.ET_STYLE_GO)))
	show = func(done, total int64) {
		bar.SetTotal(total, false)
		bar.SetCurrent(done)
	}
	return show, func() {
		bar.SetTotal(-1, true)
		bars.Wait()
	}
}
