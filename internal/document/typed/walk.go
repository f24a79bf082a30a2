// Package typed finds its way through a part's typed content: to each google.protobuf.Any,
// to the links and tags, and to the text that a path names.
package typed

import (
	"iter"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/validation/schema"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// maxPath keeps one huge map key from being copied into the path of everything under it.
const maxPath = 2000

// Place is where something stands in a part.
type Place struct {
	Path string
	// order sorts places as the fields' numbers and the elements' indexes do.
	order []int32
	// underMap is whether typed content has a map on the way here.
	underMap bool
}

// Value is an Any, and where it stands.
type Value struct {
	Place
	TypeURL string
	Bytes   []byte
	depth   int
}

// Walk goes through one part. It keeps a worklist, so that a payload's bytes are free once those inside it are decoded.
type Walk struct {
	// MaxDepth is how deep messages may nest. An Any counts as the message that it holds.
	MaxDepth int
	// Marked, if set, is told of each link or tag.
	Marked func(Mark)

	found      []Value
	root       Place
	schema     *schema.Schema
	steps      []step
	firstIndex int
}

// step is a field, with the index or key of an element. Paths are spelled out only where they are needed.
type step struct {
	field protoreflect.FieldDescriptor
	index int
	key   protoreflect.MapKey
}

// Values yields each Any of a part, and then each in the payloads that are entered
// meanwhile. The part's list is a stretch of the document's, which begins at firstIndex.
func (w *Walk) Values(part *repov2.Document, firstIndex int) iter.Seq[Value] {
	w.firstIndex = firstIndex
	w.message(part.ProtoReflect(), math.MinInt)
	w.firstIndex = 0
	for i := range w.found {
		w.found[i].depth, w.found[i].underMap = 1, false
	}
	return func(yield func(Value) bool) {
		for len(w.found) > 0 {
			next := w.found[0]
			if w.found[0], w.found = (Value{}), w.found[1:]; !yield(next) {
				return
			}
		}
	}
}

// Enter walks what an Any held, and reports whether it keeps within the depth.
func (w *Walk) Enter(from Value, payload protoreflect.Message, in *schema.Schema) bool {
	w.root, w.schema = from.Place, in
	if descriptors.IsAny(payload.Descriptor()) {
		from.depth++
	}
	return w.message(payload, from.depth)
}

func (w *Walk) message(message protoreflect.Message, depth int) bool {
	if depth > w.MaxDepth {
		return false
	}
	if descriptors.IsAny(message.Descriptor()) {
		url, value := descriptors.Packed(message)
		w.found = append(w.found, Value{Place: w.place(), TypeURL: url, Bytes: value, depth: depth})
		return true
	}
	for field, value := range message.Range {
		if w.schema != nil && w.Marked != nil {
			w.mark(field, value)
		}
		if field.Message() != nil && !w.field(field, value, depth+1) {
			return false
		}
	}
	return true
}

func (w *Walk) field(field protoreflect.FieldDescriptor, value protoreflect.Value, depth int) bool {
	enter := func(at step, element protoreflect.Value) bool {
		w.steps = append(w.steps, at)
		ok := w.message(element.Message(), depth)
		w.steps = w.steps[:len(w.steps)-1]
		return ok
	}
	switch {
	case field.IsMap():
		if field.MapValue().Message() == nil {
			return true
		}
		for key, element := range value.Map().Range {
			if !enter(step{field: field, key: key}, element) {
				return false
			}
		}
	case field.IsList():
		for i := range value.List().Len() {
			if !enter(step{field: field, index: w.firstIndex + i}, value.List().Get(i)) {
				return false
			}
		}
	default:
		return enter(step{field: field}, value)
	}
	return true
}

// place spells the current place as protovalidate spells its own.
func (w *Walk) place() Place {
	here := Place{order: append([]int32{}, w.root.order...), underMap: w.root.underMap}
	var path strings.Builder
	path.WriteString(w.root.Path)
	for _, at := range w.steps {
		if path.Len() > 0 {
			path.WriteByte('.')
		}
		path.WriteString(at.field.TextName())
		switch {
		case at.field.IsList():
			path.WriteString("[" + strconv.Itoa(at.index) + "]")
		case at.field.IsMap() && at.field.MapKey().Kind() == protoreflect.StringKind:
			key := at.key.String()
			path.WriteString("[" + strconv.Quote(key[:min(len(key), maxPath)]) + "]")
		case at.field.IsMap():
			path.WriteString("[" + at.key.String() + "]")
		}
		here.order, here.underMap = append(here.order, int32(at.field.Number()), int32(at.index)), here.underMap || at.field.IsMap()
	}
	here.Path = errs.Truncate(path.String(), maxPath)
	return here
}
