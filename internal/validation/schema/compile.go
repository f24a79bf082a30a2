package schema

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/validation/rule"
)

// MaxBytes is the largest descriptor set that is retained.
const MaxBytes = 16 << 20

// Schema is a retained descriptor set, ready to decode and validate with.
type Schema struct {
	// SHA256 is the digest of Encoded, in hex.
	SHA256  string
	Encoded []byte
	Types   *dynamicpb.Types
	Rules   *rule.Validator
	// Markings are by the name of their field.
	Markings map[protoreflect.FullName]*Marking
	// MayLink is false if no message of the set can hold a link, or an Any.
	MayLink bool
	files   *protoregistry.Files
}

func digest(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

func compile(encoded []byte) (*Schema, error) {
	files, err := descriptors.Decode(encoded)
	if err != nil {
		return nil, err
	}
	schema := &Schema{SHA256: digest(encoded), Encoded: encoded, Types: dynamicpb.NewTypes(files), files: files}
	schema.findMarkings()
	schema.Rules, err = rule.NewValidator(files, schema.Types)
	return schema, err
}

// retain puts a set into the form that is kept: complete, in name order, and
// without comments, so that one schema has one digest however it was built.
func retain(set *descriptorpb.FileDescriptorSet) (*Schema, error) {
	byName := map[string]*descriptorpb.FileDescriptorProto{}
	var needed []string
	for _, file := range set.GetFile() {
		file.SourceCodeInfo = nil
		if twin, ok := byName[file.GetName()]; ok && !proto.Equal(twin, file) {
			return nil, errs.NewMalformed("descriptor_set: it has two different files named %q", file.GetName())
		}
		byName[file.GetName()] = file
		needed = append(append(needed, file.GetName()), file.GetDependency()...)
	}
	// Our copy of a built-in file wins, since it is the one whose rules are enforced.
	var builtin []protoreflect.FileDescriptor
	for _, name := range needed {
		if file, ok := descriptors.Builtin(name); ok {
			builtin = append(builtin, file)
		} else if byName[name] == nil {
			return nil, errs.NewMalformed("descriptor_set: it lacks the import %q; build it with its imports included", name)
		}
	}
	for _, file := range descriptors.Closure(builtin...).GetFile() {
		byName[file.GetName()] = file
	}
	whole := &descriptorpb.FileDescriptorSet{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		whole.File = append(whole.File, byName[name])
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(whole)
	if err != nil {
		return nil, errs.NewMalformed("descriptor_set: %v", err)
	}
	if len(encoded) > MaxBytes {
		return nil, errs.NewLimitExceeded("descriptor_set: with its imports it has %d bytes, and the limit is %d", len(encoded), MaxBytes)
	}
	schema, err := compile(encoded)
	if err != nil {
		return nil, errs.NewMalformed("descriptor_set: %v", err)
	}
	return schema, nil
}

// listOwnTypes lists the messages that a set adds, having checked that their rules compile.
func (s *Schema) listOwnTypes() ([]string, error) {
	var messages []protoreflect.MessageDescriptor
	for file := range s.files.RangeFiles {
		if _, builtin := descriptors.Builtin(file.Path()); !builtin {
			messages = slices.AppendSeq(messages, listMessages(file))
		}
	}
	names := make([]string, len(messages))
	for i, message := range messages {
		names[i] = string(message.FullName())
		if _, taken := descriptors.BuiltinType(message.FullName()); taken {
			return nil, errs.NewMalformed("descriptor_set: %s redefines the built-in type %s", message.ParentFile().Path(), names[i])
		}
		if len(names[i]) > maxTypeName {
			return nil, errs.NewLimitExceeded("descriptor_set: a type's name may have %d bytes, and one has %d", maxTypeName, len(names[i]))
		}
		if broken, ok := errors.AsType[*protovalidate.CompilationError](s.Rules.Validate(dynamicpb.NewMessage(message))); ok {
			return nil, errs.NewMalformed("descriptor_set: a rule of %s does not compile: %v", names[i], broken)
		}
	}
	if len(names) == 0 {
		return nil, errs.NewMalformed("descriptor_set: it defines no message type")
	}
	slices.Sort(names)
	return names, nil
}
