package schema

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// insertSchemaSQL retains a descriptor set, given its account, its digest and its bytes.
const insertSchemaSQL = `INSERT INTO schemas (account_id, sha256, descriptor_set) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`

var errConcurrentRegistration error = errs.Literal("another registration has committed first")

// registrations are the newest ones of some types, as of one generation of an account.
type registrations struct {
	generation int64
	// typeNames are by the digest of their schema.
	typeNames map[string][]protoreflect.FullName
}

// Register makes a descriptor set the newest registration of its types.
func (r *Registry) Register(
	ctx context.Context, req *docketv1.RegisterSchemaRequest,
) (*docketv1.RegisterSchemaResponse, error) {
	set := &descriptorpb.FileDescriptorSet{}
	if err := proto.Unmarshal(req.GetDescriptorSet(), set); err != nil {
		return nil, errs.NewMalformed("descriptor_set: it is not an encoded FileDescriptorSet: %v", err)
	}
	schema, err := retain(set)
	if err != nil {
		return nil, err
	}
	typeNames, err := schema.listOwnTypes()
	if err != nil {
		return nil, err
	}
	reply := &docketv1.RegisterSchemaResponse{DescriptorSha256: schema.SHA256, TypeNames: typeNames}
	// The comparison holds no lock, so it is repeated if another registration commits first.
	for {
		current, err := r.readRegistrations(ctx, req.GetAccountId(), typeNames)
		if err != nil {
			return nil, err
		}
		if len(current.typeNames[schema.SHA256]) == len(typeNames) {
			reply.Unchanged = true
			return reply, nil
		}
		if !req.GetAllowBreaking() {
			if err := r.checkCompatible(ctx, req.GetAccountId(), current, schema); err != nil {
				return nil, err
			}
		}
		err = r.insertGeneration(ctx, req.GetAccountId(), current.generation+1, schema, typeNames)
		if !errors.Is(err, errConcurrentRegistration) {
			return reply, err
		}
	}
}

func (r *Registry) readRegistrations(ctx context.Context, accountID string, typeNames []string) (registrations, error) {
	current := registrations{typeNames: map[string][]protoreflect.FullName{}}
	err := r.db.QueryByKey(ctx, func(row pgx.Row) error {
		var name, digest string
		err := row.Scan(&current.generation, &name, &digest)
		current.typeNames[digest] = append(current.typeNames[digest], protoreflect.FullName(name))
		return err
	}, `
		SELECT schema_generation, name, coalesce((
			SELECT sha256 FROM schema_types WHERE account_id = $1 AND type_name = name
			ORDER BY generation DESC LIMIT 1), '')
		FROM accounts, unnest($2::text[]) name WHERE account_id = $1 ORDER BY name`, accountID, typeNames)
	if err == nil && len(current.typeNames) == 0 {
		return current, account.NewNotFoundError(accountID)
	}
	delete(current.typeNames, "") // types that have no registration
	return current, err
}

// checkCompatible returns SCHEMA_INCOMPATIBLE if values of a current registration would decode differently with next.
func (r *Registry) checkCompatible(ctx context.Context, accountID string, current registrations, next *Schema) error {
	var changes []*repov2.Violation
	for _, digest := range slices.Sorted(maps.Keys(current.typeNames)) {
		previous, err := r.GetCompiled(ctx, accountID, digest)
		if err != nil {
			return err
		}
		changes = append(changes, FindBreakingChanges(previous, next, current.typeNames[digest]...)...)
	}
	if len(changes) > 0 {
		return errs.NewViolation(repov2.Reason_SCHEMA_INCOMPATIBLE, changes)
	}
	return nil
}

// insertGeneration returns errConcurrentRegistration, and writes nothing, unless generation is the account's next one.
func (r *Registry) insertGeneration(
	ctx context.Context, accountID string, generation int64, schema *Schema, typeNames []string,
) error {
	return r.db.Transact(ctx, func(tx *postgres.Tx) error {
		next, err := account.IncrementGeneration(ctx, tx, accountID, account.SchemaGeneration)
		if err != nil || next != generation {
			return cmp.Or(err, errConcurrentRegistration)
		}
		tx.Exec(insertSchemaSQL, accountID, schema.SHA256, schema.Encoded)
		tx.Exec(`
			INSERT INTO schema_types (account_id, type_name, generation, sha256) SELECT $1, unnest($2::text[]), $3, $4`,
			accountID, typeNames, generation, schema.SHA256)
		return nil
	})
}

// ImportSchema retains an exported descriptor set.
func ImportSchema(tx *postgres.Tx, accountID string, record *docketv1.SchemaRecord) {
	tx.Exec(insertSchemaSQL, accountID, record.GetSha256(), record.GetDescriptorSet())
}

// ImportType adds an exported registration. The next flush fails if the account has a different one in that generation.
func ImportType(tx *postgres.Tx, accountID string, record *docketv1.TypeRecord) {
	args := []any{accountID, record.GetTypeName(), record.GetGeneration(), record.GetSha256()}
	tx.Query(func(pgx.Row) error { return account.NewImportConflictError("types") },
		`SELECT FROM schema_types WHERE (account_id, type_name, generation) = ($1, $2, $3) AND sha256 <> $4`, args...)
	tx.Exec(`INSERT INTO schema_types (account_id, type_name, generation, sha256) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		args...)
	account.RaiseGeneration(tx, accountID, account.SchemaGeneration, record.GetGeneration())
}
