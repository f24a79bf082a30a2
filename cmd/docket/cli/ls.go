package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

// textFlags are the flags for lookup fields that hold text, with the field's name in a filter and in SearchMetadata.
var textFlags = []struct{ flag, field, about string }{
	{"title", "title", "title"}, {"type", "document_type", "document type"}, {"source-uri", "source_uri", "source URI"},
	{"mime-type", "source_mime_type", "source media type"}, {"language", "language", "language"},
	{"author", "author", "author"}, {"category", "category", "category"},
}

// textFlag adds a flag that sets a message's field of text.
func textFlag(flags *pflag.FlagSet, name, usage string, message protoreflect.Message, field string) {
	flags.Func(name, usage, func(value string) error {
		message.Set(message.Descriptor().Fields().ByName(protoreflect.Name(field)), protoreflect.ValueOfString(value))
		return checkUTF8(value)
	})
}

func dateFlag(flags *pflag.FlagSet, name, usage string, into **timestamppb.Timestamp) {
	flags.Func(name, usage, func(value string) (err error) {
		if *into, err = document.ParseDate(value); value == "" {
			return errors.New("it is empty")
		}
		return err
	})
}

func metaFlag(flags *pflag.FlagSet, usage string, set func(key, value string)) {
	flags.Func("meta", usage, func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("it is not KEY=VALUE")
		}
		set(key, value)
		return checkUTF8(pair)
	})
}

// filterFlags adds a flag for each condition of a listing, and returns what gives the filter.
func filterFlags(flags *pflag.FlagSet) func() (*repov2.DocumentFilter, error) {
	filter, expansion := &repov2.DocumentFilter{}, &repov2.ConceptExpansion{}
	for _, text := range textFlags {
		textFlag(flags, text.flag, "exactly this `"+text.about+"`", filter.ProtoReflect(), text.field)
	}
	textFlag(flags, "id", "exactly this document `id`", filter.ProtoReflect(), "doc_id")
	textFlag(flags, "connector", "exactly this `connector`", filter.ProtoReflect(), "connector_id")
	metaFlag(flags, "a `KEY=VALUE` of metadata; may be repeated", func(key, value string) {
		filter.Metadata = append(filter.Metadata, &repov2.MetadataMatch{Key: key, Value: value})
	})
	dateFlag(flags, "since", "committed on or after this `date`", &filter.CommittedAfter)
	dateFlag(flags, "before", "committed before this `date`", &filter.CommittedBefore)
	dateFlag(flags, "expires-after", "expiring on or after this `date`", &filter.ExpiresAfter)
	dateFlag(flags, "expires-before", "expiring before this `date`", &filter.ExpiresBefore)
	flags.Func("step", "last saved for the step of this `module`", func(module string) error {
		filter.Owner = &repov2.SaveOwner{Owner: &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: module}}}
		return checkUTF8(module)
	})
	flags.Func("needs", "lacking this `part`, or having it from before a raw file; named as show names it", func(name string) (err error) {
		filter.NeedsPart, err = document.ParseSelector(name)
		return err
	})
	flags.Func("concept", "tagged with this `SCHEME:CONCEPT`", func(name string) error {
		scheme, concept, ok := strings.Cut(name, ":")
		if filter.Concept = (&repov2.ConceptFilter{Concept: &typesv1.ConceptRef{SchemeId: scheme, ConceptId: concept}, Expansion: expansion}); !ok {
			return errors.New("it is not SCHEME:CONCEPT")
		}
		return checkUTF8(name)
	})
	flags.BoolVar(&expansion.Narrower, "narrower", false, "with --concept, its descendants too")
	flags.BoolVar(&expansion.CloseMatch, "close-match", false, "with --concept, close matches too")
	return func() (*repov2.DocumentFilter, error) {
		if filter.Concept == nil && (expansion.GetNarrower() || expansion.GetCloseMatch()) {
			return nil, errors.New("--narrower and --close-match widen --concept, which is not given")
		}
		return filter, nil
	}
}

func lsCommand() *cobra.Command {
	var (
		req     = &repov2.ListDocumentsRequest{Sort: &repov2.DocumentSort{}}
		filter  func() (*repov2.DocumentFilter, error)
		all     bool
		archive string
	)
	cmd := command("ls", "List the current documents that meet every condition", 0, onAccount, func(ctx context.Context, c *call, _ []string) (err error) {
		if archive != "" {
			req.GraphId, req.GraphAddressId = document.ArchivePrefix+c.account, archive
		}
		if req.AccountId = c.account; all || req.GetGraphId() != "" {
			req.DatasourceId = ""
		}
		if req.Filter, err = filter(); err != nil {
			return err
		}
		return c.listDocuments(ctx, req)
	})
	flags := cmd.Flags()
	flags.StringVar(&req.DatasourceId, "datasource", "files", "the datasource whose intake to list")
	flags.StringVar(&req.GraphId, "graph", "", "a pipeline graph to list instead")
	flags.StringVar(&req.GraphAddressId, "node", "", "with --graph, one of its nodes")
	flags.BoolVar(&all, "all", false, "list the whole account instead")
	flags.StringVar(&archive, "archive", "", "an archive to list instead")
	cmd.MarkFlagsMutuallyExclusive("datasource", "graph", "all", "archive")
	flags.BoolVar(&req.IncludeTombstoned, "deleted", false, "list deleted documents too")
	filter = filterFlags(flags)
	flags.Func("sort", "the `field` to order by: id (the default), committed or title", func(field string) error {
		at, known := map[string]repov2.DocumentSortField{"id": 0, "committed": 1, "time": 1, "title": 2}[strings.ToLower(field)]
		if req.Sort.Field = at; !known {
			return errors.New("choose id, committed or title")
		}
		return nil
	})
	flags.BoolVar(&req.Sort.Descending, "desc", false, "reverse the order")
	return cmd
}

func (c *call) listDocuments(ctx context.Context, req *repov2.ListDocumentsRequest) error {
	heading, placed := "REVISION\tCOMMITTED\tTYPE\tTITLE", req.GetDatasourceId() == "" && req.GetGraphAddressId() == ""
	if placed {
		heading = "GRAPH\tNODE\t" + heading
	}
	return list(c, "ID\t"+heading, c.List(ctx, req), func(row *repov2.ListedDocument) string {
		cells := []string{
			plain(row.GetAddress().GetDocId()), fmt.Sprint(row.GetRevision()), when(row.GetCommittedAt()),
			plain(row.GetLookup().GetDocumentType()), plain(row.GetLookup().GetTitle()),
		}
		if row.GetTombstone() {
			cells[1] += " (deleted)"
		}
		if placed {
			cells = slices.Insert(cells, 1, plain(row.GetAddress().GetGraphId()), plain(row.GetAddress().GetGraphAddressId()))
		}
		return strings.Join(cells, "\t")
	})
}
