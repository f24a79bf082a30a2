package schema

import (
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
	validatev1 "github.com/docket/docket/proto/ai/protomolt/proto/validate/v1"
)

// Marking is what a field has to do with links and tags, whether or not that is consistent.
type Marking struct {
	// Link and Schemes are its options, and IsLink and IsConcept go by its type.
	Link              *repov2.LinkField
	Schemes           []string
	IsLink, IsConcept bool
}

func getMarking(field protoreflect.FieldDescriptor) *Marking {
	holds := field.Message()
	if field.IsMap() {
		holds = field.MapValue().Message()
	}
	is := func(kind proto.Message) bool { return holds != nil && holds.FullName() == proto.MessageName(kind) }
	m := Marking{
		Link:    proto.GetExtension(field.Options(), repov2.E_Link).(*repov2.LinkField),
		Schemes: proto.GetExtension(field.Options(), validatev1.E_Field).(*validatev1.FieldRules).GetConceptSchemes(),
		IsLink:  is(&repov2.DocumentLink{}), IsConcept: is(&typesv1.ConceptRef{}),
	}
	if m.Link == nil && len(m.Schemes) == 0 && !m.IsLink {
		return nil
	}
	return &m
}

// scope is a file or a message.
type scope interface {
	Messages() protoreflect.MessageDescriptors
}

// listMessages yields the messages that a scope declares, at any depth.
func listMessages(s scope) iter.Seq[protoreflect.MessageDescriptor] {
	return func(yield func(protoreflect.MessageDescriptor) bool) {
		for pending := []scope{s}; len(pending) > 0; pending = pending[1:] {
			for i, list := 0, pending[0].Messages(); i < list.Len(); i++ {
				if pending = append(pending, list.Get(i)); !list.Get(i).IsMapEntry() && !yield(list.Get(i)) {
					return
				}
			}
		}
	}
}

func (s *Schema) findMarkings() {
	s.Markings = map[protoreflect.FullName]*Marking{}
	note := func(count int, field func(int) protoreflect.FieldDescriptor) {
		for i := range count {
			if marking := getMarking(field(i)); marking != nil {
				s.Markings[field(i).FullName()] = marking
			}
		}
	}
	for file := range s.files.RangeFiles {
		s.MayLink = s.MayLink || file.Path() == repov2.File_ai_protomolt_proto_repo_v2_links_proto.Path() || file.Path() == anypb.File_google_protobuf_any_proto.Path()
		note(file.Extensions().Len(), file.Extensions().Get)
		for message := range listMessages(file) {
			note(message.Fields().Len(), message.Fields().Get)
			note(message.Extensions().Len(), message.Extensions().Get)
		}
	}
}
