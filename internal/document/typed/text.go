package typed

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/descriptors"
)

// pathStep is a field's name, any subscript, and what follows them.
var pathStep = regexp.MustCompile(`^(\w+)(?:\[(\d{1,9}|"(?:[^"\\]|\\.)*")\])?(?:\.|$)`)

// FindHolder returns the part in which Text looks a path up.
func FindHolder(path string) document.Key {
	if strings.HasPrefix(path, "parser_results") {
		return document.Key{Part: document.Parsed}
	}
	return document.Key{Part: document.Core}
}

// Text returns the string at a path such as parser_results["pdf"].result.pages[0], which runs through any Any.
func (p *Part) Text(path string) (string, error) {
	if p.Content == nil {
		return "", fmt.Errorf("the document has no %s", FindHolder(path))
	}
	value := protoreflect.ValueOfMessage(p.Content.ProtoReflect())
	for rest := path; rest != ""; {
		match := pathStep.FindStringSubmatch(rest)
		if match == nil {
			return "", errors.New(`a path is field names with dots between, each with any [0] or ["key"]`)
		}
		message, err := p.messageAt(path[:len(path)-len(rest)], value)
		if err == nil {
			value, err = descend(message, match[1], match[2])
		}
		if err != nil {
			return "", err
		}
		rest = rest[len(match[0]):]
	}
	text, ok := value.Interface().(string)
	if !ok {
		return "", errors.New("it is not a string")
	}
	return text, nil
}

func (p *Part) messageAt(prefix string, value protoreflect.Value) (protoreflect.Message, error) {
	if known := p.opened[prefix]; known != nil {
		return known, nil
	}
	message, _ := value.Interface().(protoreflect.Message)
	for message != nil && descriptors.IsAny(message.Descriptor()) {
		message = p.Unpack(message)
	}
	if message == nil {
		return nil, fmt.Errorf("%s is missing, opaque or not a message", strings.TrimSuffix(prefix, "."))
	}
	p.opened[prefix] = message
	return message, nil
}

func descend(message protoreflect.Message, name, subscript string) (none protoreflect.Value, _ error) {
	field := message.Descriptor().Fields().ByName(protoreflect.Name(name))
	if field == nil {
		return none, fmt.Errorf("%s has no field %s", message.Descriptor().FullName(), name)
	}
	value := message.Get(field)
	if subscript == "" {
		return value, nil
	}
	if index, err := strconv.Atoi(subscript); err == nil && field.IsList() && index < value.List().Len() {
		return value.List().Get(index), nil
	}
	if key, err := strconv.Unquote(subscript); err == nil && field.IsMap() && field.MapKey().Kind() == protoreflect.StringKind {
		if element := value.Map().Get(protoreflect.ValueOfString(key).MapKey()); element.IsValid() {
			return element, nil
		}
	}
	return none, fmt.Errorf("CORE and PARSED have no %s[%s] there", name, subscript)
}
