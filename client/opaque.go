package client

import (
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/runtime/protoiface"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// opaqueType stands in for a type that has no schema. Any bytes decode as it, into its one field.
type opaqueType struct{ protoreflect.MessageType }

func newOpaqueType(name protoreflect.FullName) (protoreflect.MessageType, error) {
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: new("opaque.proto"), Package: new(string(name.Parent())),
		MessageType: []*descriptorpb.DescriptorProto{{Name: new(string(name.Name())), Field: []*descriptorpb.FieldDescriptorProto{
			{Name: new("opaque"), Number: new(int32(1)), Type: descriptorpb.FieldDescriptorProto_TYPE_BYTES.Enum()},
		}}},
	}, nil)
	if err != nil {
		return nil, err
	}
	return opaqueType{dynamicpb.NewMessageType(file.Messages().Get(0))}, nil
}

func (t opaqueType) New() protoreflect.Message { return opaqueMessage{t.MessageType.New()} }

type opaqueMessage struct{ protoreflect.Message }

func (m opaqueMessage) Interface() protoreflect.ProtoMessage { return m }

func (m opaqueMessage) ProtoReflect() protoreflect.Message { return m }

func (m opaqueMessage) ProtoMethods() *protoiface.Methods {
	return &protoiface.Methods{Unmarshal: func(in protoiface.UnmarshalInput) (protoiface.UnmarshalOutput, error) {
		m.Set(m.Descriptor().Fields().Get(0), protoreflect.ValueOfBytes(append([]byte{}, in.Buf...)))
		return protoiface.UnmarshalOutput{}, nil
	}}
}
