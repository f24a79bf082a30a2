package feed

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	maxReplyEvents = 1000
	replyBytes     = 1 << 20
)

// position is where a consumer stands. The event's time tells it from one that has had its number since a restore.
type position struct{ sequence, micros int64 }

// consumer is one consumer.
type consumer struct {
	*Feed
	account string
	cipher  pagination.Cipher
	at      position
}

func (w *consumer) cursor() string { return w.cipher.Encrypt(w.at.sequence, w.at.micros) }

// Watch sends the events that a caller may read. It asks who that is for each reply, since a stream may outlast a credential.
func (f *Feed) Watch(ctx context.Context, identify func() (*auth.Caller, error), req *docketv1.WatchRequest, send func(*docketv1.WatchResponse) error) error {
	w := &consumer{Feed: f, account: req.GetAccountId()}
	head, err := w.begin(ctx, req)
	if err == nil {
		err = send(&docketv1.WatchResponse{Cursor: w.cursor()})
	}
	for err == nil && (w.at.sequence < head || !req.GetNoFollow()) {
		before := w.at
		if err = w.sendNextEvents(ctx, identify, send); err == nil && w.at == before {
			err = f.waitForEvent(ctx, w.account, w.at.sequence)
		}
	}
	return err
}

// begin finds a consumer's place, and returns the number that covers all that has committed.
func (w *consumer) begin(ctx context.Context, req *docketv1.WatchRequest) (int64, error) {
	if req.GetFromNow() && req.GetCursor() != "" {
		return 0, errs.NewMalformed("from_now: it stands in place of cursor")
	}
	if err := w.SequenceEvents(ctx); err != nil {
		return 0, err
	}
	var (
		key  catalog.ID
		head int64
	)
	if err := w.db.Query(ctx, postgres.Into(&key, &head), `SELECT seal, coalesce(head, 0) FROM accounts LEFT JOIN feed_heads USING (account_id) WHERE account_id = $1`, w.account); err != nil {
		return 0, err
	}
	stated, isValid := position{}, true
	if w.cipher = pagination.NewCipher(key); req.GetCursor() != "" {
		stated.sequence, stated.micros, isValid = w.cipher.Decrypt(req.GetCursor())
	} else if req.GetFromNow() {
		stated.sequence = head
	}
	if err := w.db.Query(ctx, func(row pgx.Row) error {
		var at time.Time
		err := row.Scan(&at)
		w.at = position{stated.sequence, at.UnixMicro()}
		return err
	}, `SELECT at FROM feed WHERE account_id = $1 AND sequence = $2`, w.account, stated.sequence); err != nil {
		return 0, err
	}
	if req.GetCursor() != "" && (!isValid || w.at != stated) {
		return 0, errs.NewMalformed("cursor: the feed of account %q has no such place. It is mistyped, or another store's, or this one has been restored to an earlier time; begin again without it", w.account)
	}
	return head, nil
}

// sendNextEvents moves past the next events, and sends those that the caller may read.
func (w *consumer) sendNextEvents(ctx context.Context, identify func() (*auth.Caller, error), send func(*docketv1.WatchResponse) error) error {
	caller, err := identify()
	if err != nil {
		return err
	}
	if err := caller.AuthorizeAccount(w.account); err != nil {
		return err
	}
	reply, capacity := &docketv1.WatchResponse{}, replyBytes
	err = w.db.QueryByKey(ctx, func(row pgx.Row) error {
		var (
			e       = &docketv1.Event{Address: &repov2.NodeAddress{AccountId: w.account}}
			kind    int32
			at      time.Time
			visible bool
		)
		err := row.Scan(&e.Sequence, &kind, &e.Revision, &at, &e.Address.GraphId, &e.Address.GraphAddressId, &e.Address.DocId, &e.ChangedParts, &e.OperationId, &e.Caller, &visible)
		if err != nil || capacity < 0 {
			return err
		}
		if w.at = (position{e.GetSequence(), at.UnixMicro()}); !visible {
			return nil
		}
		if e.Kind, e.CommittedAt, e.Cursor = docketv1.EventKind(kind), timestamppb.New(at), w.cursor(); !caller.IsOperator() {
			e.Sequence = 0
		}
		reply.Events, reply.Cursor, capacity = append(reply.Events, e), e.GetCursor(), capacity-proto.Size(e)
		return nil
	}, nextEventsSQL, w.account, w.at.sequence, w.at.sequence+maxReplyEvents, caller.Viewer.Process, caller.Viewer.Identities, int16(docketv1.EventKind_EVENT_KIND_TOMBSTONE))
	if err != nil || len(reply.GetEvents()) == 0 {
		return err
	}
	return send(reply)
}

// nextEventsSQL goes by a document's current rules, and for purged revisions by those that their purge found.
const nextEventsSQL = `
	SELECT e.sequence, e.kind, e.revision, e.at, d.graph_id, d.graph_address_id, d.doc_id, r.changed_parts, coalesce(r.operation_id, ''), coalesce(r.caller, ''),
		CASE WHEN $4 OR e.revision > d.purged_through THEN permits($4, $5, d.readers, d.denied) ELSE (
			SELECT permits(false, (SELECT digests($5)), readers, denied) FROM purged_rules
			WHERE document_id = e.document_id AND through >= e.revision ORDER BY through LIMIT 1) END IS TRUE
	FROM feed e CROSS JOIN LATERAL (SELECT * FROM ruled_documents WHERE document_id = e.document_id LIMIT 1) d
	LEFT JOIN LATERAL (SELECT * FROM revisions WHERE e.kind <= $6 AND document_id = e.document_id AND revision = e.revision LIMIT 1) r ON true
	WHERE e.account_id = $1 AND e.sequence > $2 AND e.sequence <= $3 ORDER BY e.sequence`
