package protosrc

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/jhump/protoreflect/v2/protoprint"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/docket/docket/internal/document/descriptors"
	contract "github.com/docket/docket/proto"
	_ "github.com/docket/docket/proto/docket/v1" // registers our own services' files
)

// Export writes the contract's sources into a folder, with all that they import, and returns their names.
func Export(directory string) (names []string, _ error) {
	var ours []protoreflect.FileDescriptor
	for file := range protoregistry.GlobalFiles.RangeFiles {
		if _, err := fs.Stat(contract.Sources, file.Path()); err == nil {
			ours = append(ours, file)
		}
	}
	for _, file := range descriptors.Closure(ours...).GetFile() {
		text, err := sourceOf(file.GetName())
		path := filepath.Join(directory, filepath.FromSlash(file.GetName()))
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o777)
		}
		if err == nil {
			err = os.WriteFile(path, text, 0o666)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.GetName(), err)
		}
		names = append(names, file.GetName())
	}
	slices.Sort(names)
	return names, nil
}

// sourceOf prints an import from its descriptor, so that it is the very version that this program enforces.
func sourceOf(name string) ([]byte, error) {
	if text, err := contract.Sources.ReadFile(name); err == nil {
		return text, nil
	}
	file, err := protoregistry.GlobalFiles.FindFileByPath(name)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = (&protoprint.Printer{}).PrintProtoFile(file, &text)
	return text.Bytes(), err
}
