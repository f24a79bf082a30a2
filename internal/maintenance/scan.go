package maintenance

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/object"
)

const (
	scanPageSize = 500
	concurrency  = 8
	// referencedSQL keeps to the objects o that some document needs, in the account $1 or with none in any.
	referencedSQL = `$1 IN ('', o.account_id) AND EXISTS (SELECT FROM live_references WHERE object_id = o.object_id OFFSET 0)`
)

// scannedObject is an object that a job has come to, with what a move needs to know.
type scannedObject struct {
	object.Ref
	from catalog.Placement
	to   catalog.Drive
}

// objectQuery is some objects o, in the order of their ids.
type objectQuery struct {
	// from is SQL that ends in a WHERE, and columns are those of a visit after its Ref.
	columns, from string
	args          []any
}

func (m *Maintainer) countObjects(ctx context.Context, w objectQuery) (objects, bytes int64, _ error) {
	err := m.db.Query(ctx, postgres.Into(&objects, &bytes), `SELECT count(*), coalesce(sum(o.size), 0) FROM `+w.from, w.args...)
	return objects, bytes, err
}

// readNextPage returns a job's next objects, up to pageSize of them or about capacity bytes, and the checkpoint after them.
// The first call only counts them all.
func (m *Maintainer) readNextPage(
	ctx context.Context, j *job.Job, w objectQuery, pageSize int, capacity int64,
) (objects []scannedObject, checkpoint job.Checkpoint, err error) {
	if j.Position == "" {
		checkpoint.Total, _, err = m.countObjects(ctx, w)
		checkpoint.Position = uuid.Nil.String()
		return nil, checkpoint, err
	}
	err = m.db.QueryByKey(ctx, func(row pgx.Row) error {
		var v scannedObject
		err := row.Scan([]any{&v.ID, &v.Size, &v.SHA256, &v.from.Key, &v.from.Stack, &v.to.Stack, &v.to.Prefix, &v.to.InlineThreshold}[:len(row.(pgx.Rows).FieldDescriptions())]...)
		if v.from.Object = v.ID; capacity > 0 {
			objects, capacity, checkpoint.Position = append(objects, v), capacity-v.Size, uuid.UUID(v.ID).String()
		}
		return err
	}, fmt.Sprintf(`SELECT o.object_id, o.size, encode(o.sha256, 'hex') %s FROM %s AND o.object_id > $%d::text::uuid ORDER BY o.object_id LIMIT $%d`,
		w.columns, w.from, len(w.args)+1, len(w.args)+2), append(w.args, j.Position, pageSize)...)
	checkpoint.Done = len(objects) == 0
	return objects, checkpoint, err
}

// recordObjectFailure reports an object under each document that needs it.
func recordObjectFailure(tx *postgres.Tx, j *job.Job, id catalog.ID, reason string) {
	job.InsertFailures(tx, j, `
		SELECT format('object %s in document %s', object_id, document_id), format('revision %s: %s', min(revision), $3::text), document_id
		FROM live_references WHERE object_id = $2 GROUP BY object_id, document_id`, id, reason)
}

func (o scannedObject) formatID() string { return "object " + uuid.UUID(o.ID).String() }
