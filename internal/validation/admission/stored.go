package admission

import (
	"context"
	"crypto/sha256"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/validation/schema"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

type valueKey struct {
	typeURL string
	sha256  [sha256.Size]byte
}

func newValueKey(value typed.Value) valueKey {
	return valueKey{typeURL: value.TypeURL, sha256: sha256.Sum256(value.Bytes)}
}

// storedValues are the Any values, at any depth, of the part that a save replaces. The zero value has none.
type storedValues struct {
	// schemas has the schema that admitted each value, which is nil for an opaque one.
	schemas map[valueKey]*schema.Schema
	// changedTypes are the types of the save's other values. A manifest names one schema for each type in a part,
	// so an unchanged value of such a type has to move to the newest schema too.
	changedTypes map[protoreflect.FullName]bool
	// comparedTypes are those changedTypes whose two schemas have been compared.
	comparedTypes map[protoreflect.FullName]bool
}

func (s *storedValues) findSchema(value typed.Value) (_ *schema.Schema, found bool) {
	if len(s.schemas) == 0 {
		return nil, false
	}
	admittedBy, found := s.schemas[newValueKey(value)]
	return admittedBy, found
}

// loadStoredValues reads the part that content replaces, which may be nil.
func (r *Review) loadStoredValues(
	ctx context.Context, replaced *storagev1.Part, content *repov2.Document,
) (*storedValues, error) {
	entry := replaced.GetEntry()
	if r.input.Plan.GetRevalidate() || len(entry.GetSchemas())+len(entry.GetOpaqueValues()) == 0 {
		return &storedValues{}, nil
	}
	opened, err := r.input.Open(ctx, replaced)
	if errs.HasReason(err, repov2.Reason_DATA_LOSS) {
		return &storedValues{}, nil // a save may overwrite a damaged part
	}
	if err != nil {
		return nil, err
	}
	stored := &storedValues{
		schemas:       map[valueKey]*schema.Schema{},
		changedTypes:  map[protoreflect.FullName]bool{},
		comparedTypes: map[protoreflect.FullName]bool{},
	}
	outdated := false
	for value, admittedBy := range opened.Values(nil) {
		if admittedBy == nil && !r.input.KeepOpaque {
			continue
		}
		stored.schemas[newValueKey(value)] = admittedBy
		newest, err := r.resolveNewest(ctx, value)
		if err != nil {
			return nil, err
		}
		outdated = outdated || !isSameSchema(admittedBy, newest)
	}
	if outdated {
		return stored, r.findChangedTypes(ctx, stored, content)
	}
	return stored, nil
}

// findChangedTypes fills in stored.changedTypes. It leaves whatever is wrong with content for CheckPart to report.
func (r *Review) findChangedTypes(ctx context.Context, stored *storedValues, content *repov2.Document) error {
	walk := typed.Walk{MaxDepth: r.input.MaxNesting}
	for value := range walk.Values(content, 0) {
		name := descriptors.TypeName(value.TypeURL)
		decodeWith, unchanged := stored.findSchema(value)
		if !unchanged {
			stored.changedTypes[name] = true
			var err error
			decodeWith, err = r.resolveNewest(ctx, value)
			if err != nil {
				return err
			}
		}
		if decodeWith == nil {
			continue
		}
		payload, err := descriptors.Unpack(decodeWith.Types, name, value.Bytes)
		if err == nil && !walk.Enter(value, payload, decodeWith) {
			break
		}
	}
	return nil
}

// chooseSchema returns the schema to decode a value with, or nil if there is none.
// It also reports whether the value keeps the verdict that it was stored with.
func (r *Review) chooseSchema(
	ctx context.Context, stored *storedValues, value typed.Value,
) (_ *schema.Schema, keepsVerdict bool, _ error) {
	name := descriptors.TypeName(value.TypeURL)
	admittedBy, unchanged := stored.findSchema(value)
	if unchanged && !stored.changedTypes[name] {
		return admittedBy, true, nil
	}
	newest, err := r.resolveNewest(ctx, value)
	if err != nil || admittedBy == nil || newest == nil {
		return newest, false, err
	}
	if isSameSchema(admittedBy, newest) {
		return newest, true, nil
	}
	if !stored.comparedTypes[name] {
		stored.comparedTypes[name] = true
		if changes := schema.FindBreakingChanges(admittedBy, newest, name); len(changes) > 0 {
			r.addFinding(repov2.Reason_VALIDATION_FAILED, value.Path, "any.schema_changed",
				"this %s is unchanged, but its part also has a new one, and under the newest schema %s: %s; "+
					"write it again for that schema, or set revalidate",
				name, changes[0].GetFieldPath(), changes[0].GetMessage())
		}
	}
	return newest, false, nil
}

func (r *Review) resolveNewest(ctx context.Context, value typed.Value) (*schema.Schema, error) {
	return r.schemas.Resolve(ctx, r.input.Account, r.input.Plan.GetSchemaGeneration(), descriptors.TypeName(value.TypeURL))
}

func isSameSchema(a, b *schema.Schema) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.SHA256 == b.SHA256
}
