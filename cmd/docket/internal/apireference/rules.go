package main

import (
	"cmp"
	"fmt"
	"strings"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// phrases say a buf.validate rule in words, by its name and value, or by its name alone. Any other is given as it is written.
var phrases = map[string]string{
	"required true": "required", "min_len 1": "not empty", "pattern `\\S`": "not blank", "not_contains `\x00`": "no U+0000",
	"uuid true": "a UUID", "defined_only true": "a defined value", "gt_now true": "in the future", "unique true": "no repeats",
	"ignore IGNORE_IF_ZERO_VALUE": "may be left out", "ignore IGNORE_ALWAYS": "not checked as part of this message",

	"min_len": "length at least %s", "max_len": "length at most %s", "len": "length %s", "min_bytes": "at least %s bytes", "max_bytes": "at most %s bytes",
	"pattern": "matches %s", "not_contains": "without %s", "const": "only %s", "in": "one of %s", "not_in": "not %s",
	"gt": "above %s", "gte": "at least %s", "lt": "below %s", "lte": "at most %s",
	"min_items": "%s or more items", "max_items": "at most %s items", "max_pairs": "at most %s entries",
	"items": "each item (%s)", "keys": "each key (%s)", "values": "each value (%s)",
}

func fieldRules(field protoreflect.FieldDescriptor) string {
	return describe(proto.GetExtension(field.Options(), validate.E_Field).(*validate.FieldRules).ProtoReflect(), field.Enum())
}

// describe puts a message of rules into words. They may be about the values of an enum.
func describe(rules protoreflect.Message, enum protoreflect.EnumDescriptor) string {
	var said []string
	for _, rule := range all(rules.Descriptor().Fields()) {
		if !rules.Has(rule) {
			continue
		}
		values := []protoreflect.Value{rules.Get(rule)}
		if rule.IsList() {
			values = all(rules.Get(rule).List())
		}
		var shown []string
		for _, value := range values {
			shown = append(shown, show(rule, value, enum))
		}
		name, value := string(rule.Name()), strings.Join(shown, ", ")
		switch {
		case phrases[name+" "+value] != "":
			said = append(said, phrases[name+" "+value])
		case phrases[name] != "":
			said = append(said, fmt.Sprintf(phrases[name], value))
		case rule.Message() != nil:
			said = append(said, value)
		default:
			said = append(said, code(name)+": "+value)
		}
	}
	return strings.Join(said, "; ")
}

func show(rule protoreflect.FieldDescriptor, value protoreflect.Value, enum protoreflect.EnumDescriptor) string {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		if expression, ok := v.Interface().(*validate.Rule); ok {
			return cel(expression)
		}
		return describe(v, enum)
	case protoreflect.EnumNumber:
		return string(rule.Enum().Values().ByNumber(v).Name())
	case int32:
		if enum != nil && enum.Values().ByNumber(protoreflect.EnumNumber(v)) != nil {
			return code(enum.Values().ByNumber(protoreflect.EnumNumber(v)).Name())
		}
	case string:
		return code(cmp.Or(v, `""`))
	}
	return value.String()
}

func cel(rule *validate.Rule) string {
	return fmt.Sprintf("%s (%s: %s)", plain.Replace(rule.GetMessage()), code(rule.GetId()), code(rule.GetExpression()))
}

// messageRules returns a sentence for each choice among fields, and each rule over several.
func messageRules(message protoreflect.MessageDescriptor) (said []string) {
	choice := func(required bool, names []string) string {
		return fmt.Sprintf("Set %s one of `%s`.", map[bool]string{true: "exactly", false: "at most"}[required], strings.Join(names, "`, `"))
	}
	for _, oneof := range all(message.Oneofs()) {
		if oneof.IsSynthetic() {
			continue
		}
		var names []string
		for _, field := range all(oneof.Fields()) {
			names = append(names, string(field.Name()))
		}
		required := proto.GetExtension(oneof.Options(), validate.E_Oneof).(*validate.OneofRules).GetRequired()
		said = append(said, strings.TrimSpace(choice(required, names)+" "+comment(oneof)))
	}
	rules := proto.GetExtension(message.Options(), validate.E_Message).(*validate.MessageRules)
	for _, oneof := range rules.GetOneof() {
		said = append(said, choice(oneof.GetRequired(), oneof.GetFields()))
	}
	for _, rule := range rules.GetCel() {
		said = append(said, "Rule: "+cel(rule)+".")
	}
	for _, expression := range rules.GetCelExpression() {
		said = append(said, "Rule: "+code(expression)+".")
	}
	return said
}
