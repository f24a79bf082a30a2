package rule

import (
	"errors"
	"reflect"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document/descriptors"
)

// Unpack returns the message in an Any, or nil if it cannot be decoded.
type Unpack func(packed protoreflect.Message) protoreflect.Message

var wellKnown = sync.OnceValue(func() types.Adapter {
	registry, _ := types.NewRegistry() // with no types to add, it cannot fail
	return registry
})

// object is a message as a rule sees it. CEL's own would open an Any only with the types that are compiled into this program.
type object struct {
	message protoreflect.Message
	unpack  Unpack
	// elsewhere has the fields that other parts hold.
	elsewhere map[string]func() ref.Val
	fields    map[string]ref.Val
	bytes     int
}

func messageValue(message protoreflect.Message, unpack Unpack) ref.Val {
	if descriptors.IsAny(message.Descriptor()) {
		if !message.IsValid() {
			return types.NullValue
		}
		if inner := unpack(message); inner != nil {
			return messageValue(inner, unpack)
		}
	} else if message.Descriptor().FullName().Parent() == "google.protobuf" {
		// Times, wrappers and JSON become CEL's own values.
		if value := wellKnown().NativeToValue(message.Interface()); !types.IsError(value) {
			return value
		}
	}
	return &object{message: message, unpack: unpack}
}

func elementValue(value protoreflect.Value, unpack Unpack) ref.Val {
	if message, ok := value.Interface().(protoreflect.Message); ok {
		return messageValue(message, unpack)
	}
	return wellKnown().NativeToValue(value.Interface())
}

func listValues(list protoreflect.List, unpack Unpack) []ref.Val {
	values := make([]ref.Val, list.Len())
	for i := range values {
		values[i] = elementValue(list.Get(i), unpack)
	}
	return values
}

func fieldValue(value protoreflect.Value, unpack Unpack) ref.Val {
	switch collection := value.Interface().(type) {
	case protoreflect.List:
		return types.NewRefValList(wellKnown(), listValues(collection, unpack))
	case protoreflect.Map:
		entries := make(map[ref.Val]ref.Val, collection.Len())
		for key, element := range collection.Range {
			entries[elementValue(key.Value(), nil)] = elementValue(element, unpack)
		}
		return types.NewRefValMap(wellKnown(), entries)
	}
	return elementValue(value, unpack)
}

func (o *object) field(name ref.Val) (protoreflect.FieldDescriptor, ref.Val) {
	text, _ := name.(types.String)
	if field := o.message.Descriptor().Fields().ByName(protoreflect.Name(text)); field != nil {
		return field, nil
	}
	if descriptors.IsAny(o.message.Descriptor()) {
		return nil, types.NewErr("the value of type %s is opaque", o.typeName())
	}
	return nil, types.NewErr("%s has no field %v", o.typeName(), name)
}

// Get converts a field once, so that a loop over it does no work that is not counted.
func (o *object) Get(name ref.Val) ref.Val {
	field, failure := o.field(name)
	if field == nil {
		return failure
	}
	key := string(field.Name())
	if o.fields == nil {
		o.fields = map[string]ref.Val{}
	}
	if o.fields[key] == nil && o.elsewhere[key] != nil {
		o.fields[key] = o.elsewhere[key]()
	} else if o.fields[key] == nil {
		o.fields[key] = fieldValue(o.message.Get(field), o.unpack)
	}
	return o.fields[key]
}

func (o *object) IsSet(name ref.Val) ref.Val {
	field, failure := o.field(name)
	switch {
	case field == nil:
		return failure
	case o.elsewhere[string(field.Name())] == nil:
		return types.Bool(o.message.Has(field))
	}
	value := o.Get(name)
	if inner, ok := value.(*object); ok {
		return types.Bool(inner.present())
	}
	if field.Cardinality() == protoreflect.Repeated {
		return types.Bool(getValueCost(value, perElement) > 0)
	}
	return types.Bool(value != types.NullValue)
}

func (o *object) present() bool {
	for name := range o.elsewhere {
		if !o.message.IsValid() && o.IsSet(types.String(name)) == types.True {
			return true
		}
	}
	return o.message.IsValid()
}

func (o *object) size() int {
	if o.bytes == 0 {
		o.bytes = 1 + proto.Size(o.message.Interface())
	}
	return o.bytes
}

func (o *object) typeName() protoreflect.FullName {
	if descriptors.IsAny(o.message.Descriptor()) {
		url, _ := descriptors.Packed(o.message)
		return descriptors.TypeName(url)
	}
	return o.message.Descriptor().FullName()
}

func (o *object) Equal(other ref.Val) ref.Val {
	message, ok := other.Value().(proto.Message)
	return types.Bool(ok && proto.Equal(o.message.Interface(), message))
}

func (o *object) Type() ref.Type {
	return types.NewObjectType(string(o.message.Descriptor().FullName()))
}

func (o *object) Value() any { return o.message.Interface() }

func (o *object) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return o.Type().(ref.Val)
	}
	return types.NewErr("%s does not convert to %s", o.typeName(), to.TypeName())
}

func (o *object) ConvertToNative(to reflect.Type) (any, error) {
	if reflect.TypeOf(o.Value()).AssignableTo(to) {
		return o.Value(), nil
	}
	return nil, errors.ErrUnsupported
}
