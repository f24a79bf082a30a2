package search

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/search/index"
	"github.com/docket/docket/internal/search/tokenizer"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	revisionBatchSize = 256
	concurrency       = 8
	// readBytes is about the most text that is held at once, and batchWords the most words, beyond one document's.
	readBytes, batchWords = 16 << 20, 1_500_000
)

// batch is what lands in one transaction, as one segment.
type batch struct {
	// fresh texts have been read, where kept ones are in the index under an earlier revision.
	fresh, kept []*text
	// wordless ones only end what the index has.
	wordless    []*text
	vocabulary  tokenizer.Vocabulary
	occurrences []index.Occurrence
}

// indexDocuments indexes the current revisions of some of an account's documents. With anew it trusts nothing that the index has.
func (x *Indexer) indexDocuments(ctx context.Context, account string, addresses []*repov2.NodeAddress, force bool) error {
	b, seen := &batch{}, map[int64]bool{}
	for some := range slices.Chunk(addresses, revisionBatchSize) {
		revisions, err := x.catalog.TryGetRevisions(ctx, xslices.Map(some, func(a *repov2.NodeAddress) catalog.RevisionRef {
			return catalog.RevisionRef{Viewer: catalog.ProcessViewer, Address: a, Prefetch: true}
		}))
		if err != nil {
			return err
		}
		var texts []*text
		for _, revision := range revisions {
			if revision == nil || revision.IsPurged() || seen[revision.Head.DocumentID] {
				continue
			}
			if revision.Damage != nil {
				x.log.Error("a document cannot be indexed", "cause", errs.From(revision.Damage).Code())
			}
			seen[revision.Head.DocumentID] = true
			texts = append(texts, newText(revision))
		}
		if !force {
			if texts, err = x.skipUnchanged(ctx, b, texts); err != nil {
				return err
			}
		}
		for len(texts) > 0 {
			if texts = x.readTexts(ctx, b, texts); len(b.occurrences) > batchWords {
				if err := x.commitBatch(ctx, account, b); err != nil {
					return err
				}
				b = &batch{}
			}
		}
	}
	return x.commitBatch(ctx, account, b)
}

// skipUnchanged has a batch keep the texts that the index has whole, and returns the others.
func (x *Indexer) skipUnchanged(ctx context.Context, b *batch, texts []*text) (others []*text, _ error) {
	var same []bool
	err := x.db.QueryByKey(ctx, postgres.Into(&same), `
		SELECT ARRAY(
			SELECT (SELECT sources = q.sources AND retry_at IS NULL FROM search_texts WHERE call_number = q.call_number AND revision IS NOT NULL LIMIT 1) IS TRUE
			FROM unnest($1::bytea[], $2::bytea[]) q (call_number, sources))`, getCallNumbers(texts), xslices.Map(texts, func(t *text) []byte { return t.digest }))
	for i, kept := range same {
		if kept {
			b.kept = append(b.kept, texts[i])
		} else {
			others = append(others, texts[i])
		}
	}
	return others, err
}

func getCallNumbers(texts []*text) [][]byte {
	return xslices.Map(texts, func(t *text) []byte { return t.callNumber })
}

// readTexts reads the first few texts into a batch, and returns the rest.
func (x *Indexer) readTexts(ctx context.Context, b *batch, texts []*text) []*text {
	var (
		group errgroup.Group
		count int
		fetch = func(ref object.Ref, length int64) ([]byte, error) { return x.fetcher.fetch(ctx, ref, length) }
	)
	group.SetLimit(concurrency)
	for buffer := int64(readBytes); count < len(texts) && buffer > 0; count++ {
		t := texts[count]
		buffer -= t.size()
		if t.isPrefetched() {
			t.read(fetch)
			continue
		}
		group.Go(func() error {
			t.read(fetch)
			return nil
		})
	}
	_ = group.Wait() // none fails
	// A word with its space has about six bytes. Growing by the word would copy the batch many times over.
	expected := 0
	for _, t := range texts[:count] {
		for _, content := range t.contents {
			expected += len(content) / 5
		}
	}
	if buffer := cap(b.occurrences) - len(b.occurrences); buffer < expected {
		b.occurrences = slices.Grow(b.occurrences, max(min(expected, maxWords), len(b.occurrences)))
	}
	for _, t := range texts[:count] {
		number := uint32(len(b.fresh))
		t.scan(&b.vocabulary, func(ticket tokenizer.Handle, position uint32) {
			b.occurrences = append(b.occurrences, index.Occurrence{Term: ticket, Text: number, Position: position})
		})
		t.contents, t.origins, t.revision.Prefetched = nil, nil, nil
		if t.words > 0 || t.partial {
			b.fresh = append(b.fresh, t)
		} else {
			b.wordless = append(b.wordless, t)
		}
	}
	return texts[count:]
}

// build returns the segment of the fresh texts.
func (b *batch) build(ctx context.Context, db *postgres.DB) ([]index.Block, error) {
	if err := b.vocabulary.Stem(ctx, db); err != nil {
		return nil, err
	}
	for i, o := range b.occurrences {
		if o.Term >= 0 {
			continue
		}
		terms := b.vocabulary.GetTerms(o.Term)
		if b.occurrences[i].Term, o.Term = terms[0], terms[1]; terms[0] != terms[1] {
			b.occurrences = append(b.occurrences, o)
		}
	}
	return index.Build(b.occurrences, xslices.Map(b.fresh, func(t *text) int { return t.words })), nil
}
