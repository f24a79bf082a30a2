// Package descriptors builds and reads descriptor sets, and knows the files that need no set-up.
package descriptors

import (
	"strings"

	_ "buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate" // registers buf/validate
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	_ "github.com/docket/docket/proto/ai/protomolt/proto/validate/v1" // registers the option for tags
)

// Builtin returns the file at path if it is one that users never have to supply:
// a well-known type, buf/validate, or the contract.
func Builtin(path string) (protoreflect.FileDescriptor, bool) {
	for _, prefix := range []string{"google/protobuf/", "buf/validate/", "ai/protomolt/"} {
		if strings.HasPrefix(path, prefix) {
			file, err := protoregistry.GlobalFiles.FindFileByPath(path)
			return file, err == nil
		}
	}
	return nil, false
}

// BuiltinType returns a message type of a built-in file.
func BuiltinType(name protoreflect.FullName) (protoreflect.MessageType, bool) {
	found, err := protoregistry.GlobalTypes.FindMessageByName(name)
	if err != nil {
		return nil, false
	}
	_, builtin := Builtin(found.Descriptor().ParentFile().Path())
	return found, builtin
}

// TypeName returns the name of the type that an Any's URL stands for.
func TypeName(url string) protoreflect.FullName {
	return protoreflect.FullName(url[strings.LastIndexByte(url, '/')+1:])
}

// IsAny reports whether a message is a google.protobuf.Any, of whichever schema.
func IsAny(message protoreflect.MessageDescriptor) bool {
	return message.FullName() == "google.protobuf.Any"
}

// Packed returns the two fields of an Any.
func Packed(packed protoreflect.Message) (url string, value []byte) {
	fields := packed.Descriptor().Fields()
	return packed.Get(fields.ByName("type_url")).String(), packed.Get(fields.ByName("value")).Bytes()
}

// Unpack decodes the value of an Any as one of a schema's types.
func Unpack(types *dynamicpb.Types, name protoreflect.FullName, value []byte) (protoreflect.Message, error) {
	kind, err := types.FindMessageByName(name)
	if err != nil {
		return nil, err
	}
	message := kind.New()
	if err := (proto.UnmarshalOptions{Resolver: types}).Unmarshal(value, message.Interface()); err != nil {
		return nil, err
	}
	return message, nil
}

// Decode links the files of an encoded set that holds all its imports.
func Decode(encoded []byte) (*protoregistry.Files, error) {
	set := &descriptorpb.FileDescriptorSet{}
	if err := proto.Unmarshal(encoded, set); err != nil {
		return nil, err
	}
	return protodesc.NewFiles(set)
}

// Closure returns files with all that they import, each file after its imports.
func Closure(files ...protoreflect.FileDescriptor) *descriptorpb.FileDescriptorSet {
	set := &descriptorpb.FileDescriptorSet{}
	seen := map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if seen[file.Path()] {
			return
		}
		seen[file.Path()] = true
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	for _, file := range files {
		add(file)
	}
	return set
}
