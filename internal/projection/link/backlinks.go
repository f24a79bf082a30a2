package link

import (
	"context"
	"encoding/binary"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// ListBacklinks returns a page of the links to a document from those that a viewer may read.
func ListBacklinks(ctx context.Context, db *postgres.DB, viewer catalog.Viewer, req *repov2.ListBacklinksRequest) (*repov2.ListBacklinksResponse, error) {
	p, err := pagination.ParseBinary(req, document.CallNumber(req.GetAddress())+"\x00"+req.GetRelation())
	if err != nil {
		return nil, err
	}
	// A key is the link's position in 4 bytes, and then its source's call number.
	after := append([]byte(p.After), make([]byte, max(0, 4-len(p.After)))...)
	reply, keys := &repov2.ListBacklinksResponse{}, map[*repov2.Backlink]string{}
	err = db.QueryByKey(ctx, func(row pgx.Row) error {
		var (
			b        repov2.Backlink
			call     []byte
			position uint32
		)
		err := row.Scan(&call, &position, &b.SourceRevision, &b.FieldPath, &b.Ordinal, &b.Relation, &b.PinnedRevision)
		b.Source, keys[&b] = document.ParseCallNumber(string(call)), string(binary.BigEndian.AppendUint32(nil, position))+string(call)
		reply.Backlinks = append(reply.Backlinks, &b)
		return err
	}, `
		SELECT call_number, position, d.revision, field_path, ordinal, relation, pinned_revision FROM links l
		CROSS JOIN LATERAL (SELECT * FROM documents WHERE document_id = l.document_id LIMIT 1) d
		WHERE target = $1 AND (call_number, position) > ($2, $3) AND $4 IN ('', relation) AND d.account_id = $5 AND permits($6, $7, d.readers, d.denied)
		ORDER BY call_number, position LIMIT $8`,
		hashAddress(req.GetAddress()), after[4:], int32(binary.BigEndian.Uint32(after)), req.GetRelation(),
		req.GetAddress().GetAccountId(), viewer.Process, viewer.Identities, p.FetchCount())
	reply.Backlinks, reply.NextPageToken = pagination.Trim(p, reply.GetBacklinks(), func(b *repov2.Backlink) string { return keys[b] })
	return reply, err
}

// CountBacklinks finds how many live documents of its account link to one, apart from some. The next flush fills it in.
func CountBacklinks(tx *postgres.Tx, target *repov2.NodeAddress, apartFrom []int64) *int64 {
	count := new(int64)
	tx.Query(postgres.Into(count), `SELECT count(DISTINCT document_id) FROM links WHERE target = $1 AND call_number <> $2 AND document_id <> ALL(coalesce($3::bigint[], '{}'))`,
		hashAddress(target), []byte(document.CallNumber(target)), apartFrom)
	return count
}
