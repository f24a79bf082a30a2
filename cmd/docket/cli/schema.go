package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/validation/protosrc"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func schemaCommand() *cobra.Command {
	var (
		importPaths   []string
		allowBreaking bool
	)
	push := command("push PATH", "Register a .proto file, a folder of them, or a descriptor set", 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		set, err := descriptorSet(ctx, args[0], importPaths)
		if err != nil {
			return err
		}
		reply, err := c.Schemas.RegisterSchema(ctx, &docketv1.RegisterSchemaRequest{AccountId: c.account, DescriptorSet: set, AllowBreaking: allowBreaking})
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		verb := "registered"
		if reply.GetUnchanged() {
			verb = "unchanged"
		}
		return c.print(reply, fmt.Sprintf("%s %s\n  %s", verb, reply.GetDescriptorSha256(), strings.Join(reply.GetTypeNames(), "\n  ")))
	})
	push.Flags().StringArrayVarP(&importPaths, "include", "I", nil, "another `folder` to look for imports in; may be repeated")
	push.Flags().BoolVar(&allowBreaking, "allow-breaking", false, "accept a change under which stored values would decode differently")
	return group("schema", "Register and list an account's message types, and export Docket's own", push,
		offline("export DIR", "Write the API's .proto files, with their imports, for other languages", 1, exportSchemas),
		command("ls", "List the registered types, each with its newest schema", 0, onAccount, listSchemas))
}

func descriptorSet(ctx context.Context, path string, importPaths []string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || (!info.IsDir() && filepath.Ext(path) != ".proto") {
		return os.ReadFile(path)
	}
	set, err := protosrc.Compile(ctx, path, importPaths...)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(set)
}

func listSchemas(ctx context.Context, c *call, _ []string) error {
	schemas := client.Pages(func(token string) ([]*repov2.SchemaReference, string, error) {
		page, err := c.Schemas.ListSchemas(ctx, &docketv1.ListSchemasRequest{AccountId: c.account, PageToken: token})
		return page.GetSchemas(), page.GetNextPageToken(), err
	})
	return list(c, "TYPE\tSCHEMA", schemas, func(s *repov2.SchemaReference) string { return s.GetTypeName() + "\t" + s.GetDescriptorSha256() })
}

func exportSchemas(c *call, args []string) error {
	names, err := protosrc.Export(args[0])
	for _, name := range names {
		err = cmp.Or(err, c.print(wrapperspb.String(name), name))
	}
	return err
}
