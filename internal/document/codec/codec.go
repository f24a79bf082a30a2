package codec

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Fragment is one piece of a message: a message of the same type that holds
// the identity and that piece alone. It shares memory with the original.
type Fragment struct {
	Part Part
	// Path is the path of the rule that cut it, and empty for the core.
	Path string
	// Keys are the values of that rule's key fields.
	Keys    []string
	Message proto.Message
}

// Encode returns the fragment's deterministic encoding.
func (f Fragment) Encode() ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(f.Message)
}

// Merge adds one encoded fragment to a message. Merging all fragments in the
// order of Split rebuilds the original.
func Merge(into proto.Message, fragment []byte) error {
	return proto.UnmarshalOptions{Merge: true, AllowPartial: true}.Unmarshal(fragment, into)
}

// Split cuts a message into its core, always first, and a fragment for each
// populated piece, in the order of the rules and then of the entries. It leaves
// the message as it was.
func (l *Layout) Split(message proto.Message) ([]Fragment, error) {
	whole := message.ProtoReflect()
	if name := whole.Descriptor().FullName(); name != l.message.FullName() {
		return nil, fmt.Errorf("the layout is for %s, not %s", l.message.FullName(), name)
	}
	core := whole
	fragments := []Fragment{{Part: l.core}}
	for _, cut := range l.cuts {
		value, ok := lookup(whole, cut.fields)
		if !ok {
			continue
		}
		core = without(core, cut.fields)
		if len(cut.keys) > 0 {
			entries, err := l.splitEntries(whole, cut, value.List())
			if err != nil {
				return nil, err
			}
			fragments = append(fragments, entries...)
			continue
		}
		fragment, holder, field := l.shell(whole, cut)
		holder.Set(field, value)
		fragments = append(fragments, fragment)
	}
	fragments[0].Message = core.Interface()
	return fragments, nil
}

func (l *Layout) splitEntries(whole protoreflect.Message, cut cut, entries protoreflect.List) ([]Fragment, error) {
	var (
		fragments []Fragment
		list      protoreflect.List
		last      string
	)
	seen := map[string]bool{}
	for i := range entries.Len() {
		keys := make([]string, len(cut.keyFields))
		for k, field := range cut.keyFields {
			keys[k] = entries.Get(i).Message().Get(field).String()
		}
		name := fmt.Sprintf("%q", keys)
		switch {
		case cut.runs && name == last:
		case cut.runs && seen[name]:
			return nil, fmt.Errorf("%s[%d]: the entries with %s %s must be adjacent", cut.path, i, cut.keys, name)
		case seen[name]:
			return nil, fmt.Errorf("%s[%d]: an earlier entry has %s %s too", cut.path, i, cut.keys, name)
		default:
			fragment, holder, field := l.shell(whole, cut)
			fragment.Keys = keys
			fragments = append(fragments, fragment)
			list, last, seen[name] = holder.Mutable(field).List(), name, true
		}
		list.Append(entries.Get(i))
	}
	return fragments, nil
}

// shell starts a fragment, and returns the message and field that take its content.
func (l *Layout) shell(whole protoreflect.Message, cut cut) (Fragment, protoreflect.Message, protoreflect.FieldDescriptor) {
	root := whole.New()
	if whole.Has(l.identity) {
		root.Set(l.identity, whole.Get(l.identity))
	}
	holder, last := root, len(cut.fields)-1
	for _, field := range cut.fields[:last] {
		holder = holder.Mutable(field).Message()
	}
	return Fragment{Part: cut.part, Path: cut.path, Message: root.Interface()}, holder, cut.fields[last]
}

func lookup(message protoreflect.Message, path []protoreflect.FieldDescriptor) (protoreflect.Value, bool) {
	if !message.Has(path[0]) {
		return protoreflect.Value{}, false
	}
	if len(path) == 1 {
		return message.Get(path[0]), true
	}
	return lookup(message.Get(path[0]).Message(), path[1:])
}

// without copies a message, shallowly, leaving out the field at path. A holder
// that this empties goes too: merging brings it back, and so the core's bytes
// do not depend on which other parts came with it.
func without(message protoreflect.Message, path []protoreflect.FieldDescriptor) protoreflect.Message {
	rest := message.New()
	rest.SetUnknown(message.GetUnknown())
	for field, value := range message.Range {
		if field.Number() != path[0].Number() {
			rest.Set(field, value)
		} else if len(path) > 1 {
			if holder := without(value.Message(), path[1:]); !isEmpty(holder) {
				rest.Set(field, protoreflect.ValueOfMessage(holder))
			}
		}
	}
	return rest
}

func isEmpty(message protoreflect.Message) bool {
	for range message.Range {
		return false
	}
	return len(message.GetUnknown()) == 0
}
