package retention

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const defaultHoldName = "default"

// checkAccount refuses a target in an account other than the request's.
func checkAccount(account string, on *docketv1.HoldTarget) error {
	named := cmp.Or(on.GetAddress().GetAccountId(), on.GetMatching().GetAccountId())
	if on.GetArchive() == "" && named != account {
		return errs.NewMalformed("account_id: the target is in the account %q", named)
	}
	return nil
}

// changeDocument calls change with the id of a target's one document, or archive definition, which it has locked.
func (s *Store) changeDocument(
	ctx context.Context, account string, on *docketv1.HoldTarget, change func(tx *postgres.Tx, documentID int64),
) error {
	if err := checkAccount(account, on); err != nil {
		return err
	}
	address, kind := on.GetAddress(), "document"
	if address == nil {
		address, kind = document.Definition(account, on.GetArchive()), "archive"
	}
	return s.db.Transact(ctx, func(tx *postgres.Tx) error {
		documents, err := catalog.LockAndReadDocuments(ctx, tx, []*repov2.NodeAddress{address})
		if err != nil {
			return err
		}
		if len(documents) == 0 || documents[0].IsEmpty() {
			return errs.NewNotFound("%s %q not found", kind, address.GetDocId())
		}
		change(tx, documents[0].DocumentID)
		return nil
	})
}

// PlaceHold holds a target, unless that has a hold of the same name.
func (s *Store) PlaceHold(
	ctx context.Context, caller *auth.Caller, req *docketv1.PlaceHoldRequest,
) (*docketv1.PlaceHoldResponse, error) {
	account, matching := req.GetAccountId(), req.GetTarget().GetMatching()
	reply := &docketv1.PlaceHoldResponse{}
	insert := func(tx *postgres.Tx, documentID *int64, rule []byte) {
		tx.Query(postgres.Into(&reply.Placed, &reply.Existing), `
			WITH placed AS (
				INSERT INTO holds (account_id, document_id, rule, name, reason, placed_by) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT DO NOTHING RETURNING 1)
			SELECT count(*), 1 - count(*) FROM placed`,
			account, documentID, rule, cmp.Or(req.GetName(), defaultHoldName), req.GetReason(), caller.Name)
	}
	if matching == nil {
		return reply, s.changeDocument(ctx, account, req.GetTarget(), func(tx *postgres.Tx, documentID int64) {
			insert(tx, &documentID, nil)
		})
	}
	if err := checkAccount(account, req.GetTarget()); err != nil {
		return nil, err
	}
	scope, err := s.lister.NewScope(ctx, auth.Operator, includeDeleted(matching))
	if err != nil {
		return nil, err
	}
	err = s.db.Transact(ctx, func(tx *postgres.Tx) error {
		lockProtections(tx, account)
		insert(tx, nil, EncodeRule(matching))
		return nil
	})
	if err != nil {
		return nil, err
	}
	reply.CurrentMatches, err = scope.CountAll(ctx)
	return reply, err
}

// includeDeleted returns a listing of all that a request's scope and filter match, from its first page.
func includeDeleted(req *repov2.ListDocumentsRequest) *repov2.ListDocumentsRequest {
	req = proto.CloneOf(req)
	req.IncludeTombstoned = true
	req.PageSize, req.PageToken, req.Sort = 1000, "", nil
	return req
}

// ReleaseHold ends the holds of a name on a target. The record of them stays.
func (s *Store) ReleaseHold(
	ctx context.Context, caller *auth.Caller, req *docketv1.ReleaseHoldRequest,
) (*docketv1.ReleaseHoldResponse, error) {
	account, name := req.GetAccountId(), cmp.Or(req.GetName(), defaultHoldName)
	reply := &docketv1.ReleaseHoldResponse{}
	// In condition, $4 is the argument.
	release := func(tx *postgres.Tx, condition string, argument any) {
		tx.Query(func(row pgx.Row) error {
			var count int64
			err := row.Scan(&count)
			reply.Released += count
			return err
		}, `
			WITH released AS (
				UPDATE holds SET released_at = now(), released_by = $3
				WHERE account_id = $1 AND name = $2 AND released_at IS NULL AND `+condition+` RETURNING 1)
			SELECT count(*) FROM released`, account, name, caller.Name, argument)
	}
	if req.GetEverywhere() {
		return reply, s.db.Transact(ctx, func(tx *postgres.Tx) error {
			release(tx, `$4`, true)
			return nil
		})
	}
	matching := req.GetTarget().GetMatching()
	if matching == nil {
		return reply, s.changeDocument(ctx, account, req.GetTarget(), func(tx *postgres.Tx, documentID int64) {
			release(tx, `document_id = $4`, documentID)
		})
	}
	if err := checkAccount(account, req.GetTarget()); err != nil {
		return nil, err
	}
	if _, err := s.lister.NewMatcher(matching); err != nil {
		return nil, err
	}
	// Conditions name a rule if there has ever been that rule, so a retry releases nothing more.
	// Otherwise they choose among the holds on single documents.
	var namesRule bool
	rule := EncodeRule(matching)
	err := s.db.Transact(ctx, func(tx *postgres.Tx) error {
		release(tx, `rule = $4`, rule)
		tx.Query(postgres.Into(&namesRule),
			`SELECT EXISTS (SELECT FROM holds WHERE account_id = $1 AND name = $2 AND rule = $3)`,
			account, name, rule)
		return nil
	})
	if err != nil || namesRule {
		return reply, err
	}
	return reply, s.changeListed(ctx, includeDeleted(matching), func(tx *postgres.Tx, documentIDs []int64) {
		release(tx, `document_id = ANY($4::bigint[])`, documentIDs)
	})
}

// changeListed calls change for each page of a listing, with its documents locked.
func (s *Store) changeListed(
	ctx context.Context, query *repov2.ListDocumentsRequest, change func(tx *postgres.Tx, documentIDs []int64),
) error {
	for {
		listed, err := s.lister.List(ctx, auth.Operator, query)
		if err != nil {
			return err
		}
		err = s.db.Transact(ctx, func(tx *postgres.Tx) error {
			documents, err := catalog.LockAndReadDocuments(ctx, tx, xslices.Map(listed.GetDocuments(), (*repov2.ListedDocument).GetAddress))
			change(tx, xslices.Map(documents, (*catalog.Document).GetID))
			return err
		})
		query.PageToken = listed.GetNextPageToken()
		if err != nil || query.GetPageToken() == "" {
			return err
		}
	}
}

// ImportHold adds an exported hold, unless the account has it. A hold's document must have a row.
func ImportHold(tx *postgres.Tx, accountID string, hold *docketv1.Hold) {
	var rule []byte
	if hold.GetMatching() != nil {
		rule = EncodeRule(hold.GetMatching())
	}
	address := hold.GetAddress()
	tx.Exec(`
		INSERT INTO holds (account_id, document_id, rule, name, reason, placed_by, placed_at, released_by, released_at)
		SELECT $1, d.id, $12, $5, $6, $7, $8, CASE WHEN $9 THEN $10 END, CASE WHEN $9 THEN $11::timestamptz END
		FROM (SELECT (SELECT document_id FROM documents WHERE (account_id, graph_id, graph_address_id, doc_id) = ($1, $2, $3, $4))) d (id)
		WHERE NOT EXISTS (SELECT FROM holds WHERE document_id = d.id AND name = $5 AND placed_at = $8)
			AND ($12::bytea IS NULL OR NOT EXISTS (
				SELECT FROM holds WHERE account_id = $1 AND rule = $12 AND name = $5 AND placed_at = $8))
		ON CONFLICT DO NOTHING`,
		accountID, address.GetGraphId(), address.GetGraphAddressId(), address.GetDocId(),
		hold.GetName(), hold.GetReason(), hold.GetPlacedBy(), hold.GetPlacedAt().AsTime(),
		hold.GetReleasedAt() != nil, hold.GetReleasedBy(), hold.GetReleasedAt().AsTime(), rule)
}
