package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	typesv1 "github.com/docket/docket/proto/ai/protomolt/proto/types/v1"
)

const (
	// Concepts 0 to 9 each have ten children, and those ten more. Documents are tagged with the last kind.
	firstLeaf, concepts = 110, 1110
	day, expiryDays     = 24 * 60 * 60, 1000
	firstExpiry         = 22_000 * day
	rareReader          = "bindings: [{principal: rare, account_ids: [dev]}]"
)

var parsed = &repov2.PartSelector{Part: document.Parsed}

func topic(n int) *typesv1.ConceptRef {
	return &typesv1.ConceptRef{SchemeId: "topics", ConceptId: strconv.Itoa(n)}
}

func topics() *typesv1.ConceptScheme {
	scheme := &typesv1.ConceptScheme{SchemeId: "topics"}
	for n := range concepts {
		if scheme.Concepts = append(scheme.Concepts, &typesv1.Concept{ConceptId: strconv.Itoa(n)}); n >= 10 {
			scheme.Concepts[n].Broader = []string{strconv.Itoa(n/10 - 1)}
		}
	}
	return scheme
}

// listed returns the save of a numbered document with every lookup field. One in 1,000 is the rare reader's, and one in 100 is not parsed.
func listed(number int) *repov2.SaveDocumentRequest {
	doc, random := numbered(number), rand.New(rand.NewPCG(uint64(number), 1))
	oneOf := func(count int) string { return strconv.Itoa(random.IntN(count)) }
	f := doc.GetSearchMetadata()
	f.DocumentType, f.SourceMimeType, f.Language, f.Author, f.Category = oneOf(5), oneOf(3), oneOf(20), oneOf(1000), oneOf(300)
	f.SourceUri, f.ExpiryDate = "file:///"+doc.GetDocId(), &timestamppb.Timestamp{Seconds: firstExpiry + random.Int64N(expiryDays*day)}
	doc.Ownership.ConnectorId = oneOf(10)
	if random.IntN(1000) == 0 {
		doc.Ownership.AccessRules = []*repov2.AccessRule{{Identity: "principal:rare", Access: repov2.Access_ACCESS_READ}}
	}
	tag, _ := proto.Marshal(topic(firstLeaf + random.IntN(concepts-firstLeaf))) // its text is ASCII
	doc.StructuredData.Value = protowire.AppendBytes(protowire.AppendTag(doc.GetStructuredData().GetValue(), 5, protowire.BytesType), tag)
	save := saveOf(doc, 0, core)
	if random.IntN(100) > 0 {
		save.Writes = append(save.Writes, &repov2.PartWrite{Selector: parsed, Action: repov2.WriteAction_WRITE_ACTION_EMPTY})
	}
	return save
}

// corpus is a store of listed documents that is kept between runs.
type corpus struct {
	*store
	size int
	rare *client.Client
}

func withCorpus(ctx context.Context, size int, use func(*corpus) error) error {
	return withCorpusOf(ctx, fmt.Sprint("docket-", size), size, listed, use)
}

func withCorpusOf(ctx context.Context, name string, size int, save func(int) *repov2.SaveDocumentRequest, use func(*corpus) error) error {
	dir := filepath.Join(*cache, name)
	token, entry := auth.GenerateToken("rare")
	scheme, err := proto.Marshal(topics())
	write := func(name string, content []byte) string {
		err = errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	settings := []string{
		"DOCUMENT_PLATFORM_CONCEPT_SCHEMES=" + write("topics.binpb", scheme), "PROTOMOLT_ACCOUNT_BINDINGS=" + write("bindings.yaml", []byte(rareReader)),
		"PROTOMOLT_ACCESS_POLICY=" + write("policy.yaml", fmt.Appendf(nil, "principals: [{name: rare, token_sha256: %q}]", entry.GetTokenSha256())),
	}
	if err != nil {
		return err
	}
	return withStore(ctx, dir, func(s *store) error {
		rare, err := client.New(client.Config{Address: s.dev.Env["DOCKET_ADDR"], Token: token})
		if err != nil {
			return err
		}
		defer rare.Close()
		if err := once(name, func() error {
			return s.stream(ctx, func(yield func(*repov2.SaveDocumentRequest) bool) {
				for n, more := 0, true; more && n < size; n++ {
					more = yield(save(n))
				}
			})
		}); err != nil {
			return err
		}
		if err := s.indexed(ctx); err != nil {
			return err
		}
		return use(&corpus{s, size, rare})
	}, settings...)
}

// warm reads the listing's tables into the page cache. A cell is too short to do that itself, and would time the disk.
func (c *corpus) warm(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, c.dev.Env["DOCKET_DATABASE_URL"])
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `CREATE EXTENSION IF NOT EXISTS pg_prewarm; SELECT pg_prewarm(oid, 'read') FROM pg_class WHERE relname ~ '^(entries|postings)'`)
	return err
}
