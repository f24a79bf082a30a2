package typed

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/validation/schema"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

// Mark is one value of a field that its schema marks as a link or a tag. Its Path is the field's.
type Mark struct {
	Place
	*schema.Marking
	Ordinal int32
	// UnderMap is whether the value is in a map's value, and ThroughAny whether an Any lies in between.
	UnderMap, ThroughAny bool

	listed bool
	value  protoreflect.Value
}

func (w *Walk) mark(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	marking := w.schema.Markings[field.FullName()]
	if marking == nil {
		return
	}
	m := Mark{Place: w.place(), Marking: marking, ThroughAny: w.root.underMap, listed: field.IsList(), value: value}
	m.Path, m.order, m.UnderMap = m.Path+"."+field.TextName(), append(m.order, int32(field.Number())), m.underMap || field.IsMap()
	if !m.listed {
		w.Marked(m)
		return
	}
	for i := range value.List().Len() {
		m.Ordinal, m.value = int32(i), value.List().Get(i)
		w.Marked(m)
	}
}

// Element returns the path of the value itself.
func (m Mark) Element() string {
	if m.listed {
		return m.Path + "[" + strconv.Itoa(int(m.Ordinal)) + "]"
	}
	return m.Path
}

// Target returns the value of a link field that is not under a map.
func (m Mark) Target() *repov2.DocumentLink { return convert(m.value, &repov2.DocumentLink{}) }

// Concept returns the value of a tag field that is not under a map.
func (m Mark) Concept() *typesv1.ConceptRef { return convert(m.value, &typesv1.ConceptRef{}) }

// convert cannot fail: a schema's copy of a built-in type is that type, and the value has been decoded as one.
func convert[M proto.Message](value protoreflect.Value, into M) M {
	encoded, _ := proto.Marshal(value.Message().Interface())
	_ = proto.Unmarshal(encoded, into)
	return into
}

// Marks are the links and tags of a CORE.
type Marks struct {
	Links []Link
	Tags  []*repov2.ConceptTag
}

// Link is a link with what its field asks of a static target.
type Link struct {
	*repov2.Link
	Element     string
	TargetTypes []string
}

// Collect sorts the marks of a CORE that has been admitted into the order of their fields.
func Collect(found []Mark) (marks Marks) {
	slices.SortStableFunc(found, func(a, b Mark) int { return slices.Compare(a.order, b.order) })
	for _, m := range found {
		switch {
		case m.UnderMap:
		case m.IsLink:
			link := &repov2.Link{FieldPath: m.Path, Ordinal: m.Ordinal, Relation: m.Link.GetRelation(), Link: m.Target()}
			marks.Links = append(marks.Links, Link{link, m.Element(), m.Link.GetTargetTypes()})
		case m.IsConcept:
			marks.Tags = append(marks.Tags, &repov2.ConceptTag{FieldPath: m.Path, Ordinal: m.Ordinal, Concept: m.Concept()})
		}
	}
	return marks
}

// GetStaticTarget returns the link's target, or nil for a dynamic link.
func (l Link) GetStaticTarget() *repov2.StaticTarget { return l.GetLink().GetStaticTarget() }
