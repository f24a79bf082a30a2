package write

import (
	"context"
	"slices"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/derived"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// applyEdit gives a checked draft the CORE and BLOBS that its edit makes of the base. It leaves out a CORE that stays as it is.
func (p *planner) applyEdit(ctx context.Context, d *Draft) error {
	edit := shallowCopy(d.edit)
	edit.RefuseDeleted = d.refuseDeleted
	edit.Renditions, edit.Files = &repov2.BlobBag{Absent: d.save.GetDocument().GetBlobBag().GetAbsent()}, nil
	for _, blob := range d.save.GetDocument().GetBlobBag().GetBlobs() {
		file := d.files[blob.GetBlobId()]
		edit.Renditions.Blobs, edit.Files = append(edit.Renditions.Blobs, describeStoredBlob(blob, file.Size, formatSHA256(file))), append(edit.Files, NewFile(blob.GetBlobId(), file))
	}
	d.op.Plan.Edit = edit
	if edit.GetSourceSha256() != "" && d.precondition.BaseRevision != d.op.Expected && d.files[document.Original] == nil {
		return derived.ErrOriginalChanged
	}
	core := typed.Find(d.precondition.Base, coreKey)
	base, err := typed.Read(ctx, p.objects, core, typed.Find(d.precondition.Base, blobsKey))
	if err != nil {
		return err
	}
	doc, err := p.editFunc(edit, d.op.Address, base)
	if err != nil {
		return err
	}
	parts, err := document.Split(doc)
	if err != nil {
		return errs.Wrap(err, "splitting an edited document")
	}
	puts := []put{{Part: parts[0]}, {Part: parts[1]}}
	if puts[0].object, err = d.encodePart(parts[0]); err != nil {
		return err
	}
	if formatSHA256(puts[0].object) == core.GetEntry().GetSha256() {
		puts = puts[1:]
	}
	d.puts = append(puts, slices.DeleteFunc(d.puts, func(part put) bool { return part.Selector.GetPart() != document.Parsed })...)
	return nil
}

// checkReplayIsCurrent refuses to replay a derived id if the entry no longer has what that wrote, which would claim a write that did not happen.
func (s *Submitter) checkReplayIsCurrent(ctx context.Context, d *Draft) error {
	made := d.reply.GetAccession().GetRevision()
	if !d.derivesID || d.reply == nil || (d.edit.GetPinned() && made > d.precondition.Head.PurgedThrough) || d.precondition.Head.Revision <= made {
		return nil
	}
	if _, err := s.plan(ctx, d); err != nil {
		return err
	}
	changes := d.op.Plan.GetChanges()
	changesNothing := len(findChangedContent(d.precondition.Base, changes)) == 0 &&
		!slices.ContainsFunc(changes.GetFiles(), isNewFile)
	if d.precondition.BaseRevision == d.precondition.Head.Revision && changesNothing {
		return nil
	}
	return errs.New(repov2.Reason_AMBIGUOUS_RETRY, "this very write made version %d, and the entry has changed since; to make it again, give an operation_id, or the expected_version %d",
		made, d.precondition.Head.Revision)
}

// rebase plans a staged edit again, on the revision that has overtaken it. Its row keeps its objects, so no byte is sent twice.
func (p *planner) rebase(ctx context.Context, staged *catalog.Operation) (stagedSave, error) {
	op, edit := *staged, staged.Plan.GetEdit()
	d := &Draft{
		op: &op, edit: edit, drive: edit.GetDrive(), caller: restoreCaller(staged), refuseDeleted: edit.GetRefuseDeleted(),
		save:  &repov2.SaveDocumentRequest{Document: &repov2.Document{BlobBag: edit.GetRenditions()}},
		files: map[string]*object.Unstaged{}, unstaged: map[catalog.ID]*object.Unstaged{}, release: func() {},
	}
	defer p.releaseDrafts(ctx, []*Draft{d})
	d.addStagedFiles(edit.GetFiles())
	if p.checkPreconditions(ctx, []*Draft{d}); d.err != nil {
		return stagedSave{}, d.err
	}
	if _, err := checkRules(d.caller, d.op, d.precondition); err != nil {
		return stagedSave{}, err
	}
	if err := d.checkBase(); err != nil {
		return stagedSave{}, err
	}
	d.rejection = staged.Plan.GetRejection()
	objects, err := p.plan(ctx, d)
	if err != nil {
		return stagedSave{}, err
	}
	if changes := op.Plan.GetChanges(); changes != nil {
		for _, part := range staged.Plan.GetChanges().GetParts() {
			if getPartKey(part).Part == document.Parsed {
				changes.Parts = append(changes.Parts, part)
			}
		}
	}
	if p.objects.NeedsUpload(d.precondition.Drive, objects) {
		err = p.objects.Upload(ctx, d.precondition.Drive, objects)
	}
	if err == nil {
		op.Plan.Position = staged.Plan.GetPosition()
		err = p.catalog.Restage(ctx, d.op, objects)
	}
	return d.toStagedSave(), err
}
