package codec_test

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/codec"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can override.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "300")
	os.Exit(m.Run())
}

// fill sets random fields of any message, unknown ones too.
func fill(t *rapid.T, message protoreflect.Message, depth int) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if (depth == 0 && field.Message() != nil) || !rapid.Bool().Draw(t, "set") {
			continue
		}
		element := func(kind protoreflect.FieldDescriptor, blank func() protoreflect.Value) protoreflect.Value {
			if kind.Message() == nil {
				return scalar(t, kind)
			}
			value := blank()
			fill(t, value.Message(), depth-1)
			return value
		}
		switch {
		case field.IsMap():
			entries := message.Mutable(field).Map()
			for range rapid.IntRange(0, 3).Draw(t, "entries") {
				entries.Set(scalar(t, field.MapKey()).MapKey(), element(field.MapValue(), entries.NewValue))
			}
		case field.IsList():
			list := message.Mutable(field).List()
			for range rapid.IntRange(0, 4).Draw(t, "elements") {
				list.Append(element(field, list.NewElement))
			}
		default:
			message.Set(field, element(field, func() protoreflect.Value { return message.NewField(field) }))
		}
	}
	if rapid.IntRange(0, 3).Draw(t, "unknown") == 3 {
		tag := protowire.AppendTag(nil, 998, protowire.BytesType)
		message.SetUnknown(protowire.AppendBytes(tag, rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "bytes")))
	}
}

func scalar(t *rapid.T, field protoreflect.FieldDescriptor) protoreflect.Value {
	n := rapid.IntRange(0, 3).Draw(t, string(field.Name()))
	if field.Kind() == protoreflect.BytesKind {
		return protoreflect.ValueOf(rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "bytes"))
	}
	return map[protoreflect.Kind]protoreflect.Value{
		protoreflect.StringKind: protoreflect.ValueOf([]string{"", "a", "b/\x00", "한"}[n]), protoreflect.BoolKind: protoreflect.ValueOf(n > 1),
		protoreflect.Int32Kind: protoreflect.ValueOf(int32(-n)), protoreflect.Int64Kind: protoreflect.ValueOf(int64(n)),
		protoreflect.Uint64Kind: protoreflect.ValueOf(uint64(n)), protoreflect.EnumKind: protoreflect.ValueOf(protoreflect.EnumNumber(n)),
		protoreflect.FloatKind: protoreflect.ValueOf(float32(n) / 3), protoreflect.DoubleKind: protoreflect.ValueOf(float64(n) / 3),
	}[field.Kind()]
}

func encode(t require.TestingT, message proto.Message) []byte {
	encoded, err := codec.Fragment{Message: message}.Encode()
	require.NoError(t, err)
	return encoded
}

// distinct drops the entries whose key came earlier, other than just before where runs are allowed.
func distinct[Entry any](entries []Entry, runs bool, key func(Entry) string) []Entry {
	var seen []string
	return slices.DeleteFunc(entries, func(entry Entry) bool {
		if at := slices.Index(seen, key(entry)); at >= 0 {
			return !runs || at != len(seen)-1
		}
		seen = append(seen, key(entry))
		return false
	})
}

func TestDocumentRoundTrip(t *testing.T) {
	kinds := map[repov2.DocumentPart]bool{}
	rapid.Check(t, func(t *rapid.T) {
		doc := &repov2.Document{}
		fill(t, doc.ProtoReflect(), 4)
		if m := doc.GetSearchMetadata(); m != nil {
			m.SemanticResults = distinct(m.GetSemanticResults(), true, (*repov2.SemanticResult).GetResultId)
			m.Segmentations = distinct(m.GetSegmentations(), false, (*repov2.Segmentation).GetSegmentationId)
			m.EmbeddingSets = distinct(m.GetEmbeddingSets(), false, func(e *repov2.EmbeddingSet) string { return e.GetSegmentationId() + "|" + e.GetEmbeddingSetId() })
		}
		original := encode(t, doc)
		parts, err := document.Split(doc)
		require.NoError(t, err)
		merged := &repov2.Document{}
		for _, part := range parts {
			kinds[part.Selector.GetPart()] = true
			require.Equal(t, doc.GetDocId(), part.Content.GetDocId())
			require.NoError(t, codec.Merge(merged, encode(t, part.Content)))
		}
		require.Equal(t, original, encode(t, merged))
		require.Equal(t, original, encode(t, doc), "Split leaves its input alone")

		rest, err := document.Split(parts[0].Content)
		require.NoError(t, err)
		require.Len(t, rest, 1, "CORE holds nothing of another part")
	})
	require.Len(t, kinds, 5)
}

var fileType = (&descriptorpb.FileDescriptorProto{}).ProtoReflect().Descriptor()

// A proto2 type with required fields, packed lists and recursion, both generated and dynamic.
func TestUnrelatedTypeRoundTrip(t *testing.T) {
	layout, err := codec.NewLayout(fileType, "name", 1,
		codec.Field(2, "dependency"),
		codec.Field(3, "options.java_package"),
		codec.Keyed(4, "extension", "name", "number"),
		codec.Chunked(5, "source_code_info.location", "leading_comments"),
	)
	require.NoError(t, err)
	kinds := map[codec.Part]bool{}
	rapid.Check(t, func(t *rapid.T) {
		file := &descriptorpb.FileDescriptorProto{}
		fill(t, file.ProtoReflect(), 3)
		file.Extension = distinct(file.GetExtension(), false, func(f *descriptorpb.FieldDescriptorProto) string {
			return f.GetName() + string('9'+f.GetNumber())
		})
		if info := file.GetSourceCodeInfo(); info != nil {
			info.Location = distinct(info.GetLocation(), true, (*descriptorpb.SourceCodeInfo_Location).GetLeadingComments)
		}
		dynamic := dynamicpb.NewMessage(fileType)
		require.NoError(t, codec.Merge(dynamic, encode(t, file)))
		for _, message := range []proto.Message{file, dynamic} {
			fragments, err := layout.Split(message)
			require.NoError(t, err)
			merged := message.ProtoReflect().New().Interface()
			for _, fragment := range fragments {
				kinds[fragment.Part] = true
				require.NoError(t, codec.Merge(merged, encode(t, fragment.Message)))
			}
			require.Equal(t, encode(t, message), encode(t, merged))
		}
	})
	require.Len(t, kinds, 5)
}

func TestOrderThatCannotBeKeptIsRefused(t *testing.T) {
	_, err := document.Split(&repov2.Document{SearchMetadata: &repov2.SearchMetadata{
		SemanticResults: []*repov2.SemanticResult{{ResultId: "a"}, {ResultId: "b"}, {ResultId: "a"}},
	}})
	require.ErrorContains(t, err, "semantic_results[2]")
}

func TestBadLayouts(t *testing.T) {
	for words, rules := range map[string][]codec.Rule{
		`no field "nope"`:        {codec.Field(2, "options.nope")},
		"not a singular message": {codec.Field(2, "extension.name")},
		"not a repeated message": {codec.Keyed(2, "dependency", "name")},
		`scalar field "options"`: {codec.Keyed(2, "extension", "options")},
		"options.java_package":   {codec.Field(2, "options"), codec.Field(3, "options.java_package")},
		"name overlaps":          {codec.Field(2, "name")},
	} {
		_, err := codec.NewLayout(fileType, "name", 1, rules...)
		require.ErrorContains(t, err, words)
	}
}
