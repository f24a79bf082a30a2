// Package codec splits a protobuf message into fragments on field boundaries
// and merges them again. A Layout says where to cut, for any message type.
package codec

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Part numbers a kind of fragment.
type Part = protoreflect.EnumNumber

// Rule takes one field out of the core.
type Rule struct {
	part Part
	path string
	keys []string
	runs bool
}

// Field makes the field at path, such as "a.b", one fragment.
func Field(part Part, path string) Rule {
	return Rule{part: part, path: path}
}

// Keyed makes each entry of a repeated message field its own fragment, named
// by the entry's key fields. No two entries may have the same keys.
func Keyed(part Part, path, key string, moreKeys ...string) Rule {
	return Rule{part: part, path: path, keys: append([]string{key}, moreKeys...)}
}

// Chunked is Keyed, except that adjacent entries with one key share a fragment.
func Chunked(part Part, path, key string) Rule {
	return Rule{part: part, path: path, keys: []string{key}, runs: true}
}

// Layout is a set of rules bound to one message type.
type Layout struct {
	message  protoreflect.MessageDescriptor
	identity protoreflect.FieldDescriptor
	core     Part
	cuts     []cut
}

// cut is a Rule with its names resolved.
type cut struct {
	Rule
	fields    []protoreflect.FieldDescriptor
	keyFields []protoreflect.FieldDescriptor
}

// NewLayout binds rules to a message type. Every fragment repeats the identity
// field, and whatever no rule takes stays in the core part.
func NewLayout(message protoreflect.MessageDescriptor, identity string, core Part, rules ...Rule) (*Layout, error) {
	layout := &Layout{message: message, core: core}
	var err error
	if layout.identity, err = scalar(message, identity); err != nil {
		return nil, err
	}
	taken := []string{identity + "."}
	for _, rule := range rules {
		path := rule.path + "."
		if slices.ContainsFunc(taken, func(other string) bool {
			return strings.HasPrefix(path, other) || strings.HasPrefix(other, path)
		}) {
			return nil, fmt.Errorf("%s overlaps another field of the layout", rule.path)
		}
		taken = append(taken, path)
		bound, err := bind(message, rule)
		if err != nil {
			return nil, err
		}
		layout.cuts = append(layout.cuts, bound)
	}
	return layout, nil
}

func bind(message protoreflect.MessageDescriptor, rule Rule) (cut, error) {
	bound := cut{Rule: rule}
	var field protoreflect.FieldDescriptor
	for name := range strings.SplitSeq(rule.path, ".") {
		if field != nil {
			if field.Message() == nil || field.Cardinality() == protoreflect.Repeated {
				return cut{}, fmt.Errorf("%s: %s is not a singular message", rule.path, field.Name())
			}
			message = field.Message()
		}
		if field = message.Fields().ByName(protoreflect.Name(name)); field == nil {
			return cut{}, fmt.Errorf("%s has no field %q", message.FullName(), name)
		}
		bound.fields = append(bound.fields, field)
	}
	for _, name := range rule.keys {
		if !field.IsList() || field.Message() == nil {
			return cut{}, fmt.Errorf("%s is not a repeated message", rule.path)
		}
		key, err := scalar(field.Message(), name)
		if err != nil {
			return cut{}, err
		}
		bound.keyFields = append(bound.keyFields, key)
	}
	return bound, nil
}

func scalar(message protoreflect.MessageDescriptor, name string) (protoreflect.FieldDescriptor, error) {
	field := message.Fields().ByName(protoreflect.Name(name))
	if field == nil || field.Message() != nil || field.IsList() {
		return nil, fmt.Errorf("%s has no singular scalar field %q", message.FullName(), name)
	}
	return field, nil
}
