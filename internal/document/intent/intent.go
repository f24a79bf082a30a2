// Package intent defines the digest by which a retry is told from another request.
// Recorded outcomes hold these digests for good, so the definition must never change.
//
// A message is its populated fields by rising number, each as the number and the
// value; then 0; then its unknown bytes. Numbers, lengths and counts are varints,
// and a float counts as its bits. Text and bytes follow their length. A list is
// its count and its elements. A map is its count and its entries, each a key and a
// value, in the byte order of the keys as text. An Any is a message like any other,
// so its payload counts as raw bytes and no schema plays a part.
package intent

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Digest returns the SHA-256 of the messages, each after its type's name.
func Digest(messages ...proto.Message) []byte {
	hash := sha256.New()
	out := encoder{bufio.NewWriterSize(hash, 1024)}
	for _, message := range messages {
		out.text(string(proto.MessageName(message)))
		out.message(message.ProtoReflect())
	}
	_ = out.to.Flush() // a hash never fails to write
	return hash.Sum(nil)
}

type encoder struct{ to *bufio.Writer }

func (e encoder) number(n uint64) { _, _ = e.to.Write(binary.AppendUvarint(e.to.AvailableBuffer(), n)) }

func (e encoder) text(s string) {
	e.number(uint64(len(s)))
	_, _ = e.to.WriteString(s)
}

func (e encoder) bytes(b []byte) {
	e.number(uint64(len(b)))
	_, _ = e.to.Write(b)
}

func (e encoder) message(message protoreflect.Message) {
	var fields []protoreflect.FieldDescriptor
	for field := range message.Range {
		fields = append(fields, field)
	}
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	for _, field := range fields {
		e.number(uint64(field.Number()))
		switch value := message.Get(field); {
		case field.IsMap():
			e.entries(field, value.Map())
		case field.IsList():
			e.number(uint64(value.List().Len()))
			for i := range value.List().Len() {
				e.value(field, value.List().Get(i))
			}
		default:
			e.value(field, value)
		}
	}
	e.number(0)
	e.bytes(message.GetUnknown())
}

func (e encoder) entries(field protoreflect.FieldDescriptor, entries protoreflect.Map) {
	keys := make([]protoreflect.MapKey, 0, entries.Len())
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return cmp.Compare(a.String(), b.String()) })
	e.number(uint64(len(keys)))
	for _, key := range keys {
		e.value(field.MapKey(), key.Value())
		e.value(field.MapValue(), entries.Get(key))
	}
}

func (e encoder) value(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		e.message(value.Message())
	case protoreflect.StringKind:
		e.text(value.String())
	case protoreflect.BytesKind:
		e.bytes(value.Bytes())
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		e.number(math.Float64bits(value.Float()))
	case protoreflect.EnumKind:
		e.number(uint64(value.Enum()))
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		e.number(value.Uint())
	case protoreflect.BoolKind:
		if value.Bool() {
			e.number(1)
		} else {
			e.number(0)
		}
	default:
		e.number(uint64(value.Int()))
	}
}
