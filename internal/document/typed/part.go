package typed

import (
	"context"
	"iter"
	"math"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/codec"
	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/object"
	"github.com/docket/docket/internal/validation/schema"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// Part is an admitted part, with the schemas that admitted it.
type Part struct {
	// Content is nil for a part that a revision lacks.
	Content *repov2.Document
	schemas map[protoreflect.FullName]*schema.Schema
	// opened keeps the payloads that paths have led through.
	opened map[string]protoreflect.Message
}

// Find returns the part of a revision that has this key and some content, or nil.
func Find(contents *storagev1.Contents, key document.Key) *storagev1.Part {
	for _, part := range contents.GetParts() {
		if document.KeyOf(part.GetEntry().GetSelector()) == key && part.GetObjectId() != nil {
			return part
		}
	}
	return nil
}

// Read returns the verified content of some parts, or nil if they have none.
func Read(ctx context.Context, objects *object.Store, parts ...*storagev1.Part) (*repov2.Document, error) {
	var refs []object.Ref
	for _, part := range parts {
		if part.GetObjectId() != nil {
			refs = append(refs, object.NewRef(part.GetObjectId(), part.GetEntry()))
		}
	}
	if refs == nil {
		return nil, nil
	}
	doc := &repov2.Document{}
	encoded, err := objects.ReadAll(ctx, refs)
	for i := 0; err == nil && i < len(encoded); i++ {
		err = errs.Wrap(codec.Merge(doc, encoded[i]), "decoding a stored part")
	}
	return doc, err
}

// Open gives content the schemas that its manifest entry names.
func Open(ctx context.Context, registry *schema.Registry, account string, entry *repov2.PartEntry, content *repov2.Document) (_ *Part, err error) {
	p := &Part{Content: content, schemas: map[protoreflect.FullName]*schema.Schema{}, opened: map[string]protoreflect.Message{}}
	for _, reference := range entry.GetSchemas() {
		if p.schemas[protoreflect.FullName(reference.GetTypeName())], err = registry.GetCompiled(ctx, account, reference.GetDescriptorSha256()); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Unpack returns the message in one of the part's Any values, or nil if that is opaque.
func (p *Part) Unpack(packed protoreflect.Message) protoreflect.Message {
	payload, _ := p.decode(descriptors.Packed(packed))
	return payload
}

func (p *Part) decode(url string, value []byte) (protoreflect.Message, *schema.Schema) {
	name := descriptors.TypeName(url)
	in := p.schemas[name]
	if in == nil {
		return nil, nil
	}
	payload, _ := descriptors.Unpack(in.Types, name, value) // admission has decoded it
	return payload, in
}

// Values yields each Any of the part, at any depth, with the schema that admitted it, which is nil if it is opaque.
// It calls marked, unless that is nil, for each link and tag.
func (p *Part) Values(marked func(Mark)) iter.Seq2[Value, *schema.Schema] {
	return func(yield func(Value, *schema.Schema) bool) {
		walk := Walk{MaxDepth: math.MaxInt, Marked: marked}
		for value := range walk.Values(p.Content, 0) {
			payload, in := p.decode(value.TypeURL, value.Bytes)
			if !yield(value, in) {
				return
			}
			if payload != nil {
				walk.Enter(value, payload, in)
			}
		}
	}
}

// FindMarks returns the links and tags of a CORE.
func (p *Part) FindMarks() Marks {
	var found []Mark
	for range p.Values(func(m Mark) { found = append(found, m) }) { //nolint:revive // the walk does the work
	}
	return Collect(found)
}
