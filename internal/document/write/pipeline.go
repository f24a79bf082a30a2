package write

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/document/typed"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// DraftItem drafts an item of a bulk stream, which must then be submitted. That ends in
// a call of done. An item that is refused, here or already, is a draft that has its Result.
func (s *Submitter) DraftItem(caller *auth.Caller, item *repov2.SaveDocumentsRequest, refusal error, done func()) (d *Draft) {
	if refusal = cmp.Or(refusal, checkGraph(item.GetSave().GetAddress())); refusal == nil {
		d, refusal = s.draftSave(KindSave, caller, item.GetSave(), &repov2.UploadHeader{OpenToCaller: item.GetOpenToCaller()})
	}
	if refusal != nil {
		return &Draft{err: refusal, release: done}
	}
	d.addRelease(done)
	return d
}

// Pipeline gives the drafts of one stream the results that they would get one after another.
// Two batches are under way at once. If either may hold a link, the second is only staged until the first is done.
type Pipeline struct {
	submitter *Submitter
	spawn     func(func() error)
	answer    func(*Draft) error
	last      *batch
}

// NewPipeline returns a pipeline that runs each batch through spawn, and passes each draft to answer in order.
func (s *Submitter) NewPipeline(spawn func(func() error), answer func(*Draft) error) *Pipeline {
	return &Pipeline{submitter: s, spawn: spawn, answer: answer}
}

// batch is drafts that can be checked together. A nil one is done.
type batch struct {
	ids     map[catalog.Key]bool
	written map[string]bool
	// hasNoLinks is set once it is known that none of them holds a link.
	hasNoLinks atomic.Bool
	done       chan struct{}
}

func (b *batch) wait() {
	if b != nil {
		<-b.done
	}
}

// IsBusy reports whether a batch is under way.
func (l *Pipeline) IsBusy() bool {
	if l.last == nil {
		return false
	}
	select {
	case <-l.last.done:
		return false
	default:
		return true
	}
}

// conflictsWith reports whether a draft has one of the batch's operation ids, or writes or sources what
// the batch writes. Links are known only after admission, so the commit sees to their order.
func (b *batch) conflictsWith(d *Draft) bool {
	return b != nil && !d.hasResult() && (b.ids[d.op.Key] || b.written[document.CallNumber(d.op.Address)] ||
		slices.ContainsFunc(d.save.GetSources(), func(s *repov2.PartSource) bool { return b.written[document.CallNumber(s.GetAddress())] }))
}

// Submit returns once only one batch is left under way.
func (l *Pipeline) Submit(ctx context.Context, drafts []*Draft) {
	for len(drafts) > 0 {
		earlier, next, count := l.last, &batch{ids: map[catalog.Key]bool{}, written: map[string]bool{}, done: make(chan struct{})}, 0
		for ; count < len(drafts) && !next.conflictsWith(drafts[count]); count++ {
			if d := drafts[count]; !d.hasResult() {
				next.ids[d.op.Key], next.written[document.CallNumber(d.op.Address)] = true, true
			}
		}
		own := drafts[:count]
		if slices.ContainsFunc(own, earlier.conflictsWith) {
			earlier.wait()
		}
		l.spawn(func() (err error) {
			defer close(next.done)
			l.submitter.submit(ctx, own, func() {
				next.hasNoLinks.Store(!slices.ContainsFunc(own, func(d *Draft) bool { return l.submitter.mayLink(ctx, d) }))
				if earlier != nil && (!next.hasNoLinks.Load() || !earlier.hasNoLinks.Load()) {
					earlier.wait()
				}
			})
			for earlier.wait(); len(own) > 0 && err == nil; own = own[1:] {
				err = l.answer(own[0])
			}
			return err
		})
		earlier.wait()
		l.last, drafts = next, drafts[count:]
	}
}

// mayLink reports whether a checked draft's CORE could hold a link, without decoding it.
func (s *Submitter) mayLink(ctx context.Context, d *Draft) bool {
	if d.hasResult() {
		return false
	}
	if slices.ContainsFunc(d.save.GetSources(), func(source *repov2.PartSource) bool { return source.GetSelector().GetPart() == document.Core }) {
		return true
	}
	in, err := s.schemas.Resolve(ctx, d.op.Account, d.precondition.SchemaGeneration, descriptors.TypeName(d.save.GetDocument().GetStructuredData().GetTypeUrl()))
	return err != nil || (in != nil && in.MayLink)
}

// countIndependent counts the first verdicts that one transaction can commit: none links to what an earlier one writes.
func countIndependent(results []admissionResult) int {
	written := map[string]bool{}
	for i, v := range results {
		if slices.ContainsFunc(v.uncheckedLinks, func(l typed.Link) bool {
			return written[document.CallNumber(l.GetStaticTarget().GetAddress())]
		}) {
			return i
		}
		written[document.CallNumber(v.op.Address)] = true
	}
	return len(results)
}
