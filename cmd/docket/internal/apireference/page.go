package main

import (
	"fmt"
	"path"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// page is the Markdown of one .proto file.
type page struct{ strings.Builder }

func render(file protoreflect.FileDescriptor) string {
	var p page
	fmt.Fprintf(&p, "# %s\n\nPackage %s, in [%s](../../proto/%s). [All pages](README.md).\n", title(file), code(file.Package()), code(path.Base(file.Path())), file.Path())
	for _, service := range all(file.Services()) {
		p.service(service)
	}
	for _, extension := range all(file.Extensions()) {
		p.heading(extension)
		p.paragraph(fmt.Sprintf("It extends %s with a %s, as number %d.", link(extension.ContainingMessage()), typeOf(extension), extension.Number()))
	}
	p.types(file.Messages(), file.Enums())
	return p.String()
}

func (p *page) paragraph(text string) {
	if text != "" {
		p.WriteString("\n" + text + "\n")
	}
}

func (p *page) heading(d protoreflect.Descriptor) {
	p.paragraph("## " + localName(d))
	p.paragraph(comment(d))
}

func (p *page) table(columns ...string) {
	p.WriteString("\n" + row(columns...) + strings.Repeat("|---", len(columns)) + "|\n")
}

func (p *page) service(service protoreflect.ServiceDescriptor) {
	p.paragraph(comment(service))
	p.table("Call", "Takes", "Returns", "")
	stream := map[bool]string{true: "a stream of "}
	for _, call := range all(service.Methods()) {
		p.WriteString(row(code(call.Name()), stream[call.IsStreamingClient()]+link(call.Input()), stream[call.IsStreamingServer()]+link(call.Output()), comment(call)))
	}
}

func (p *page) types(messages protoreflect.MessageDescriptors, enums protoreflect.EnumDescriptors) {
	for _, message := range all(messages) {
		if !message.IsMapEntry() {
			p.message(message)
			p.types(message.Messages(), message.Enums())
		}
	}
	for _, enum := range all(enums) {
		p.heading(enum)
		p.table("Value", "Number", "")
		for _, value := range all(enum.Values()) {
			p.WriteString(row(code(value.Name()), fmt.Sprint(value.Number()), comment(value)))
		}
	}
}

func (p *page) message(message protoreflect.MessageDescriptor) {
	if p.heading(message); message.Fields().Len() == 0 {
		p.paragraph("It has no fields.")
		return
	}
	p.table("Field", "Number", "Type", "", "Rules")
	for _, field := range all(message.Fields()) {
		p.WriteString(row(code(field.Name()), fmt.Sprint(field.Number()), typeOf(field), comment(field), fieldRules(field)))
	}
	if rules := messageRules(message); len(rules) > 0 {
		p.paragraph("- " + strings.Join(rules, "\n- "))
	}
}

func typeOf(field protoreflect.FieldDescriptor) string {
	name := code(field.Kind())
	switch {
	case field.IsMap():
		return "map of " + typeOf(field.MapKey()) + " to " + typeOf(field.MapValue())
	case field.Message() != nil:
		name = link(field.Message())
	case field.Enum() != nil:
		name = link(field.Enum())
	}
	switch {
	case field.IsList():
		return "repeated " + name
	case field.HasOptionalKeyword():
		return "optional " + name
	}
	return name
}

func pageOf(file protoreflect.FileDescriptor) string {
	return strings.TrimSuffix(path.Base(file.Path()), ".proto") + ".md"
}

func title(file protoreflect.FileDescriptor) string {
	if file.Services().Len() > 0 {
		return string(file.Services().Get(0).Name())
	}
	return path.Base(file.Path())
}

func localName(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+".")
}

func link(d protoreflect.Descriptor) string {
	if !inContract(d.ParentFile()) {
		return code(d.FullName())
	}
	return fmt.Sprintf("[%s](%s#%s)", localName(d), pageOf(d.ParentFile()), strings.ToLower(strings.ReplaceAll(localName(d), ".", "")))
}

// plain keeps Markdown from taking a comment's characters for its own.
var plain = strings.NewReplacer("<", `\<`, "*", `\*`)

func comment(d protoreflect.Descriptor) string {
	location := d.ParentFile().SourceLocations().ByDescriptor(d)
	text := plain.Replace(strings.Join(strings.Fields(location.LeadingComments+" "+location.TrailingComments), " "))
	if options, ok := d.Options().(interface{ GetDeprecated() bool }); ok && options.GetDeprecated() {
		return strings.TrimSpace("**Deprecated.** " + text)
	}
	return text
}

func code(value any) string { return fmt.Sprintf("`%v`", value) }

func row(cells ...string) string {
	text := "|"
	for _, cell := range cells {
		text += strings.TrimRight(" "+strings.ReplaceAll(cell, "|", `\|`), " ") + " |"
	}
	return text + "\n"
}

// all returns the items of one of protoreflect's lists.
func all[Item any](list interface {
	Len() int
	Get(int) Item
}) []Item {
	items := make([]Item, list.Len())
	for i := range items {
		items[i] = list.Get(i)
	}
	return items
}
