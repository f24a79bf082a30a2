package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/docket/docket/internal/platform/errs"
)

// classifyError reduces an error to its codes, since Postgres quotes values in its messages.
func classifyError(ctx context.Context, err error) error {
	if _, ours := errors.AsType[*errs.Error](err); ours || err == nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if scan, ok := errors.AsType[pgx.ScanArgError](err); ok {
		return errs.NewInternal(fmt.Sprintf("scanning column %d (%s): %s", scan.ColumnIndex, scan.FieldName, errs.Describe(scan.Err)))
	}
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return errs.NewUnavailable("the catalog", "postgres connection: "+errs.Describe(err))
	}
	detail := "postgres SQLSTATE " + failure.Code + " " + failure.ConstraintName
	// Connection, transaction state, rollback, resources, locks, intervention and system errors are transient.
	if slices.Contains([]string{"08", "25", "40", "53", "55", "57", "58"}, failure.Code[:2]) {
		return errs.NewUnavailable("the catalog", detail)
	}
	return errs.NewInternal(detail)
}
