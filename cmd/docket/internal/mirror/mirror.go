// Package mirror keeps an account in an OCFL storage root, and brings it back. It is the client's half of a transfer.
package mirror

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/internal/ocfl"
)

const (
	streams            = 4
	documentsInAStream = 200
	recordName         = "revision.json"
	// listedFailures is how many an error spells out.
	listedFailures = 20
)

// Summary is what a transfer has done.
type Summary struct {
	Account string `json:"account_id"`
	// Documents counts all that it has come to, with those that needed nothing.
	Documents int64 `json:"documents"`
	Revisions int64 `json:"revisions"`
	Bytes     int64 `json:"bytes"`
	// Removed counts purged documents, and Replaced damaged ones.
	Removed  int64 `json:"removed"`
	Replaced int64 `json:"replaced"`
	Failed   int64 `json:"failed"`
}

// run is one export or import.
type run struct {
	*client.Client
	root     *ocfl.Root
	progress func(Summary)

	mutex    sync.Mutex
	tally    Summary
	failures []error
}

func (r *run) count(change func(*Summary)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change(&r.tally)
	r.progress(r.tally)
}

func (r *run) fail(name string, err error) {
	if failure := client.Failure(err); failure != nil {
		err = errors.New(failure.GetMessage())
	}
	r.count(func(t *Summary) {
		if t.Failed++; t.Failed <= listedFailures {
			r.failures = append(r.failures, fmt.Errorf("%s: %w", name, err))
		}
	})
}

func (r *run) failure() error {
	if len(r.failures) == 0 {
		return nil
	}
	return fmt.Errorf("%s failed, and all the others are done:\n%w", english.Plural(int(r.tally.Failed), "document", ""), errors.Join(r.failures...))
}

// inBatches works on a few batches at once. What is wrong with one document costs only that one, so work must be safe to repeat.
func inBatches[Item any](ctx context.Context, r *run, items iter.Seq2[Item, error], name func(Item) string, work func(context.Context, []Item) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(streams)
	var try func([]Item) error
	try = func(some []Item) error {
		switch err := r.Retry(ctx, func() error { return work(ctx, some) }); {
		case err == nil:
			r.count(func(t *Summary) { t.Documents += int64(len(some)) })
		case ctx.Err() != nil || isFatal(err):
			return err
		case len(some) == 1:
			r.fail(name(some[0]), err)
		default:
			if err := try(some[:len(some)/2]); err != nil {
				return err
			}
			return try(some[len(some)/2:])
		}
		return nil
	}
	var batch []Item
	start := func() {
		some := batch
		group.Go(func() error { return try(some) })
		batch = nil
	}
	for item, err := range items {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return cmp.Or(group.Wait(), err)
		}
		if batch = append(batch, item); len(batch) == documentsInAStream {
			start()
		}
	}
	start()
	return group.Wait()
}

// isFatal reports whether the next document would fail in the same way.
func isFatal(err error) bool {
	return slices.Contains([]codes.Code{codes.Unavailable, codes.Unauthenticated, codes.PermissionDenied, codes.Canceled, codes.Unimplemented}, status.Code(err)) ||
		errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EROFS)
}

// encode returns JSON that is the same on every run, which protojson's spaces are not.
func encode(message proto.Message, indent bool) ([]byte, error) {
	encoded, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if indent {
		err = json.Indent(&text, encoded, "", " ")
	} else {
		err = json.Compact(&text, encoded)
	}
	return append(text.Bytes(), '\n'), err
}
