// Package schema keeps each account's message types as descriptor sets, retained by digest.
package schema

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/maypok86/otter/v2"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	maxTypeName   = 1024
	cachedNames   = 10_000
	cachedSchemas = 4 * MaxBytes
)

// Registry is the schemas of all accounts. All that it caches is immutable.
type Registry struct {
	db       *postgres.DB
	digests  *otter.Cache[typeKey, string]
	compiled *otter.Cache[string, *Schema]
}

type typeKey struct {
	account    string
	generation int64
	name       protoreflect.FullName
}

// NewRegistry returns the registry in a catalog.
func NewRegistry(db *postgres.DB) *Registry {
	return &Registry{
		db:      db,
		digests: otter.Must(&otter.Options[typeKey, string]{MaximumSize: cachedNames}),
		compiled: otter.Must(&otter.Options[string, *Schema]{
			MaximumWeight: cachedSchemas,
			Weigher:       func(_ string, s *Schema) uint32 { return uint32(len(s.Encoded)) },
		}),
	}
}

// Resolve returns the schema of a type as of one of the account's generations,
// or nil if it had none. A built-in type's schema is retained on first use.
func (r *Registry) Resolve(ctx context.Context, owner string, generation int64, name protoreflect.FullName) (*Schema, error) {
	if !name.IsValid() || len(name) > maxTypeName {
		return nil, nil
	}
	key := typeKey{owner, generation, name}
	sha, cached := r.digests.GetIfPresent(key)
	if !cached {
		var err error
		if sha, err = r.lookUp(ctx, key); err != nil {
			return nil, err
		}
		r.digests.Set(key, sha)
	}
	if sha == "" {
		return nil, nil
	}
	return r.GetCompiled(ctx, owner, sha)
}

// GetCompiled returns a set that the catalog refers to.
func (r *Registry) GetCompiled(ctx context.Context, owner, sha string) (*Schema, error) {
	if schema, cached := r.compiled.GetIfPresent(sha); cached {
		return schema, nil
	}
	encoded, err := r.GetRetained(ctx, owner, sha)
	if err != nil {
		return nil, err
	}
	schema, err := compile(encoded)
	if err != nil {
		return nil, errs.NewInternal("retained schema " + sha + " does not compile")
	}
	schema, _ = r.compiled.SetIfAbsent(sha, schema)
	return schema, nil
}

func (r *Registry) lookUp(ctx context.Context, key typeKey) (string, error) {
	kind, builtin := descriptors.BuiltinType(key.name)
	if !builtin {
		return r.getRegisteredDigest(ctx, key)
	}
	schema, err := retain(descriptors.Closure(kind.Descriptor().ParentFile()))
	if err != nil {
		return "", err
	}
	return schema.SHA256, r.db.Write(ctx, postgres.Into(), insertSchemaSQL, key.account, schema.SHA256, schema.Encoded)
}

func (r *Registry) getRegisteredDigest(ctx context.Context, key typeKey) (sha string, err error) {
	err = r.db.Query(ctx, postgres.Into(&sha), `
		SELECT sha256 FROM schema_types WHERE account_id = $1 AND type_name = $2 AND generation <= $3
		ORDER BY generation DESC LIMIT 1`, key.account, string(key.name), key.generation)
	return sha, err
}

// GetRetained returns the verified bytes of a set that the catalog refers to.
func (r *Registry) GetRetained(ctx context.Context, owner, sha string) (encoded []byte, err error) {
	err = r.db.Query(ctx, postgres.Into(&encoded), `SELECT descriptor_set FROM schemas WHERE account_id = $1 AND sha256 = $2`, owner, sha)
	if err == nil && digest(encoded) != sha {
		return nil, errs.New(repov2.Reason_DATA_LOSS, "retained schema %s is missing or fails its SHA-256", sha).WithDetail("schema " + sha)
	}
	return encoded, err
}

// Get returns the newest registration of a type.
func (r *Registry) Get(ctx context.Context, req *docketv1.GetSchemaRequest) (*docketv1.GetSchemaResponse, error) {
	const newest = 1<<63 - 1
	sha, err := r.getRegisteredDigest(ctx, typeKey{req.GetAccountId(), newest, protoreflect.FullName(req.GetTypeName())})
	if err != nil {
		return nil, err
	}
	if sha == "" {
		return nil, errs.NewNotFound("account %q has not registered the type %q", req.GetAccountId(), req.GetTypeName())
	}
	encoded, err := r.GetRetained(ctx, req.GetAccountId(), sha)
	return &docketv1.GetSchemaResponse{DescriptorSha256: sha, DescriptorSet: encoded}, err
}

// List returns a page of an account's types, each with its newest registration.
func (r *Registry) List(ctx context.Context, req *docketv1.ListSchemasRequest) (*docketv1.ListSchemasResponse, error) {
	p, err := pagination.Parse(req, req.GetAccountId())
	if err != nil {
		return nil, err
	}
	reply := &docketv1.ListSchemasResponse{}
	err = r.db.Query(ctx, func(row pgx.Row) error {
		found := &repov2.SchemaReference{}
		reply.Schemas = append(reply.Schemas, found)
		return row.Scan(&found.TypeName, &found.DescriptorSha256)
	}, `
		SELECT DISTINCT ON (type_name) type_name, sha256 FROM schema_types WHERE account_id = $1 AND type_name > $2
		ORDER BY type_name, generation DESC LIMIT $3`, req.GetAccountId(), p.After, p.FetchCount())
	reply.Schemas, reply.NextPageToken = pagination.Trim(p, reply.GetSchemas(), (*repov2.SchemaReference).GetTypeName)
	return reply, err
}
