package write

import (
	"cmp"
	"context"
	"slices"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/object"
	"github.com/docket/docket/internal/validation/policy"
	"github.com/docket/docket/internal/validation/rule"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// newSizeCheck returns the test that the account's policy has for the size of a draft's blob. Its refusal is not recorded.
func (p *planner) newSizeCheck(ctx context.Context, d *Draft, at int, blob *repov2.Blob) (func(size int64) error, error) {
	accountPolicy, err := p.policies.GetGeneration(ctx, d.op.Account, d.precondition.PolicyGeneration)
	if err != nil || !accountPolicy.HasFileRules() || d.edit.GetBridged() {
		return func(int64) error { return nil }, err
	}
	test := accountPolicy.NewSizeCheck(formatBlobPath(at), blob)
	return func(size int64) error {
		if violation := test(size); violation != nil {
			return errs.NewViolation(repov2.Reason_POLICY_REFUSED, []*repov2.Violation{violation})
		}
		return nil
	}, nil
}

// checkPolicy returns the rejection of a revision that breaks the account's policy, or nil. Core is nil if it is carried.
func (r *admissionRun) checkPolicy(ctx context.Context, core *typed.Part, contents *storagev1.Contents) (*repov2.ItemError, error) {
	p, err := r.policies.GetGeneration(ctx, r.op.Account, r.op.Plan.GetPolicyGeneration())
	if err != nil || document.IsDefinition(r.op.Address) {
		return nil, err
	}
	violations, err := r.checkFiles(ctx, p, contents)
	if core != nil {
		violations = append(violations, p.CheckExpiry(core.Content))
	}
	if len(p.Rules) > 0 {
		violations = append(violations, rule.Check(&r.cost, p.Rules, r.op.Address.GetDocId(), func(kind repov2.DocumentPart) (parts []rule.Part) {
			for _, part := range contents.GetParts() {
				if getPartKey(part).Part != kind || part.GetObjectId() == nil || err != nil {
					continue
				}
				var opened *typed.Part
				if opened, err = r.open(ctx, part); err == nil {
					parts = append(parts, rule.Part{Content: opened.Content, Unpack: opened.Unpack})
				}
			}
			return parts
		})...)
	}
	violations = slices.DeleteFunc(violations, func(v *repov2.Violation) bool { return v == nil })
	if err = cmp.Or(err, r.cost.Err()); err != nil || len(violations) == 0 {
		return nil, err
	}
	return errs.NewViolation(repov2.Reason_POLICY_REFUSED, violations).Item, nil
}

// checkFiles returns a violation, or nil, for each raw file that is new or has a new stated type.
func (r *admissionRun) checkFiles(ctx context.Context, p *policy.Policy, contents *storagev1.Contents) (violations []*repov2.Violation, _ error) {
	blobs := typed.Find(contents, blobsKey)
	if !p.HasFileRules() || r.op.Plan.GetEdit().GetBridged() || !isPut(blobs) {
		return nil, nil
	}
	described, err := r.readContent(ctx, blobs)
	if err != nil {
		return nil, err
	}
	storedTypes, err := r.readStoredTypes(ctx, contents)
	if err != nil {
		return nil, err
	}
	for i, file := range contents.GetFiles() {
		blob := described.GetBlobBag().GetBlobs()[i]
		if !isNewFile(file) && storedTypes[blob.GetBlobId()] == policy.GetStatedType(blob) {
			continue
		}
		ref := object.NewRef(file.GetObjectId(), file.GetEntry())
		head, state := r.files[ref.SHA256]
		if !state {
			if err := r.objects.ReadRange(ctx, ref, 0, min(ref.Size, policy.HeadBytes), 1, func(piece []byte) error {
				head = append(head, piece...)
				return nil
			}); err != nil {
				return nil, err
			}
		}
		violations = append(violations, p.CheckFile(formatBlobPath(i), blob, head))
	}
	return violations, nil
}

// readStoredTypes returns the stated types of the base's raw files by blob id, if contents carry any file.
func (r *admissionRun) readStoredTypes(ctx context.Context, contents *storagev1.Contents) (map[string]string, error) {
	if !slices.ContainsFunc(contents.GetFiles(), func(file *storagev1.File) bool { return !isNewFile(file) }) {
		return nil, nil
	}
	stored, err := r.readContent(ctx, typed.Find(r.base, blobsKey))
	types := map[string]string{}
	for _, blob := range stored.GetBlobBag().GetBlobs() {
		types[blob.GetBlobId()] = policy.GetStatedType(blob)
	}
	return types, err
}
