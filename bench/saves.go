package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync/atomic"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/write"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const callers = 32

func saveThroughput(ctx context.Context, scratch string) error {
	return compareSaves(ctx, scratch, "/s", 2.5, func(call func(context.Context) error) func() (float64, error) { return throughput(ctx, callers, call) })
}

func saveLatency(ctx context.Context, scratch string) error {
	return compareSaves(ctx, scratch, "ms", 0.4, func(call func(context.Context) error) func() (float64, error) { return latency(ctx, call) })
}

func compareSaves(ctx context.Context, scratch, unit string, target float64, measure func(func(context.Context) error) func() (float64, error)) error {
	var number atomic.Int64
	next := func() *repov2.SaveDocumentRequest { return saveOf(numbered(int(number.Add(1))), 0, core) }
	return withStore(ctx, scratch, func(s *store) error {
		return s.withPlainSubmitter(ctx, func(plain *write.Submitter) error {
			return compare(unit,
				contender{"Docket", target, measure(func(ctx context.Context) error { return s.save(ctx, next()) })},
				contender{"plain workflow, two activities", 0, measure(func(ctx context.Context) error {
					req := next()
					saved, err := plain.Save(ctx, auth.Operator, req)
					return checkSaved(req, saved, err)
				})})
		})
	})
}

func editLatency(ctx context.Context, scratch string) error {
	const parts, partBytes = 1000, 50 << 10
	random := rand.New(rand.NewPCG(1, 1))
	results := func(id string, count, size int) (doc *repov2.Document, selectors []*repov2.PartSelector) {
		doc = &repov2.Document{DocId: id, SearchMetadata: &repov2.SearchMetadata{}}
		for i := range count {
			doc.SearchMetadata.SemanticResults = append(doc.SearchMetadata.SemanticResults,
				&repov2.SemanticResult{ResultId: strconv.Itoa(i), Text: words(random, size), Data: invoice(random, i)})
			selectors = append(selectors, &repov2.PartSelector{Part: document.Chunks, ResultId: strconv.Itoa(i)})
		}
		return doc, selectors
	}
	return withStore(ctx, scratch, func(s *store) error {
		revisions := map[string]int64{}
		save := func(ctx context.Context, id string, count, size int) error {
			doc, selectors := results(id, count, size)
			revisions[id]++
			return s.save(ctx, saveOf(doc, revisions[id]-1, selectors...))
		}
		if err := save(ctx, "large", parts, partBytes); err != nil {
			return err
		}
		edit := func(id string) func() (float64, error) {
			return latency(ctx, func(ctx context.Context) error { return save(ctx, id, 1, 100) })
		}
		return compare("ms", contender{"Docket, large document", 3, edit("large")}, contender{"Docket, small document", 0, edit("small")})
	})
}
