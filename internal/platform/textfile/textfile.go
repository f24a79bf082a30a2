// Package textfile reads the JSON and YAML that people write, as protobuf messages.
package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"buf.build/go/protovalidate"
	"buf.build/go/protoyaml"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// ReadText returns all that a reader has, as UTF-8. A byte order mark may say that it is UTF-16.
func ReadText(in io.Reader) ([]byte, error) {
	return io.ReadAll(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
}

type validator struct{}

func (validator) Validate(message proto.Message) error { return protovalidate.Validate(message) }

// nullChecker looks over each mapping before protoyaml does, for what people type and it would refuse or misread.
type nullChecker struct{}

func (nullChecker) Unmarshal(node *yaml.Node, message proto.Message) (done bool, _ error) {
	fields, seen := message.ProtoReflect().Descriptor().Fields(), map[protoreflect.FieldDescriptor]bool{}
	for i := 1; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		name := node.Content[i-1].Value
		field := cmp.Or(fields.ByTextName(name), fields.ByJSONName(name))
		if field == nil {
			continue
		}
		value := cmp.Or(node.Content[i].Alias, node.Content[i])
		if node.Content[i] = value; field.IsList() && isNull(value) {
			value.Kind, value.Tag = yaml.SequenceNode, "" // what deleting its last entry leaves
		}
		if isNull(value) || (field.IsList() && slices.ContainsFunc(value.Content, isNull)) {
			return false, fmt.Errorf("%s has a blank or null value", name)
		}
		if seen[field] {
			return false, fmt.Errorf("%s is set twice", field.Name())
		}
		seen[field] = true
	}
	return false, nil
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n")

// normalizeLineEndings gives a text a line feed for each line that YAML counts. protoyaml knows no other line end, and panics
// at an error past the last one. Unicode's two separators may be part of a value, so theirs go at the end.
func normalizeLineEndings(text string) []byte {
	return []byte(lineEnds.Replace(text) + strings.Repeat("\n", strings.Count(text, "\u2028")+strings.Count(text, "\u2029")))
}

// Decode reads JSON or YAML. Its errors give the place and never quote the line, where someone may have pasted a token.
func Decode(path string, text []byte, into proto.Message) error {
	// protoyaml would merge a repeated key, so that a forgotten dash gave one principal two's accounts, and would drop a second document.
	plain := yaml.NewDecoder(bytes.NewReader(text))
	if err := plain.Decode(new(any)); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", path, err)
	}
	var more any
	if err := plain.Decode(&more); more != nil || (err != nil && !errors.Is(err, io.EOF)) {
		return fmt.Errorf("%s: something follows its first document", path)
	}
	err := protoyaml.UnmarshalOptions{Path: path, Validator: validator{}, CustomUnmarshaler: nullChecker{}}.Unmarshal(normalizeLineEndings(string(text)), into)
	if err == nil {
		return nil
	}
	var indexes []string
	for line := range strings.Lines(err.Error()) {
		if strings.HasPrefix(line, path) {
			indexes = append(indexes, line)
		}
	}
	return errors.New(strings.TrimSpace(strings.Join(indexes, "")))
}
