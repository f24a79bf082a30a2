package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/cmd/docket/internal/skos"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

func conceptsCommand() *cobra.Command {
	var (
		options skos.Options
		output  string
	)
	convert := offline("import FILE.ttl", "Turn a SKOS vocabulary in Turtle into a scheme that a host can mount", 1, func(c *call, args []string) error {
		text, err := readText(args[0])
		if err != nil {
			return err
		}
		scheme, outside, err := skos.Import(string(text), options)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		if err := replaceFile(output, func(file io.Writer) error {
			encoded, err := proto.Marshal(scheme)
			if err == nil {
				_, err = file.Write(encoded)
			}
			return err
		}); err != nil {
			return err
		}
		if outside > 0 {
			fmt.Fprintf(c.errs, "left out %d relations to concepts that the file does not define\n", outside)
		}
		return c.print(scheme, schemeText(scheme))
	})
	flags := convert.Flags()
	flags.StringVar(&options.SchemeID, "scheme", "", "the `id` that tags will name the scheme by")
	flags.StringVarP(&output, "output", "o", "", "the `file` to write")
	flags.StringVar(&options.Version, "version", "", "the scheme's `version` (default: a digest of its concepts)")
	flags.BoolVar(&options.WholeIRIs, "whole-iris", false, "take a concept's whole IRI as its id, and not only its last part")
	_, _ = convert.MarkFlagRequired("scheme"), convert.MarkFlagRequired("output") // both exist
	return group("concepts", "Prepare concept schemes", convert)
}

func schemeText(scheme *typesv1.ConceptScheme) string {
	several := 0
	for _, concept := range scheme.GetConcepts() {
		if len(concept.GetBroader()) > 1 {
			several++
		}
	}
	return fmt.Sprintf("scheme %s, version %s: %d concepts, %d with several parents",
		scheme.GetSchemeId(), plain(scheme.GetVersion()), len(scheme.GetConcepts()), several)
}
