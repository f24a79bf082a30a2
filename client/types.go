package client

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/docket/docket/internal/document/descriptors"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Types resolves the types inside Any values from a store, for protojson and
// anypb. It fetches each schema once, and is not safe for concurrent use.
type Types struct {
	// schemaOf returns the digest of a type's schema, and the schema itself unless sets has it.
	schemaOf func(name protoreflect.FullName) (digest string, encoded []byte, err error)
	sets     map[string]*dynamicpb.Types
	opaque   []*repov2.OpaqueValue
	found    map[protoreflect.FullName]*dynamicpb.Types
}

// NewestTypes resolves each type to the account's newest registration of it, as a save does.
func (c *Client) NewestTypes(ctx context.Context, account string) *Types {
	return &Types{sets: map[string]*dynamicpb.Types{}, schemaOf: func(name protoreflect.FullName) (string, []byte, error) {
		reply, err := unary(ctx, c, c.Schemas.GetSchema, &docketv1.GetSchemaRequest{AccountId: account, TypeName: string(name)})
		if Failure(err).GetReason() == repov2.Reason_NOT_FOUND {
			err = fmt.Errorf(`account %q has no schema for %s; register it with "docket schema push"`, account, name)
		}
		return reply.GetDescriptorSha256(), reply.GetDescriptorSet(), err
	}}
}

// RetainedTypes returns, for each part in a manifest, the types that admitted it.
// Two parts may hold different versions of one type. An opaque value decodes into one field, opaque, that has its bytes.
func (c *Client) RetainedTypes(ctx context.Context, manifest *repov2.Manifest) []*Types {
	sets, accession := map[string]*dynamicpb.Types{}, manifest.GetAccession()
	types := make([]*Types, len(manifest.GetParts()))
	for i, part := range manifest.GetParts() {
		types[i] = &Types{sets: sets, opaque: part.GetOpaqueValues(), schemaOf: func(name protoreflect.FullName) (string, []byte, error) {
			for _, schema := range part.GetSchemas() {
				if digest := schema.GetDescriptorSha256(); schema.GetTypeName() == string(name) && sets[digest] != nil {
					return digest, nil, nil
				} else if schema.GetTypeName() == string(name) {
					reply, err := unary(ctx, c, c.Documents.GetSchemaDescriptor, &repov2.GetSchemaDescriptorRequest{
						Address: accession.GetAddress(), Revision: accession.GetRevision(), DescriptorSha256: digest,
					})
					return digest, reply.GetDescriptorSet(), err
				}
			}
			return "", nil, protoregistry.NotFound
		}}
	}
	return types
}

// FindMessageByName returns a message type.
func (t *Types) FindMessageByName(name protoreflect.FullName) (protoreflect.MessageType, error) {
	if builtin, ok := descriptors.BuiltinType(name); ok {
		return builtin, nil
	}
	if slices.ContainsFunc(t.opaque, func(value *repov2.OpaqueValue) bool { return descriptors.TypeName(value.GetTypeUrl()) == name }) {
		return newOpaqueType(name)
	}
	if t.found[name] == nil {
		digest, encoded, err := t.schemaOf(name)
		if err != nil {
			return nil, err
		}
		if t.sets[digest] == nil {
			files, err := descriptors.Decode(encoded)
			if err != nil {
				return nil, err
			}
			t.sets[digest] = dynamicpb.NewTypes(files)
		}
		if t.found == nil {
			t.found = map[protoreflect.FullName]*dynamicpb.Types{}
		}
		t.found[name] = t.sets[digest]
	}
	return t.found[name].FindMessageByName(name)
}

// FindMessageByURL returns the message type that an Any names.
func (t *Types) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	return t.FindMessageByName(descriptors.TypeName(url))
}

// FindExtensionByName returns an extension from the schemas fetched so far.
func (t *Types) FindExtensionByName(name protoreflect.FullName) (protoreflect.ExtensionType, error) {
	for _, set := range t.found {
		if extension, err := set.FindExtensionByName(name); err == nil {
			return extension, nil
		}
	}
	return nil, protoregistry.NotFound
}

// FindExtensionByNumber returns an extension from the schemas fetched so far.
func (t *Types) FindExtensionByNumber(message protoreflect.FullName, number protoreflect.FieldNumber) (protoreflect.ExtensionType, error) {
	for _, set := range t.found {
		if extension, err := set.FindExtensionByNumber(message, number); err == nil {
			return extension, nil
		}
	}
	return nil, protoregistry.NotFound
}
