// Package admission judges a candidate revision: its typed content at any depth, its links
// and tags, what it leaves undecoded, and whether its segmentations and embedding sets fit.
package admission

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/validation/concept"
	"github.com/docket/docket/internal/validation/rule"
	"github.com/docket/docket/internal/validation/schema"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Input is the save that a Review judges, with the limits on that.
type Input struct {
	Account string
	Plan    *storagev1.Plan
	Base    *storagev1.Contents
	// Producer is whether a step makes the save under a grant.
	Producer bool
	// KeepOpaque is whether an unchanged opaque value stays opaque, even if its type has been registered since.
	KeepOpaque bool
	// MaxNesting is how deep messages may nest in typed content. An Any counts as the message that it holds.
	MaxNesting int
	Cost       *rule.Budget
	// Open reads a part, which may be nil.
	Open func(context.Context, *storagev1.Part) (*typed.Part, error)
}

// NewReview returns the review of input, against the account's schemas and the host's concepts.
func NewReview(schemas *schema.Registry, concepts *concept.Mounts, input Input) *Review {
	return &Review{input: input, schemas: schemas, concepts: concepts}
}

// Review is the admission of one save. What is wrong with the content goes to GetRejection.
// An error from any of its checks is an exceeded limit, or a failure to read.
type Review struct {
	input    Input
	schemas  *schema.Registry
	concepts *concept.Mounts

	findings []finding
	// results counts the semantic results of earlier parts, so that a path gives the index in the whole document.
	results int
	marks   []typed.Mark
	opaque  opaque
}

// finding is a violation in the Any at a path.
type finding struct {
	reason    repov2.Reason
	in        string
	violation *repov2.Violation
}

// CheckPart reviews the next part that the save PUTs, in the document's order, and fills in what admitted it.
// A value that the replaced part has too keeps its schema and its verdict. Replaced is nil for a new part.
func (r *Review) CheckPart(ctx context.Context, part, replaced *storagev1.Part, content *repov2.Document) error {
	stored, err := r.loadStoredValues(ctx, replaced, content)
	if err != nil {
		return err
	}
	used := map[string]string{}
	core := part.GetEntry().GetSelector().GetPart() == document.Core
	walk := typed.Walk{MaxDepth: r.input.MaxNesting}
	for value := range walk.Values(content, r.results) {
		if r.hasMaxFindings() {
			break
		}
		in, keepsVerdict, err := r.chooseSchema(ctx, stored, value)
		if err != nil {
			return err
		}
		payload, err := r.decode(value, in, part.GetEntry())
		if err != nil {
			return err
		}
		if payload == nil {
			continue
		}
		name := string(payload.Descriptor().FullName())
		if earlier := used[name]; earlier != "" && earlier != in.SHA256 {
			r.addFinding(repov2.Reason_VALIDATION_FAILED, value.Path, "any.schema_changed",
				"the part would need two schemas for %s; set revalidate", name)
		}
		used[name] = in.SHA256
		if value.Path == "structured_data" {
			part.StructuredType = name
		}
		walk.Marked = func(m typed.Mark) {
			r.checkMark(m, core, keepsVerdict)
			r.collectMark(m, core)
		}
		if !walk.Enter(value, payload, in) {
			return errs.NewLimitExceeded("document: its typed content nests messages more than %d deep, counted through Any (DOCKET_MAX_NESTING)", r.input.MaxNesting)
		}
		if !keepsVerdict {
			violations, err := in.Rules.FindViolations(r.input.Cost, value.Path, payload.Interface())
			r.addViolations(value.Path, violations, err)
		}
		if err := cmp.Or(r.input.Cost.Err(), r.checkMarkCount()); err != nil {
			return err
		}
	}
	// Readers find a value's schema by its type, so they would take such an opaque value for a validated one.
	for _, value := range part.GetEntry().GetOpaqueValues() {
		if name := descriptors.TypeName(value.GetTypeUrl()); used[string(name)] != "" {
			r.addFinding(repov2.Reason_VALIDATION_FAILED, value.GetFieldPath(), "any.schema_changed",
				"the part would have both opaque and validated values of %s; set revalidate", name)
		}
	}
	r.results += len(content.GetSearchMetadata().GetSemanticResults())
	for _, name := range slices.Sorted(maps.Keys(used)) {
		part.Entry.Schemas = append(part.Entry.Schemas, &repov2.SchemaReference{TypeName: name, DescriptorSha256: used[name]})
	}
	slices.SortFunc(part.GetEntry().GetOpaqueValues(), func(a, b *repov2.OpaqueValue) int { return cmp.Compare(a.GetFieldPath(), b.GetFieldPath()) })
	return nil
}

// decode returns the message in an Any, or nil once it has noted why there is none. The schema may be nil.
func (r *Review) decode(at typed.Value, in *schema.Schema, entry *repov2.PartEntry) (protoreflect.Message, error) {
	if in == nil {
		return nil, r.handleOpaqueValue(at, entry)
	}
	name := descriptors.TypeName(at.TypeURL)
	payload, err := descriptors.Unpack(in.Types, name, at.Bytes)
	if err != nil {
		r.addFinding(repov2.Reason_INVALID_BYTES, at.Path, "any.bytes", "the bytes do not decode as %s: %v", name, err)
	}
	return payload, nil
}

func (r *Review) addViolations(path string, violations []*repov2.Violation, err error) {
	if err != nil {
		// A rule that cannot be evaluated on this content has not passed.
		r.addFinding(repov2.Reason_VALIDATION_FAILED, path, "rule.error", "%v", err)
	}
	for _, violation := range violations {
		r.findings = append(r.findings, finding{repov2.Reason_VALIDATION_FAILED, path, violation})
	}
}

func (r *Review) addFinding(reason repov2.Reason, path, rule, format string, args ...any) {
	if !r.hasMaxFindings() {
		r.findings = append(r.findings, finding{reason, path, &repov2.Violation{FieldPath: path, RuleId: rule, Message: fmt.Sprintf(format, args...)}})
	}
}

func (r *Review) hasMaxFindings() bool { return len(r.findings) >= errs.MaxViolations }

// Content that could not be judged outranks content that was judged wrong.
var precedence = []repov2.Reason{
	repov2.Reason_SCHEMA_MISSING, repov2.Reason_INVALID_BYTES, repov2.Reason_OPAQUE_UNOWNED,
	repov2.Reason_VALIDATION_FAILED, repov2.Reason_SEGMENTATION_MISMATCH,
}

// GetRejection returns why what has been reviewed so far cannot be admitted, or nil.
func (r *Review) GetRejection() *repov2.ItemError {
	// The walk finds Any values in no order.
	slices.SortStableFunc(r.findings, func(a, b finding) int { return cmp.Compare(a.in, b.in) })
	for _, reason := range precedence {
		var violations []*repov2.Violation
		for _, f := range r.findings {
			if f.reason == reason {
				violations = append(violations, f.violation)
			}
		}
		if len(violations) > 0 {
			return errs.NewViolation(reason, violations).Item
		}
	}
	return nil
}
