package schema

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document/descriptors"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// widerKinds has, for each integer kind, the kinds that decode all its values to the same numbers.
var widerKinds = map[protoreflect.Kind][]protoreflect.Kind{
	protoreflect.Int32Kind:  {protoreflect.Int64Kind},
	protoreflect.Uint32Kind: {protoreflect.Uint64Kind, protoreflect.Int64Kind},
	protoreflect.Sint32Kind: {protoreflect.Sint64Kind},
}

// FindBreakingChanges returns the changes under which a value of one of the named message types would decode
// differently with next than with previous. Both schemas must define those types. Validation rules play no part.
func FindBreakingChanges(previous, next *Schema, names ...protoreflect.FullName) []*repov2.Violation {
	c := &comparison{
		next:       next,
		extensions: previous.findExtensions(),
		visited:    map[[2]protoreflect.FullName]bool{},
	}
	for _, name := range names {
		before, beforeErr := previous.Types.FindMessageByName(name)
		after, afterErr := next.Types.FindMessageByName(name)
		if beforeErr == nil && afterErr == nil {
			c.compareMessages(before.Descriptor(), after.Descriptor())
		}
	}
	return c.changes
}

// findExtensions returns the schema's extension fields, by the message that they extend.
func (s *Schema) findExtensions() map[protoreflect.FullName][]protoreflect.FieldDescriptor {
	found := map[protoreflect.FullName][]protoreflect.FieldDescriptor{}
	add := func(extensions protoreflect.ExtensionDescriptors) {
		for i := range extensions.Len() {
			extended := extensions.Get(i).ContainingMessage().FullName()
			found[extended] = append(found[extended], extensions.Get(i))
		}
	}
	for file := range s.files.RangeFiles {
		add(file.Extensions())
		for message := range listMessages(file) {
			add(message.Extensions())
		}
	}
	return found
}

type comparison struct {
	next *Schema
	// extensions are the previous schema's.
	extensions map[protoreflect.FullName][]protoreflect.FieldDescriptor
	visited    map[[2]protoreflect.FullName]bool
	changes    []*repov2.Violation
}

func (c *comparison) report(at protoreflect.Descriptor, rule, format string, args ...any) {
	c.changes = append(c.changes, &repov2.Violation{
		FieldPath: string(at.FullName()), RuleId: "schema." + rule, Message: fmt.Sprintf(format, args...),
	})
}

// visit reports whether a pair of messages or enums has yet to be compared.
func (c *comparison) visit(before, after protoreflect.Descriptor) bool {
	pair := [2]protoreflect.FullName{before.FullName(), after.FullName()}
	first := !c.visited[pair]
	c.visited[pair] = true
	return first
}

func (c *comparison) compareMessages(before, after protoreflect.MessageDescriptor) {
	if !c.visit(before, after) {
		return
	}
	for i := range before.Fields().Len() {
		field := before.Fields().Get(i)
		c.compareFields(field, after.Fields().ByNumber(field.Number()))
	}
	for _, field := range c.extensions[before.FullName()] {
		var successor protoreflect.FieldDescriptor
		if extension, err := c.next.Types.FindExtensionByNumber(after.FullName(), field.Number()); err == nil {
			successor = extension.TypeDescriptor()
		}
		c.compareFields(field, successor)
	}
	for i := range after.Fields().Len() {
		field := after.Fields().Get(i)
		predecessor := before.Fields().ByNumber(field.Number())
		if before.ReservedRanges().Has(field.Number()) {
			c.report(field, "reserved_number", "field %d was reserved, so older values may hold it", field.Number())
		}
		if isRequired(field) && (predecessor == nil || !isRequired(predecessor)) {
			c.report(field, "field_required", "field %d has become required", field.Number())
		}
	}
	for i := range after.Oneofs().Len() {
		c.compareOneof(before, after.Oneofs().Get(i))
	}
}

func isRequired(field protoreflect.FieldDescriptor) bool {
	return field.Cardinality() == protoreflect.Required
}

// compareOneof reports fields that could be set together, of which decoding now keeps only the last.
func (c *comparison) compareOneof(before protoreflect.MessageDescriptor, oneof protoreflect.OneofDescriptor) {
	var first protoreflect.FieldDescriptor
	for i := range oneof.Fields().Len() {
		field := before.Fields().ByNumber(oneof.Fields().Get(i).Number())
		switch {
		case field == nil:
		case first == nil:
			first = field
		case field.ContainingOneof() == nil || field.ContainingOneof() != first.ContainingOneof():
			c.report(field, "field_oneof", "field %d now shares the oneof %s with %s",
				field.Number(), oneof.Name(), first.Name())
		}
	}
}

func (c *comparison) compareFields(before, after protoreflect.FieldDescriptor) {
	if after == nil {
		c.report(before, "field_removed", "field %d has been removed", before.Number())
		return
	}
	if before.Name() != after.Name() {
		c.report(before, "field_name", "field %d has been renamed to %s", before.Number(), after.Name())
	}
	switch {
	case !hasCompatibleType(before, after):
		c.report(before, "field_type", "field %d has changed from %s to %s",
			before.Number(), formatType(before), formatType(after))
	case before.Message() != nil:
		c.compareMessages(before.Message(), after.Message())
	case !before.IsList() && formatDefault(before) != formatDefault(after):
		c.report(before, "field_default", "the default of field %d has changed from %q to %q",
			before.Number(), formatDefault(before), formatDefault(after))
	case before.Enum() != nil:
		c.compareEnums(before.Enum(), after.Enum())
	}
}

func hasCompatibleType(before, after protoreflect.FieldDescriptor) bool {
	if before.IsList() != after.IsList() || before.IsMap() != after.IsMap() {
		return false
	}
	if before.Kind() != after.Kind() {
		return slices.Contains(widerKinds[before.Kind()], after.Kind())
	}
	if before.Message() == nil || before.Message().FullName() == after.Message().FullName() {
		return true
	}
	// A renamed message is compared by its fields, but a built-in one means more: Timestamp and Duration have the same.
	_, wasBuiltin := descriptors.BuiltinType(before.Message().FullName())
	_, isBuiltin := descriptors.BuiltinType(after.Message().FullName())
	return !wasBuiltin && !isBuiltin
}

func formatDefault(field protoreflect.FieldDescriptor) string { return field.Default().String() }

func formatType(field protoreflect.FieldDescriptor) string {
	name := field.Kind().String()
	switch {
	case field.IsMap():
		return fmt.Sprintf("map<%s, %s>", formatType(field.MapKey()), formatType(field.MapValue()))
	case field.Message() != nil:
		name = string(field.Message().FullName())
	case field.Enum() != nil:
		name = string(field.Enum().FullName())
	}
	if field.IsList() {
		return "repeated " + name
	}
	return name
}

func (c *comparison) compareEnums(before, after protoreflect.EnumDescriptor) {
	if !c.visit(before, after) {
		return
	}
	for i := range before.Values().Len() {
		value := before.Values().Get(i)
		if before.Values().ByNumber(value.Number()) != value {
			continue // decoding never gives an alias
		}
		switch successor := after.Values().ByNumber(value.Number()); {
		case successor == nil:
			c.report(value, "enum_value_removed", "value %d has been removed", value.Number())
		case successor.Name() != value.Name():
			c.report(value, "enum_value_name", "value %d has been renamed to %s", value.Number(), successor.Name())
		}
	}
	for i := range after.Values().Len() {
		if value := after.Values().Get(i); before.ReservedRanges().Has(value.Number()) {
			c.report(value, "reserved_number", "value %d was reserved, so older values may hold it", value.Number())
		}
	}
}
