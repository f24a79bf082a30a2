package search

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/storage/object"
)

// The indexer gives a read this long, and a second for each so many bytes. Then it leaves the stack alone for a while.
const (
	readTimeout, slowestRead = 5 * time.Second, 2 << 20
	stallCooldown            = time.Minute
)

var errStalled = errs.NewUnavailable("storage", "a stack has stalled")

// TextFetcher reads the objects that hold text, and skips a stack that has timed out.
type TextFetcher struct {
	catalog *catalog.Catalog
	objects *object.Store
	log     *slog.Logger
	// stalled maps each stack that has timed out to the time until which it is skipped.
	stalled sync.Map
}

// NewTextFetcher returns a fetcher, which an Indexer and a Searcher share.
func NewTextFetcher(cat *catalog.Catalog, objects *object.Store, log *slog.Logger) *TextFetcher {
	return &TextFetcher{catalog: cat, objects: objects, log: log}
}

// fetch returns the start of an object. A stack that hangs costs the indexer one wait a minute, and not one for each document.
func (f *TextFetcher) fetch(ctx context.Context, ref object.Ref, length int64) ([]byte, error) {
	var stack string
	if ref.Unverified == nil {
		live, _, err := f.catalog.LocateObject(ctx, ref.ID, 0, 0)
		if err != nil {
			return nil, err
		} else if live != nil {
			stack = live.Stack
		}
	}
	if until, known := f.stalled.Load(stack); known && time.Now().Before(until.(time.Time)) {
		return nil, errStalled
	}
	if stack != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, readTimeout+time.Duration(length/slowestRead)*time.Second, errStalled)
		defer cancel()
	}
	data, err := readRange(ctx, f.objects, ref, 0, length)
	if err != nil && errors.Is(context.Cause(ctx), errStalled) {
		f.log.Warn("a stack is too slow for the indexer, which tries it again in a minute", "stack", stack)
		f.stalled.Store(stack, time.Now().Add(stallCooldown))
	}
	return data, err
}

// readRange returns some verified bytes of an object.
func readRange(ctx context.Context, objects *object.Store, ref object.Ref, offset, length int64) (data []byte, _ error) {
	if ref.Size <= object.ChunkSize {
		whole, err := objects.ReadAll(ctx, []object.Ref{ref})
		if err != nil {
			return nil, err
		}
		return whole[0][offset:][:length], nil
	}
	data = make([]byte, 0, length)
	err := objects.ReadRange(ctx, ref, offset, length, 2, func(piece []byte) error {
		data = append(data, piece...)
		return nil
	})
	return data, err
}
