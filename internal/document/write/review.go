package write

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/intent"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/validation/admission"
	"github.com/docket/docket/internal/validation/rule"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

var (
	coreKey  = document.Key{Part: document.Core}
	blobsKey = document.Key{Part: document.Blobs}
)

// admissionRun is the admission of one candidate. It reads a part at most once, and only for a check that needs it.
type admissionRun struct {
	*planner
	stagedSave
	review *admission.Review
	// cost is shared by the rules of schemas and of the policy.
	cost     rule.Budget
	opened   map[*storagev1.Part]*typed.Part
	read     map[string]*repov2.Document
	releases []func()
}

func (c *Committer) newAdmissionRun(save stagedSave) *admissionRun {
	plan := save.op.Plan
	r := &admissionRun{planner: c.planner, stagedSave: save, opened: map[*storagev1.Part]*typed.Part{}, read: map[string]*repov2.Document{}}
	r.cost.Limit = c.limits.CELCost
	r.review = admission.NewReview(c.schemas, c.concepts, admission.Input{
		Account: save.op.Account, Plan: plan, Base: save.base, Open: r.open, MaxNesting: c.limits.Nesting, Cost: &r.cost,
		KeepOpaque: plan.GetOpaqueAllowed() && len(findChangedContent(save.base, plan.GetChanges())) > 0,
		Producer:   save.op.Owner.GetStep() != nil && plan.GetGrantId() != nil,
	})
	return r
}

func (r *admissionRun) close() {
	for _, release := range r.releases {
		release()
	}
}

// readContent returns a part's content, or nil. What the save itself brings has been counted against the budget when it came.
func (r *admissionRun) readContent(ctx context.Context, part *storagev1.Part) (*repov2.Document, error) {
	sha := part.GetEntry().GetSha256()
	switch {
	case part.GetObjectId() == nil:
		return nil, nil
	case r.content[sha] != nil:
		return r.content[sha], nil
	case r.read[sha] != nil:
		return r.read[sha], nil
	case !isPut(part):
		release, err := r.saveBytes.Reserve(part.GetEntry().GetSizeBytes())
		if err != nil {
			return nil, err
		}
		r.releases = append(r.releases, release)
	}
	content, err := typed.Read(ctx, r.objects, part)
	if err != nil {
		return nil, err
	}
	r.read[sha] = content
	return content, nil
}

func (r *admissionRun) open(ctx context.Context, part *storagev1.Part) (*typed.Part, error) {
	if r.opened[part] != nil {
		return r.opened[part], nil
	}
	content, err := r.readContent(ctx, part)
	if err == nil {
		r.opened[part], err = typed.Open(ctx, r.schemas, r.op.Account, part.GetEntry(), content)
	}
	return r.opened[part], err
}

// evaluate fills in a verdict. Each stage rests on the one before, so it stops at the first that rejects.
func (r *admissionRun) evaluate(ctx context.Context, v *admissionResult) error {
	changes, err := r.admitChanges(ctx)
	if v.rejection = r.review.GetRejection(); err != nil || v.rejection != nil {
		return err
	}
	core, err := r.projectCore(ctx, v, changes)
	if err == nil && !r.op.Plan.GetNarrowsAccess() {
		err = r.review.CheckSemantics(ctx, changes)
	}
	if err != nil {
		return err
	}
	v.revision = revise(r.base, changes)
	v.status, err = r.review.GetStatus(v.contents)
	if v.rejection = r.review.GetRejection(); err != nil || v.rejection != nil {
		return err
	}
	v.newObjectIDs, v.sourced = findNewObjects(v.contents, r.base), findNewObjects(filterSourced(changes), r.base)
	if edit := r.op.Plan.GetEdit(); edit.GetBridged() {
		v.sourced = listObjectIDs(&storagev1.Contents{Files: edit.GetFiles()}) // a job that is cancelled gives them up
	}
	makesRevision := len(v.changed) > 0 || r.op.Plan.GetBaseRevision() != r.op.Expected
	if r.op.Plan.GetNarrowsAccess() || !makesRevision {
		return nil
	}
	v.rejection, err = r.checkPolicy(ctx, core, v.contents)
	return err
}

// admitChanges admits the new content of a save, and returns its changes with what admitted each. Sourced parts keep what they have.
func (r *admissionRun) admitChanges(ctx context.Context) (*storagev1.Contents, error) {
	parts := slices.Clone(r.op.Plan.GetChanges().GetParts())
	baseIndexes := indexParts(r.base)
	for i, part := range parts {
		if !isPut(part) {
			continue
		}
		var replaced *storagev1.Part
		if index, found := baseIndexes[getPartKey(part)]; found {
			replaced = r.base.GetParts()[index]
		}
		if r.op.Plan.GetNarrowsAccess() {
			parts[i] = inheritAdmission(part, replaced)
			continue
		}
		parts[i] = &storagev1.Part{ObjectId: part.GetObjectId(), Entry: shallowCopy(part.GetEntry())}
		content, err := r.readContent(ctx, part)
		if err == nil {
			err = r.review.CheckPart(ctx, parts[i], replaced, content)
		}
		if err != nil {
			return nil, err
		}
	}
	return &storagev1.Contents{Parts: parts, Files: r.op.Plan.GetChanges().GetFiles()}, nil
}

// projectCore works out what the catalog keeps of CORE, and returns that part. It returns nil if the save carries
// CORE from the current revision, whose rows then stay. A tombstone has dropped those, so a save that follows one reads CORE again.
func (r *admissionRun) projectCore(ctx context.Context, v *admissionResult, changes *storagev1.Contents) (*typed.Part, error) {
	named := slices.ContainsFunc(changes.GetParts(), func(part *storagev1.Part) bool { return getPartKey(part) == coreKey })
	part := typed.Find(changes, coreKey)
	if !named && r.base != nil && r.op.Plan.GetBaseRevision() == r.op.Expected {
		return nil, nil
	} else if !named {
		part = typed.Find(r.base, coreKey)
	}
	core, err := r.open(ctx, part)
	if err != nil {
		return nil, err
	}
	var marks typed.Marks
	if isPut(part) && !r.op.Plan.GetNarrowsAccess() {
		marks = r.review.GetMarks()
		part.MarksSha256 = hashMarks(marks)
	} else if part.GetMarksSha256() != nil {
		marks = core.FindMarks()
	}
	v.core = projection.NewCore(r.op.Address, core.Content, marks)
	if !named {
		return core, nil
	}
	v.rules = auth.ExtractRules(r.op.Address, core.Content)
	v.uncheckedLinks, err = r.findNewLinks(ctx, marks.Links)
	if err == nil && !isPut(part) {
		err = checkSourcedCore(r.op, core.Content)
	}
	return core, err
}

// findNewLinks leaves out the links that the base has too. Their targets were checked when they were saved.
func (r *admissionRun) findNewLinks(ctx context.Context, links []typed.Link) ([]typed.Link, error) {
	baseCore := typed.Find(r.base, coreKey)
	if len(links) == 0 || baseCore.GetMarksSha256() == nil || r.op.Plan.GetRevalidate() {
		return links, nil
	}
	if r.op.Plan.GetNarrowsAccess() {
		return nil, nil
	}
	opened, err := r.open(ctx, baseCore)
	if errs.HasReason(err, repov2.Reason_DATA_LOSS) {
		return links, nil
	}
	if err != nil {
		return nil, err
	}
	getKey := func(l typed.Link) string {
		target := l.GetStaticTarget()
		return fmt.Sprintf("%q %d %q", document.CallNumber(target.GetAddress()), target.GetRevision(), l.TargetTypes)
	}
	stored := map[string]bool{}
	for _, l := range opened.FindMarks().Links {
		stored[getKey(l)] = true
	}
	return slices.DeleteFunc(slices.Clone(links), func(l typed.Link) bool { return stored[getKey(l)] }), nil
}

func hashMarks(marks typed.Marks) []byte {
	var all []proto.Message
	for _, link := range marks.Links {
		all = append(all, link.Link)
	}
	for _, tag := range marks.Tags {
		all = append(all, tag)
	}
	if len(all) == 0 {
		return nil
	}
	return intent.Digest(all...)
}

// filterSourced returns the changes that were written by an earlier save.
func filterSourced(changes *storagev1.Contents) *storagev1.Contents {
	return &storagev1.Contents{
		Parts: slices.DeleteFunc(slices.Clone(changes.GetParts()), isPut),
		Files: slices.DeleteFunc(slices.Clone(changes.GetFiles()), isNewFile),
	}
}

func isNewFile(file *storagev1.File) bool { return file.GetEntry().GetWritten() == nil }
