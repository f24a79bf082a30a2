package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/storage/backend"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// lifecycleTimes keeps the objects as files, in the revisions of one document.
func lifecycleTimes(ctx context.Context, scratch string) error {
	for _, count := range []int{10_000, 100_000} {
		if err := withStore(ctx, filepath.Join(scratch, fmt.Sprint(count)), func(s *store) error {
			err := s.fillDocument(ctx, "many", count)
			for _, args := range [][]string{
				{"fsck"}, {"reconcile"}, {"move", "--from", "file", "--to", "inline"}, {"move", "--from", "postgres"},
				{"rm", "many", "--datasource", "bench"}, {"purge", "many", "--datasource", "bench", "--reason", "bench"},
			} {
				if err == nil {
					err = s.timeCommand(ctx, count, args)
				}
			}
			return err
		}, "DOCKET_INLINE_THRESHOLD_BYTES=0"); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) fillDocument(ctx context.Context, id string, objects int) error {
	const perRevision = 1000
	_, err := s.Drives.CreateDrive(ctx, &repov2.CreateDriveRequest{AccountId: account, Name: "inline", Stack: backend.Postgres})
	for revision := 0; err == nil && revision < objects/perRevision; revision++ {
		doc := &repov2.Document{DocId: id, Ownership: numbered(0).GetOwnership(), BlobBag: &repov2.BlobBag{}}
		for n := range perRevision {
			doc.BlobBag.Blobs = append(doc.BlobBag.Blobs, &repov2.Blob{BlobId: fmt.Sprint(n), Data: encoded(revision*perRevision + n)})
		}
		err = s.save(ctx, saveOf(doc, int64(revision), core, &repov2.PartSelector{Part: document.Blobs}))
	}
	return err
}

func (s *store) timeCommand(ctx context.Context, count int, args []string) error {
	var took time.Duration
	growth, err := s.dev.MemoryGrowth(func() error {
		start := time.Now()
		out, err := s.command(ctx, args...)
		if took = time.Since(start); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
	fmt.Printf("  %7d objects  %-48s %6.1f s  %4d MiB more memory\n", count, strings.Join(args, " "), took.Seconds(), growth>>20)
	return err
}
