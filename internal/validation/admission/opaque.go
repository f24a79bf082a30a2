package admission

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Each opaque value has an entry in the manifest.
const (
	maxOpaque  = 1000
	maxTypeURL = 2048
)

var errTooOpaque = errs.NewLimitExceeded("document: a revision may hold %d opaque values", maxOpaque)

// opaque is what can account for a value, each by its type URL and then its path or digest.
type opaque struct {
	attested, committed map[[2]string]bool
	count               int
}

func (r *Review) accounts() *opaque {
	o := &r.opaque
	if o.attested != nil {
		return o
	}
	o.attested, o.committed = map[[2]string]bool{}, map[[2]string]bool{}
	for _, a := range r.input.Plan.GetAttestations() {
		o.attested[[2]string{a.GetTypeUrl(), a.GetFieldPath()}] = true
	}
	// Of the plan's changes, only the sourced ones have such entries.
	for _, part := range slices.Concat(r.input.Base.GetParts(), r.input.Plan.GetChanges().GetParts()) {
		for _, value := range part.GetEntry().GetOpaqueValues() {
			o.committed[[2]string{value.GetTypeUrl(), value.GetSha256()}] = true
		}
	}
	return o
}

// handleOpaqueValue judges a value whose type has no schema, and adds it to its part's entry if it may stay.
func (r *Review) handleOpaqueValue(at typed.Value, entry *repov2.PartEntry) error {
	if !r.input.Plan.GetOpaqueAllowed() || !descriptors.TypeName(at.TypeURL).IsValid() || len(at.TypeURL) > maxTypeURL {
		r.addFinding(repov2.Reason_SCHEMA_MISSING, at.Path, "any.schema", "the account has no schema for the type %q; register one first", at.TypeURL)
		return nil
	}
	sum, o := sha256.Sum256(at.Bytes), r.accounts()
	value := &repov2.OpaqueValue{FieldPath: at.Path, TypeUrl: at.TypeURL, SizeBytes: int64(len(at.Bytes)), Sha256: hex.EncodeToString(sum[:])}
	switch {
	case o.attested[[2]string{at.TypeURL, at.Path}]:
		value.Basis = repov2.OpaqueBasis_OPAQUE_BASIS_ATTESTED
	case o.committed[[2]string{at.TypeURL, value.GetSha256()}]:
		value.Basis = repov2.OpaqueBasis_OPAQUE_BASIS_CARRIED
	case r.input.Producer:
		value.Basis = repov2.OpaqueBasis_OPAQUE_BASIS_PRODUCED
	default:
		r.addFinding(repov2.Reason_OPAQUE_UNOWNED, at.Path, "any.opaque",
			"the type %q has no schema, and no attestation, granted step or earlier revision accounts for this value", at.TypeURL)
		return nil
	}
	if o.count++; o.count > maxOpaque {
		return errTooOpaque
	}
	entry.OpaqueValues = append(entry.OpaqueValues, value)
	return nil
}

// GetStatus returns the status of the whole revision. Opaque values that it carries or sources take both keys too.
func (r *Review) GetStatus(contents *storagev1.Contents) (repov2.ValidationStatus, error) {
	count := 0
	for _, part := range contents.GetParts() {
		values := part.GetEntry().GetOpaqueValues()
		if count += len(values); len(values) > 0 && !r.input.Plan.GetOpaqueAllowed() && !r.input.Plan.GetNarrowsAccess() {
			r.addFinding(repov2.Reason_SCHEMA_MISSING, values[0].GetFieldPath(), "any.schema",
				"%s was stored with an opaque %q; ask for VALIDATION_MODE_OPAQUE_ALLOWED, or register the type and write that part again",
				document.KeyOf(part.GetEntry().GetSelector()), values[0].GetTypeUrl())
		}
	}
	switch {
	case count > maxOpaque:
		return 0, errTooOpaque
	case count > 0:
		return repov2.ValidationStatus_VALIDATION_STATUS_OPAQUE_ACCEPTED, nil
	}
	return repov2.ValidationStatus_VALIDATION_STATUS_TYPED_VALID, nil
}
