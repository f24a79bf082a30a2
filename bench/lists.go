package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const pageRows = 100

// condition is a kind of filter. Each call draws a new value for it.
type condition struct {
	name   string
	filter func(c *corpus, times []*timestamppb.Timestamp) *repov2.DocumentFilter
}

func oneOf(count int) *string { return new(strconv.Itoa(rand.IntN(count))) }

type (
	filter = repov2.DocumentFilter
	times  = []*timestamppb.Timestamp
)

const rareCondition = "a reader of 1 in 1,000"

var conditions = []condition{
	{"none", func(*corpus, times) *filter { return nil }},
	{"id, 1 document", func(c *corpus, _ times) *filter { return &filter{DocId: oneOf(c.size)} }},
	{"title, 1 document", func(c *corpus, _ times) *filter {
		return &filter{Title: &numbered(rand.IntN(c.size)).GetSearchMetadata().Title}
	}},
	{"source URI, 1 document", func(c *corpus, _ times) *filter { return &filter{SourceUri: new("file:///" + *oneOf(c.size))} }},
	{"datasource, all", func(*corpus, times) *filter { return &filter{DatasourceId: new("bench")} }},
	{"owner, all", func(*corpus, times) *filter {
		return &filter{Owner: &repov2.SaveOwner{Owner: &repov2.SaveOwner_Intake{Intake: &repov2.IntakeOwner{DatasourceId: "bench"}}}}
	}},
	{"media type, 1 in 3", func(*corpus, times) *filter { return &filter{SourceMimeType: oneOf(3)} }},
	{"type, 1 in 5", func(*corpus, times) *filter { return &filter{DocumentType: oneOf(5)} }},
	{"connector, 1 in 10", func(*corpus, times) *filter { return &filter{ConnectorId: oneOf(10)} }},
	{"language, 1 in 20", func(*corpus, times) *filter { return &filter{Language: oneOf(20)} }},
	{"metadata, 1 in 100", func(*corpus, times) *filter {
		return &filter{Metadata: []*repov2.MetadataMatch{{Key: "batch", Value: *oneOf(100)}}}
	}},
	{"category, 1 in 300", func(*corpus, times) *filter { return &filter{Category: oneOf(300)} }},
	{"author, 1 in 1,000", func(*corpus, times) *filter { return &filter{Author: oneOf(1000)} }},
	{"type and language, 1 in 100", func(*corpus, times) *filter { return &filter{DocumentType: oneOf(5), Language: oneOf(20)} }},
	{"111 concepts, 1 in 10", func(*corpus, times) *filter {
		return &filter{Concept: &repov2.ConceptFilter{Concept: topic(rand.IntN(10)), Expansion: &repov2.ConceptExpansion{Narrower: true}}}
	}},
	{"expiry in 30 days, 1 in 33", func(*corpus, times) *filter {
		from := firstExpiry + rand.Int64N(expiryDays-30)*day
		return &filter{ExpiresAfter: &timestamppb.Timestamp{Seconds: from}, ExpiresBefore: &timestamppb.Timestamp{Seconds: from + 30*day}}
	}},
	{"commit time, 1 in 10", func(_ *corpus, tenths times) *filter {
		at := rand.IntN(len(tenths) - 1)
		return &filter{CommittedAfter: tenths[at], CommittedBefore: tenths[at+1]}
	}},
	{"needs a part, 1 in 100", func(*corpus, times) *filter { return &filter{NeedsPart: parsed} }},
	{"needs a part, none", func(*corpus, times) *filter { return &filter{NeedsPart: core} }},
	{rareCondition, func(*corpus, times) *filter { return nil }},
}

var sorts = []*repov2.DocumentSort{
	{}, {Field: repov2.DocumentSortField_DOCUMENT_SORT_FIELD_COMMITTED_AT, Descending: true}, {Field: repov2.DocumentSortField_DOCUMENT_SORT_FIELD_TITLE},
}

func listings(ctx context.Context, _ string) error {
	return withCorpus(ctx, 10*corpusSize, func(large *corpus) error {
		return withCorpus(ctx, corpusSize, func(small *corpus) error {
			return errors.Join(unfiltered(ctx, large), filtered(ctx, small, large))
		})
	})
}

// unfiltered has each side list pages that start anywhere. The peers hold a tenth as many objects.
func unfiltered(ctx context.Context, c *corpus) error {
	var tokens []string
	for token := ""; len(tokens) == 0 || token != ""; {
		page, err := c.Documents.ListDocuments(ctx, &repov2.ListDocumentsRequest{AccountId: account, PageSize: 5 * pageRows, PageToken: token})
		if err != nil {
			return err
		}
		tokens, token = append(tokens, token), page.GetNextPageToken()
	}
	contenders := []contender{{"Docket, 32 callers", 2, throughput(ctx, callers, func(ctx context.Context) error {
		page, err := c.Documents.ListDocuments(ctx, &repov2.ListDocumentsRequest{AccountId: account, PageToken: tokens[rand.IntN(len(tokens))]})
		if err == nil && len(page.GetDocuments()) != pageRows {
			return errors.New("a page is not full")
		}
		return err
	})}}
	return withLoadedPeers(ctx, func(all []*peer) error {
		for _, p := range all {
			contenders = append(contenders, c.inTurn(ctx, p, "S3 list", throughput(ctx, callers, func(ctx context.Context) error {
				var page bytes.Buffer
				query := url.Values{"list-type": {"2"}, "max-keys": {strconv.Itoa(pageRows)}, "start-after": {strconv.Itoa(10_000 + rand.IntN(80_000))}}
				if err := p.do(ctx, http.MethodGet, "?"+query.Encode(), nil, &page); err != nil || bytes.Count(page.Bytes(), []byte("<Key>")) == pageRows {
					return err
				}
				return errors.New("a page is not full")
			})))
		}
		return compare("/s", contenders...)
	})
}

// filtered prints one caller's median time for a first page, in each order, at both sizes.
func filtered(ctx context.Context, both ...*corpus) error {
	tenths := map[*corpus]times{}
	for _, c := range both {
		if err := c.warm(ctx); err != nil {
			return err
		}
		for n := 0; n < c.size; n += c.size / 10 {
			manifest, err := c.Manifest(ctx, addressOf(n), 0)
			if err != nil {
				return err
			}
			tenths[c] = append(tenths[c], manifest.GetAccession().GetCommittedAt())
		}
	}
	fmt.Printf("  %-28s %-24s %-24s %s\n", "ms at both sizes; at most 3", "by id", "newest first", "by title")
	for _, kind := range conditions {
		fmt.Printf("  %-28s", kind.name)
		for _, sort := range sorts {
			var samples [2][]float64
			for round := range 2 * *rounds {
				c := both[round%2]
				caller := map[bool]*client.Client{false: c.Client, true: c.rare}[kind.name == rareCondition]
				ms, err := latencyOver(ctx, *span/40, func(ctx context.Context) error {
					page, err := caller.Documents.ListDocuments(ctx, &repov2.ListDocumentsRequest{AccountId: account, Filter: kind.filter(c, tenths[c]), Sort: sort})
					if rows := len(page.GetDocuments()); err == nil && (rows == 0) != (kind.name == "needs a part, none") {
						return fmt.Errorf("%s: a page has %d rows", kind.name, rows)
					}
					return err
				})
				if samples[round%2] = append(samples[round%2], ms); err != nil {
					return err
				}
			}
			small, large := median(samples[0]), median(samples[1])
			fmt.Printf(" %-24s", fmt.Sprintf("%.1f, %.1f: ratio %.1f", small, large, large/small))
		}
		fmt.Println()
	}
	return nil
}
