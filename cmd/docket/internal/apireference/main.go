// Command reference writes the API reference, from the descriptor set on standard input, into a folder.
package main

import (
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const generated = "<!-- Generated from the .proto files by `make generate`. DO NOT EDIT. -->\n\n"

const introduction = `# API reference

Every call, message and rule of the contract. [API](../api.md) explains how they fit together, and what each error means.

A request that breaks one of the rules here is refused as ` + "`MALFORMED_REQUEST`" + `. A field that is left out has its zero value, and its rules
apply to that, unless it is a message, ` + "`optional`" + ` or one of a choice. Types under ` + "`google.protobuf`" + ` are protobuf's own.

| Page | | Package |
|---|---|---|
`

func main() {
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(directory string) error {
	files, err := read(os.Stdin)
	if err != nil {
		return err
	}
	pages, index := map[string]string{}, generated+introduction
	for _, file := range files {
		name := pageOf(file)
		if pages[name] != "" {
			return fmt.Errorf("%s would take the page %s of another file", file.Path(), name)
		}
		pages[name] = generated + render(file)
		index += row(fmt.Sprintf("[%s](%s)", title(file), name), summary(file), code(file.Package()))
	}
	pages["README.md"] = index
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(pages[name]), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// read returns the files of the contract, those with a service first.
func read(in io.Reader) (contract []protoreflect.FileDescriptor, _ error) {
	image, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	set := &descriptorpb.FileDescriptorSet{}
	if err := proto.Unmarshal(image, set); err != nil {
		return nil, err
	}
	files, err := protodesc.NewFiles(set)
	if err != nil {
		return nil, err
	}
	for file := range files.RangeFiles {
		if inContract(file) {
			contract = append(contract, file)
		}
	}
	slices.SortFunc(contract, func(a, b protoreflect.FileDescriptor) int {
		if more := b.Services().Len() - a.Services().Len(); more != 0 {
			return more
		}
		return strings.Compare(pageOf(a), pageOf(b))
	})
	return contract, nil
}

func inContract(file protoreflect.FileDescriptor) bool {
	return strings.HasPrefix(file.Path(), "ai/") || strings.HasPrefix(file.Path(), "docket/v1/")
}

// summary is what a file's service is for, or else the names of its types.
func summary(file protoreflect.FileDescriptor) string {
	if file.Services().Len() > 0 {
		return comment(file.Services().Get(0))
	}
	var names []string
	for _, message := range all(file.Messages()) {
		names = append(names, code(message.Name()))
	}
	for _, enum := range all(file.Enums()) {
		names = append(names, code(enum.Name()))
	}
	return strings.Join(names, ", ")
}
