// Package protosrc turns .proto sources into descriptor sets.
package protosrc

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/bufbuild/protocompile"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/docket/docket/internal/document/descriptors"
)

// Compile compiles one .proto file, or all of them under a folder. An import is
// looked for in that folder, in importPaths, at the root of each package's
// folders, in the folders above, and last among the built-in files.
func Compile(ctx context.Context, path string, importPaths ...string) (*descriptorpb.FileDescriptorSet, error) {
	tree, err := scan(path, importPaths)
	if err != nil {
		return nil, err
	}
	names, err := tree.names()
	if err != nil {
		return nil, err
	}
	compiler := protocompile.Compiler{
		SourceInfoMode: protocompile.SourceInfoStandard,
		Resolver: protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
			if found := tree.find(name); found != "" {
				source, err := openText(found)
				return protocompile.SearchResult{Source: source}, err
			}
			if file, ok := descriptors.Builtin(name); ok {
				return protocompile.SearchResult{Desc: file}, nil
			}
			return protocompile.SearchResult{}, fmt.Errorf("cannot find the import %q in or above %s", name, tree.roots[0])
		}),
	}
	linked, err := compiler.Compile(ctx, names...)
	if err != nil {
		return nil, err
	}
	files := make([]protoreflect.FileDescriptor, len(linked))
	for i, file := range linked {
		files[i] = file
	}
	return descriptors.Closure(files...), nil
}

func openText(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(file, unicode.BOMOverride(transform.Nop)), file}, nil
}
