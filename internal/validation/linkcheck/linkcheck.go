// Package linkcheck finds the current state of links' targets, and says which links a save may not have.
package linkcheck

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Target is what a link leads to now. A dynamic link has the zero value.
type Target struct {
	State repov2.LinkTargetState
	// structuredType is the type of the revision's structured_data, and nil for a tombstone.
	structuredType *string
}

// FindTargets returns a target for each link in an account's document, as a viewer finds it. The next flush fills them in.
// It takes no lock, since a target may be deleted or purged at any time after, too.
func FindTargets(tx *postgres.Tx, viewer catalog.Viewer, account string, links []typed.Link) []Target {
	targets, some := make([]Target, len(links)), false
	for i, l := range links {
		if l.GetStaticTarget() != nil {
			targets[i].State, some = repov2.LinkTargetState_LINK_TARGET_STATE_UNAVAILABLE, true
		}
	}
	if !some {
		return targets
	}
	segment := func(of func(*repov2.NodeAddress) string) []string {
		return xslices.Map(links, func(l typed.Link) string { return of(l.GetStaticTarget().GetAddress()) })
	}
	tx.Query(func(row pgx.Row) error {
		var (
			n       int
			deleted bool
		)
		found := Target{State: repov2.LinkTargetState_LINK_TARGET_STATE_RESOLVED}
		if err := row.Scan(&n, &deleted, &found.structuredType); err != nil {
			return err
		}
		if deleted {
			found.State = repov2.LinkTargetState_LINK_TARGET_STATE_TOMBSTONED
		}
		targets[n-1] = found
		return nil
	}, `
		SELECT q.n, r.tombstone OR (SELECT tombstone FROM revisions WHERE document_id = d.document_id AND revision = d.revision),
			CASE WHEN NOT r.tombstone THEN r.structured_type END
		FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[]) WITH ORDINALITY q (account_id, graph_id, graph_address_id, doc_id, revision, n)
		CROSS JOIN LATERAL (`+catalog.DocumentAtAddressSQL+`) d
		CROSS JOIN LATERAL (
			SELECT * FROM revisions WHERE document_id = d.document_id AND revision = coalesce(nullif(q.revision, 0), d.revision) LIMIT 1) r
		WHERE q.account_id = $6 AND r.revision > d.purged_through AND permits($7, $8, d.readers, d.denied)`,
		segment((*repov2.NodeAddress).GetAccountId), segment((*repov2.NodeAddress).GetGraphId), segment((*repov2.NodeAddress).GetGraphAddressId),
		segment((*repov2.NodeAddress).GetDocId), xslices.Map(links, func(l typed.Link) int64 { return l.GetStaticTarget().GetRevision() }),
		account, viewer.Process, viewer.Identities)
	return targets
}

// GetRejection returns why a save may not have these links, or nil. Whatever hides a target, it is told in the same words.
func GetRejection(links []typed.Link, targets []Target) *repov2.ItemError {
	var missing, mistyped []*repov2.Violation
	for i, l := range links {
		switch target := targets[i]; {
		case target.State == repov2.LinkTargetState_LINK_TARGET_STATE_UNAVAILABLE:
			missing = append(missing, &repov2.Violation{FieldPath: l.Element, RuleId: "link.target", Message: "the account has no such document or revision"})
		case target.structuredType != nil && len(l.TargetTypes) > 0 && !slices.Contains(l.TargetTypes, *target.structuredType):
			mistyped = append(mistyped, &repov2.Violation{
				FieldPath: l.Element, RuleId: "link.target_types", Message: fmt.Sprintf("the target's structured_data must be one of %q", l.TargetTypes),
			})
		}
	}
	switch {
	case len(missing) > 0:
		return errs.NewViolation(repov2.Reason_LINK_TARGET_NOT_FOUND, missing).Item
	case len(mistyped) > 0:
		return errs.NewViolation(repov2.Reason_LINK_TARGET_TYPE, mistyped).Item
	}
	return nil
}

// NewProtectedError is the refusal to delete a document that so many others link to.
func NewProtectedError(target *repov2.NodeAddress, count int64) *errs.Error {
	return errs.New(repov2.Reason_DOCUMENT_LINKED, "the account's policy keeps document %q while live documents link to it, and %d %s", target.GetDocId(), count, map[bool]string{true: "does", false: "do"}[count == 1])
}
