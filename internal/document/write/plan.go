package write

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// plan works out what a checked draft changes, and returns the objects to stage for that.
func (p *planner) plan(ctx context.Context, d *Draft) ([]*object.Unstaged, error) {
	plan := &storagev1.Plan{
		GrantId: d.grantID, Identities: d.caller.Viewer.Identities, BaseRevision: d.precondition.BaseRevision,
		SchemaGeneration: d.precondition.SchemaGeneration, PolicyGeneration: d.precondition.PolicyGeneration,
		OpaqueAllowed: d.save.GetValidationMode() == repov2.ValidationMode_VALIDATION_MODE_OPAQUE_ALLOWED, Attestations: d.save.GetOpaqueAttestations(),
		Revalidate: d.save.GetRevalidate(),
	}
	d.op.Plan = plan
	if d.save == nil {
		plan.Tombstone, plan.TombstoneReason = true, d.deleteReason
		return nil, nil
	}
	plan.Changes = &storagev1.Contents{}
	if d.edit != nil {
		if err := p.applyEdit(ctx, d); err != nil {
			return nil, err
		}
	}
	if err := p.planWrites(ctx, d); err != nil {
		return nil, err
	}
	if err := p.planSources(ctx, d); err != nil {
		return nil, err
	}
	if d.rejection != nil {
		plan.Rejection = d.rejection
	}
	narrowsAccess, err := p.onlyNarrowsAccess(ctx, d)
	if err != nil {
		return nil, err
	}
	plan.NarrowsAccess = narrowsAccess
	if plan.GetOpaqueAllowed() && !p.allowOpaque && !narrowsAccess {
		plan.Rejection = errs.New(repov2.Reason_OPAQUE_NOT_ALLOWED, "validation_mode: this host stores no content that it cannot decode (DOCKET_ALLOW_OPAQUE)").Item
	}
	if plan.GetRejection() != nil {
		plan.Changes = nil
		return nil, nil
	}
	if !narrowsAccess {
		if err := p.limits.checkContents(revise(d.precondition.Base, plan.GetChanges()).contents); err != nil {
			return nil, err
		}
	}
	var objects []*object.Unstaged
	// An edit keeps all its raw files, since a later base may lack one that this base has.
	seen := map[catalog.ID]bool{}
	for _, id := range append(listObjectIDs(plan.GetChanges()), listObjectIDs(&storagev1.Contents{Files: plan.GetEdit().GetFiles()})...) {
		if fresh := d.unstaged[id]; fresh != nil && !seen[id] {
			objects, seen[id] = append(objects, fresh), true
		}
	}
	return objects, nil
}

func (p *planner) planWrites(ctx context.Context, d *Draft) (err error) {
	changes := d.op.Plan.GetChanges()
	d.content = make(map[string]*repov2.Document, len(d.puts))
	for _, put := range d.puts {
		if put.object == nil {
			if put.Part, changes.Files, err = p.planBlobs(ctx, d, put.Part); err != nil {
				return err
			}
			if put.object, err = d.encodePart(put.Part); err != nil {
				return err
			}
		}
		d.content[formatSHA256(put.object)] = put.Content
		changes.Parts = append(changes.Parts, &storagev1.Part{ObjectId: put.object.ID[:], Entry: &repov2.PartEntry{
			Selector: put.Selector, State: repov2.PartState_PART_STATE_PRESENT, SizeBytes: put.object.Size, Sha256: formatSHA256(put.object),
		}})
	}
	for _, write := range d.save.GetWrites() {
		entry := &repov2.PartEntry{Selector: write.GetSelector(), State: repov2.PartState_PART_STATE_EMPTY}
		if write.GetAction() == repov2.WriteAction_WRITE_ACTION_DELETED {
			entry.State, entry.DeletedReason = repov2.PartState_PART_STATE_DELETED, write.GetReason()
		}
		if write.GetAction() != repov2.WriteAction_WRITE_ACTION_PUT {
			changes.Parts = append(changes.Parts, &storagev1.Part{Entry: entry})
		}
	}
	return nil
}

// planSources copies the manifest entries of sourced parts into the plan, or else puts a rejection there.
func (p *planner) planSources(ctx context.Context, d *Draft) error {
	type pinned struct {
		callNumber string
		revision   int64
	}
	type origin struct {
		*catalog.Revision
		places map[document.Key]int
	}
	plan, origins := d.op.Plan, map[pinned]origin{}
	sourcesFiles := slices.ContainsFunc(d.save.GetSources(), func(source *repov2.PartSource) bool {
		return source.GetSelector().GetPart() == document.Blobs
	})
	for i, source := range d.save.GetSources() {
		pin := pinned{document.CallNumber(source.GetAddress()), source.GetRevision()}
		from, known := origins[pin]
		if !known {
			revision, err := p.catalog.GetRevision(ctx, d.caller.Viewer, source.GetAddress(), source.GetRevision(), false)
			if err != nil {
				return err
			}
			if revision != nil {
				from = origin{revision, indexParts(revision.Contents)}
				origins[pin] = from
				plan.SourceDocumentIds = append(plan.SourceDocumentIds, revision.Head.DocumentID)
			}
		}
		key := document.KeyOf(source.GetSelector())
		at, found := from.places[key]
		switch {
		case from.Revision != nil && from.IsPurged():
			plan.Rejection = newSourceRejection(repov2.Reason_SOURCE_PURGED, i, "source.purged", "that revision has been purged")
		case !found || from.Contents.GetParts()[at].GetEntry().GetState() == repov2.PartState_PART_STATE_DELETED:
			plan.Rejection = newSourceRejection(repov2.Reason_SOURCE_NOT_FOUND, i, "source.exists",
				fmt.Sprintf("that call number has no revision %d with the part %s", source.GetRevision(), key))
		}
		if plan.GetRejection() != nil {
			return nil
		}
		part := proto.CloneOf(from.Contents.GetParts()[at])
		setStampOrigin(part.GetEntry().GetWritten(), source)
		if !sourcesFiles && part.GetFileHistory() == storagev1.FileHistory_FILE_HISTORY_ADDED {
			part.FileHistory = storagev1.FileHistory_FILE_HISTORY_UNSPECIFIED // it describes the source's files
		}
		plan.Changes.Parts = append(plan.Changes.Parts, part)
		if key.Part == document.Blobs {
			plan.Changes.Files = from.Contents.GetFiles()
			for _, file := range plan.Changes.Files {
				setStampOrigin(file.GetEntry().GetWritten(), source)
			}
		}
	}
	plan.SourceDocumentIds = slices.Compact(slices.Sorted(slices.Values(plan.GetSourceDocumentIds())))
	return nil
}

// setStampOrigin says whose revision a stamp counts, unless an earlier sourcing has.
func setStampOrigin(stamp *repov2.WriteStamp, source *repov2.PartSource) {
	if stamp.GetAddress() == nil {
		stamp.Address = source.GetAddress()
	}
}

func newSourceRejection(reason repov2.Reason, index int, rule, message string) *repov2.ItemError {
	return errs.NewViolation(reason, []*repov2.Violation{{FieldPath: fmt.Sprintf("sources[%d]", index), RuleId: rule, Message: message}}).Item
}
