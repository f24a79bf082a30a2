package seed

import (
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/cmd/docket/internal/skos"
	"github.com/docket/docket/internal/validation/protosrc"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const topics, subjects = "demo-topics", "demo-subjects"

// WriteSchemes writes the corpus's concept schemes into a folder that a host can mount.
func WriteSchemes(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, id := range []string{topics, subjects} {
		turtle, err := corpus.ReadFile("corpus/" + id + ".ttl")
		if err != nil {
			return err
		}
		scheme, _, err := skos.Import(string(turtle), skos.Options{SchemeID: id, Version: "2026.1"})
		if err != nil {
			return fmt.Errorf("the scheme %s: %w", id, err)
		}
		encoded, err := proto.Marshal(scheme)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, id+".binpb"), encoded, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// register makes the corpus's types known to the account.
func (l *loader) register() (*docketv1.RegisterSchemaResponse, error) {
	dir, err := os.MkdirTemp("", "docket-seed")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "demo.proto"), l.read("demo.proto"), 0o600); err != nil {
		return nil, err
	}
	set, err := protosrc.Compile(l.ctx, dir)
	if err != nil {
		return nil, err
	}
	encoded, err := proto.Marshal(set)
	if err != nil {
		return nil, err
	}
	return l.Schemas.RegisterSchema(l.ctx, &docketv1.RegisterSchemaRequest{AccountId: l.account, DescriptorSet: encoded})
}
