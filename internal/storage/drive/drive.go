// Package drive keeps each account's drives, and opens the stacks that they name.
package drive

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/backend"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Store creates and reads drives.
type Store struct {
	db     *postgres.DB
	stacks *Stacks
}

// NewStore returns the drives in db.
func NewStore(db *postgres.DB, stacks *Stacks) *Store { return &Store{db: db, stacks: stacks} }

// NewNotFoundError is the error for a drive that does not exist.
func NewNotFoundError(account, name string) error {
	return errs.NewNotFound("drive: account %q has no drive %q", account, name)
}

// Create adds a drive to an account that exists. An intake or pipeline drive becomes the default of its type.
func (d *Store) Create(ctx context.Context, req *repov2.CreateDriveRequest) (*repov2.Drive, error) {
	id := uuid.NewString()
	prefix := cmp.Or(strings.TrimSuffix(req.GetPrefix(), "/"), id)
	stackName, err := d.registerStack(ctx, req, prefix)
	if err != nil {
		return nil, err
	}
	var created bool
	kind := cmp.Or(req.GetDriveType(), repov2.DriveType_DRIVE_TYPE_CUSTOM)
	err = d.db.Transact(ctx, func(tx *postgres.Tx) error {
		tx.Query(postgres.Into(&created), `
			INSERT INTO drives (drive_id, account_id, name, type, stack, prefix, inline_threshold) VALUES ($1, $2, $3, $4, nullif($5, ''), $6, $7)
			ON CONFLICT ON CONSTRAINT drives_name DO NOTHING RETURNING true`,
			id, req.GetAccountId(), req.GetName(), int16(kind), stackName, prefix, req.InlineThresholdBytes)
		if err := tx.Flush(ctx); err != nil || !created {
			return err
		}
		account.SetDefaultDrive(tx, req.GetAccountId(), req.GetName(), kind)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !created {
		return nil, errs.New(repov2.Reason_DRIVE_EXISTS, "name: account %q has a drive %q already", req.GetAccountId(), req.GetName())
	}
	return d.Get(ctx, auth.Operator, &repov2.GetDriveRequest{DriveId: id})
}

// registerStack tries and records the stack that a request names. The name is empty for a drive that follows the host.
func (d *Store) registerStack(ctx context.Context, req *repov2.CreateDriveRequest, prefix string) (string, error) {
	l := location{req.GetStack(), req.GetBucket(), req.GetRegion(), strings.TrimSuffix(req.GetEndpoint(), "/"), req.GetCredentialsRef()}
	if l == (location{}) {
		return "", nil
	}
	l.kind = cmp.Or(l.kind, backend.S3)
	if l = d.stacks.applyDefaults(l); l.kind == backend.S3 && l.bucket == "" {
		return "", errs.NewMalformed("bucket: an s3 drive needs one, since this host has no DOCKET_S3_BUCKET")
	}
	switch err := d.stacks.bindStack(ctx, l, prefix); {
	case errors.Is(err, backend.ErrMisconfigured):
		return "", errs.New(repov2.Reason_DRIVE_UNUSABLE, "stack: %v", err)
	case err != nil:
		return "", errs.New(repov2.Reason_UNAVAILABLE, "stack: it does not answer this host: %v", err)
	}
	return l.name(), nil
}

// Get returns one drive.
func (d *Store) Get(ctx context.Context, caller *auth.Caller, req *repov2.GetDriveRequest) (*repov2.Drive, error) {
	condition, args, missing := `account_id = $1 AND name = $2`, []any{req.GetAccountId(), req.GetName()}, NewNotFoundError(req.GetAccountId(), req.GetName())
	if id := req.GetDriveId(); id != "" {
		condition, args, missing = `drive_id = $1`, []any{id}, errs.NewNotFound("drive_id: there is no drive %s", id)
	} else if err := caller.AuthorizeAccount(req.GetAccountId()); err != nil {
		return nil, err
	}
	found, err := d.find(ctx, caller, condition, args...)
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, missing)
	}
	return found[0], nil
}

// List returns a page of an account's drives.
func (d *Store) List(ctx context.Context, caller *auth.Caller, req *repov2.ListDrivesRequest) (*repov2.ListDrivesResponse, error) {
	p, err := pagination.Parse(req, req.GetAccountId())
	if err != nil {
		return nil, err
	}
	found, err := d.find(ctx, caller, `account_id = $1 AND name > $2 ORDER BY name LIMIT $3`, req.GetAccountId(), p.After, p.FetchCount())
	reply := &repov2.ListDrivesResponse{}
	reply.Drives, reply.NextPageToken = pagination.Trim(p, found, (*repov2.Drive).GetName)
	return reply, err
}

// ListDefaults returns the default drives of some accounts, those for intake first.
func (d *Store) ListDefaults(ctx context.Context, caller *auth.Caller, accounts []string) ([]*repov2.Drive, error) {
	return d.find(ctx, caller, `account_id = ANY($1::text[]) AND name IN (intake_drive, pipeline_drive) ORDER BY type`, accounts)
}

// find leaves out the drives of accounts that the caller does not reach, and shows only the operator where one is.
func (d *Store) find(ctx context.Context, caller *auth.Caller, condition string, args ...any) (found []*repov2.Drive, err error) {
	err = d.db.Query(ctx, func(row pgx.Row) error {
		var (
			drive   repov2.Drive
			kind    int32
			created time.Time
			stored  catalog.Drive
			l       location
		)
		if err := row.Scan(&drive.DriveId, &drive.AccountId, &drive.Name, &kind, &created, &drive.IsDefault,
			&stored.Stack, &drive.Prefix, &stored.InlineThreshold, &l.kind, &l.bucket, &l.region, &l.endpoint, &l.credentialsRef); err != nil {
			return err
		}
		if drive.FollowsHost = stored.Stack == ""; drive.FollowsHost {
			l = d.stacks.own
		}
		if l.kind == backend.Postgres {
			drive.Prefix = ""
		}
		resolved := d.stacks.Resolve(stored)
		drive.DriveType, drive.CreatedAt = repov2.DriveType(kind), timestamppb.New(created)
		drive.StackId, drive.InlineThresholdBytes = resolved.Stack, resolved.InlineThreshold
		drive.Stack, drive.Bucket, drive.Region, drive.Endpoint, drive.CredentialsRef = l.kind, l.bucket, l.region, l.endpoint, l.credentialsRef
		if !caller.IsOperator() {
			drive.StackId, drive.Bucket, drive.Prefix, drive.Region, drive.Endpoint, drive.CredentialsRef = "", "", "", "", "", ""
		}
		if caller.AuthorizeAccount(drive.GetAccountId()) == nil {
			found = append(found, &drive)
		}
		return nil
	}, `
		SELECT drive_id::text, account_id, name, type, d.created_at, name IN (intake_drive, pipeline_drive), `+catalog.DriveColumnsSQL+`,
			coalesce(kind, ''), coalesce(bucket, ''), coalesce(region, ''), coalesce(endpoint, ''), coalesce(credentials_ref, '')
		FROM drives d JOIN accounts USING (account_id) LEFT JOIN stacks USING (stack) WHERE `+condition, args...)
	return found, err
}

// InsertDefaults queues the creation of a new account's two default drives, which follow the host.
func (*Store) InsertDefaults(tx *postgres.Tx, accountID string) {
	tx.Exec(`
		INSERT INTO drives (drive_id, account_id, name, type, prefix)
		SELECT id, account_id, name, type, id FROM accounts,
			LATERAL (VALUES (gen_random_uuid(), intake_drive, $2::smallint), (gen_random_uuid(), pipeline_drive, $3)) q (id, name, type)
		WHERE account_id = $1`,
		accountID, int16(repov2.DriveType_DRIVE_TYPE_INTAKE), int16(repov2.DriveType_DRIVE_TYPE_PIPELINE))
}

// Import adds a custom drive that follows the host, unless the account has a drive of that name.
func Import(tx *postgres.Tx, accountID string, record *docketv1.DriveRecord) {
	tx.Exec(`
		INSERT INTO drives (drive_id, account_id, name, type, prefix)
		SELECT id, $1, $2, $3, id FROM gen_random_uuid() id ON CONFLICT DO NOTHING`,
		accountID, record.GetName(), int16(repov2.DriveType_DRIVE_TYPE_CUSTOM))
}
