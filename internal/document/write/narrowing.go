package write

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// onlyNarrowsAccess reports whether a planned draft takes access away and changes nothing else.
// Such a save is not judged on content, links or policy, so that a reader can always be removed.
func (p *planner) onlyNarrowsAccess(ctx context.Context, d *Draft) (bool, error) {
	changes, base := d.op.Plan.GetChanges(), d.precondition.Base
	before := typed.Find(base, coreKey)
	if before == nil || d.edit != nil || len(d.save.GetSources()) > 0 || d.save.GetRevalidate() {
		return false, nil
	}
	after := d.content[typed.Find(changes, coreKey).GetEntry().GetSha256()]
	if after == nil || !auth.IsNarrower(*auth.ExtractRules(d.op.Address, after), d.precondition.Rules) {
		return false, nil
	}
	if len(findChangedContent(base, changes)) != 1 {
		return false, nil
	}
	if err := p.reserveMore(d, before.GetEntry().GetSizeBytes()); err != nil {
		return false, err
	}
	stored, err := typed.Read(ctx, p.objects, before)
	if errs.HasReason(err, repov2.Reason_DATA_LOSS) {
		return false, nil // the save replaces a damaged CORE, and is judged as new content
	}
	return err == nil && proto.Equal(stripAccessRules(stored), stripAccessRules(after)), err
}

// stripAccessRules returns a shallow copy of a CORE without its rules, or the account id that rules require.
func stripAccessRules(core *repov2.Document) *repov2.Document {
	core = shallowCopy(core)
	core.Ownership = shallowCopy(core.GetOwnership())
	core.Ownership.AccessRules = nil
	core.Ownership.AccountId = ""
	return core
}

// findChangedContent returns the changes whose bytes or state the base does not have.
func findChangedContent(base, changes *storagev1.Contents) []*storagev1.Part {
	indexes := indexParts(base)
	return slices.DeleteFunc(slices.Clone(changes.GetParts()), func(change *storagev1.Part) bool {
		index, found := indexes[getPartKey(change)]
		return found && hasSameContent(base.GetParts()[index], change)
	})
}

// inheritAdmission returns a written part with all that admission found in the part that it replaces.
func inheritAdmission(written, replaced *storagev1.Part) *storagev1.Part {
	part := shallowCopy(replaced)
	part.ObjectId = written.GetObjectId()
	part.FileHistory = storagev1.FileHistory_FILE_HISTORY_UNSPECIFIED
	part.Entry = shallowCopy(replaced.GetEntry())
	part.Entry.SizeBytes = written.GetEntry().GetSizeBytes()
	part.Entry.Sha256 = written.GetEntry().GetSha256()
	part.Entry.Written = nil
	return part
}
