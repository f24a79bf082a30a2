package retention

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// findCoveringRules returns the ids of the rules that cover a document.
func (s *Store) findCoveringRules(ctx context.Context, req *docketv1.ListHoldsRequest) ([]int64, error) {
	if req.GetAddress().GetAccountId() != req.GetAccountId() {
		return nil, nil
	}
	var (
		rules     []holdRule
		documents []*catalog.Document
	)
	err := s.db.Transact(ctx, func(tx *postgres.Tx) (err error) {
		s.queryRules(tx, req.GetAccountId(), req.GetIncludeReleased(), &rules)
		documents, err = catalog.ReadDocuments(ctx, tx, []*repov2.NodeAddress{req.GetAddress()})
		return err
	})
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	d := documents[0]
	evaluator := s.newRuleEvaluator()
	if err := evaluator.evaluate(ctx, rules, d); err != nil {
		return nil, err
	}
	rules = slices.DeleteFunc(rules, func(rule holdRule) bool { return !evaluator.getResult(rule, d).covered })
	return xslices.Map(rules, func(rule holdRule) int64 { return rule.id }), nil
}

// ListHolds returns a page of an account's holds.
func (s *Store) ListHolds(ctx context.Context, req *docketv1.ListHoldsRequest) (*docketv1.ListHoldsResponse, error) {
	p, err := pagination.Parse(req, fmt.Sprintf("%q %q %q %t",
		req.GetAccountId(), req.GetName(), document.CallNumber(req.GetAddress()), req.GetIncludeReleased()))
	if err != nil {
		return nil, err
	}
	after, err := strconv.ParseInt(cmp.Or(p.After, "0"), 10, 64)
	if err != nil {
		return nil, pagination.ErrToken
	}
	ruleIDs, err := s.findCoveringRules(ctx, req)
	if err != nil {
		return nil, err
	}
	reply, ids := &docketv1.ListHoldsResponse{}, map[*docketv1.Hold]string{}
	err = s.db.Query(ctx, func(row pgx.Row) error {
		var id string
		h := &docketv1.Hold{}
		err := row.Scan(append([]any{&id}, GetHoldTargets(h)...)...)
		if document.IsDefinition(h.GetAddress()) {
			h.Archive, h.Address = h.GetAddress().GetDocId(), nil
		}
		reply.Holds = append(reply.Holds, h)
		ids[h] = id
		return err
	}, `
		SELECT hold_id::text id, `+HoldColumnsSQL+`
		WHERE h.account_id = $5 AND hold_id > $6 AND $7 IN ('', name) AND ($8 OR released_at IS NULL)
			AND ($9 OR hold_id = ANY($11::bigint[]) OR document_id = ANY(ARRAY(SELECT document_id FROM `+catalog.DocumentsAtAddressesSQL+`)))
		ORDER BY hold_id LIMIT $10`,
		catalog.AddressArgs(getHoldAddresses(req.GetAddress()), req.GetAccountId(), after, req.GetName(),
			req.GetIncludeReleased(), req.GetAddress() == nil, p.FetchCount(), ruleIDs)...)
	reply.Holds, reply.NextPageToken = pagination.Trim(p, reply.GetHolds(), func(h *docketv1.Hold) string { return ids[h] })
	return reply, err
}

// HoldColumnsSQL selects the rows h of holds, as GetHoldTargets scans them.
const HoldColumnsSQL = `
	h.account_id, coalesce(graph_id, ''), coalesce(graph_address_id, ''), coalesce(doc_id, ''),
	name, reason, placed_by, placed_at, coalesce(released_by, ''), released_at, rule
	FROM holds h LEFT JOIN documents USING (document_id)`

// GetHoldTargets returns the scan documents for HoldColumnsSQL.
func GetHoldTargets(h *docketv1.Hold) []any {
	a := &repov2.NodeAddress{}
	h.Address = a
	return []any{
		&a.AccountId, &a.GraphId, &a.GraphAddressId, &a.DocId, &h.Name, &h.Reason,
		&h.PlacedBy, postgres.Time(&h.PlacedAt), &h.ReleasedBy, postgres.Time(&h.ReleasedAt), ruleColumn{h},
	}
}

// ruleColumn scans holds.rule. A hold that has one has no address.
type ruleColumn struct{ hold *docketv1.Hold }

func (c ruleColumn) ScanBytes(value []byte) error {
	if value != nil {
		c.hold.Address = nil
	}
	return postgres.Decoded(&c.hold.Matching).ScanBytes(value)
}
