package write

import (
	"context"
	"errors"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// stagedSave is a staged operation, with whatever of its content is in memory.
type stagedSave struct {
	op   *catalog.Operation
	base *storagev1.Contents
	// content has parts, and files raw files, by their SHA-256.
	content map[string]*repov2.Document
	files   map[string][]byte
}

func (d *Draft) toStagedSave() stagedSave {
	c := stagedSave{op: d.op, base: d.precondition.Base, content: d.content, files: map[string][]byte{}}
	for _, file := range d.files {
		if int64(len(file.Bytes)) == file.Size {
			c.files[formatSHA256(file)] = file.Bytes
		}
	}
	return c
}

// admissionResult is what admission makes of one staged operation.
type admissionResult struct {
	op *catalog.Operation
	// At most one is set. A rejection is recorded as the outcome, and a refusal only withdraws the attempt.
	rejection *repov2.ItemError
	refusal   *errs.Error
	revision
	status repov2.ValidationStatus
	// rules is nil if the save leaves CORE alone.
	rules *catalog.Rules
	// core is nil if the projections keep what they have. The targets of unchecked must exist at the commit.
	core           *projection.Core
	uncheckedLinks []typed.Link
	// newObjectIDs are the objects that the base lacks, and sourced those of them that other revisions hold.
	newObjectIDs, sourced []catalog.ID
	// protected is whether it is a delete that links to the document forbid.
	protected bool
}

// AdmissionCounts counts what admission decided.
type AdmissionCounts struct {
	Admitted int `json:"admitted"`
	Refused  int `json:"refused"`
}

// Admit judges the operations of an attempt. It changes nothing, and always decides the same.
func (c *Committer) Admit(ctx context.Context, attempt catalog.ID) (AdmissionCounts, error) {
	var counts AdmissionCounts
	results, err := c.admitAttempt(ctx, attempt, "admit")
	for _, v := range results {
		if v.rejection == nil && v.refusal == nil {
			counts.Admitted++
		} else {
			counts.Refused++
		}
	}
	return counts, err
}

// admitAttempt quote content, so they pass from step to step in memory or are worked out again.
func (c *Committer) admitAttempt(ctx context.Context, attempt catalog.ID, step string) ([]admissionResult, error) {
	cached := c.attempts.get(attempt)
	if cached == nil {
		ops, err := c.catalog.ListStaged(ctx, attempt)
		if err != nil {
			return nil, err
		}
		cached = &cachedAttempt{saves: xslices.Map(ops, func(op *catalog.Operation) stagedSave { return stagedSave{op: op} })}
	}
	cached.step.Store(step)
	if known := cached.results.Load(); known != nil {
		return *known, nil
	}
	results := make([]admissionResult, len(cached.saves))
	for i, save := range cached.saves {
		var err error
		if results[i], err = c.admit(ctx, save); err == nil {
			continue
		}
		if mayHaveCommitted(err) {
			return nil, err
		}
		results[i] = admissionResult{op: save.op, refusal: errs.From(err)}
	}
	cached.results.Store(&results)
	return results, nil
}

// admitAgain judges an edit that has been overtaken, as it applies now.
func (c *Committer) admitAgain(ctx context.Context, op *catalog.Operation) (v admissionResult, err error) {
	save, err := c.rebase(ctx, op)
	if err == nil {
		v, err = c.admit(ctx, save)
	}
	if err != nil && !mayHaveCommitted(err) {
		return admissionResult{op: op, refusal: errs.From(err)}, nil
	}
	return v, err
}

func (c *Committer) admit(ctx context.Context, save stagedSave) (admissionResult, error) {
	plan := save.op.Plan
	v := admissionResult{op: save.op, rejection: plan.GetRejection()}
	if v.rejection != nil {
		return v, nil
	} else if plan.GetTombstone() {
		policy, err := c.policies.GetGeneration(ctx, save.op.Account, plan.GetPolicyGeneration())
		v.protected = err == nil && policy.ProtectLinked
		return v, err
	}
	if save.base == nil && plan.GetBaseRevision() > 0 {
		base, err := c.catalog.GetRevision(ctx, catalog.ProcessViewer, save.op.Address, plan.GetBaseRevision(), false)
		if err != nil {
			return v, err
		}
		if save.base = base.Contents; base.IsPurged() {
			return admissionResult{op: save.op, rejection: errPurged.Item}, nil
		}
	}
	r := c.newAdmissionRun(save)
	defer r.close()
	if err := r.evaluate(ctx, &v); errors.Is(err, object.ErrPurged) {
		return admissionResult{op: save.op, rejection: errPurged.Item}, nil
	} else if err != nil || v.rejection != nil {
		return admissionResult{op: save.op, rejection: v.rejection, sourced: listObjectIDs(filterSourced(plan.GetChanges()))}, err
	}
	return v, nil
}
