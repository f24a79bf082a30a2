package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// stream creates documents over one bulk stream, and checks every answer.
func (s *store) stream(ctx context.Context, saves iter.Seq[*repov2.SaveDocumentRequest]) error {
	group, ctx := errgroup.WithContext(ctx)
	stream, err := s.Documents.SaveDocuments(ctx)
	if err != nil {
		return err
	}
	var sent, answered int
	group.Go(func() error {
		for save := range saves {
			if sent++; stream.Send(&repov2.SaveDocumentsRequest{Save: save}) != nil {
				break
			}
		}
		return stream.CloseSend()
	})
	group.Go(func() error {
		for ; ; answered++ {
			reply, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err := checkSaved(nil, reply.GetSaved(), err); err != nil {
				return fmt.Errorf("%w %v", err, reply.GetError())
			}
		}
	})
	if err := group.Wait(); err != nil || sent == answered {
		return err
	}
	return fmt.Errorf("%d of %d saves were answered", answered, sent)
}

func bulkSaves(ctx context.Context, scratch string) error {
	var number atomic.Int64
	next := func() *repov2.SaveDocumentRequest { return saveOf(numbered(int(number.Add(1))), 0, core) }
	return withStore(ctx, scratch, func(s *store) error {
		saver := s.NewSaver(ctx)
		defer saver.Close()
		stream := func() error {
			start := time.Now()
			return s.stream(ctx, func(yield func(*repov2.SaveDocumentRequest) bool) {
				for more := true; more && time.Since(start) < *span; {
					more = yield(next())
				}
			})
		}
		// The clock stops when the index has caught up.
		rate := func(save, settle func() error) (float64, error) {
			start, first := time.Now(), number.Load()
			err := cmp.Or(save(), settle())
			return float64(number.Load()-first) / time.Since(start).Seconds(), err
		}
		indexed := func() error { return s.indexed(ctx) }
		contenders := []contender{
			{"Docket, SaveDocuments", 2, func() (float64, error) { return rate(stream, indexed) }},
			{"Docket, saver, 128 goroutines", 1.5, func() (float64, error) {
				return rate(func() error {
					_, err := throughput(ctx, 128, func(ctx context.Context) error {
						saved, err := saver.Save(ctx, next())
						return checkSaved(nil, saved, err)
					})()
					return err
				}, indexed)
			}},
			{"SaveDocuments, indexer held back", 2, func() (perSecond float64, _ error) {
				err := s.withoutIndexer(ctx, func() (err error) {
					perSecond, err = rate(stream, func() error { return nil })
					return err
				})
				return perSecond, err
			}},
		}
		return withPeers(ctx, scratch, func(all []*peer) error {
			for _, p := range all {
				if err := p.put(ctx, "ready", nil); err != nil {
					return err
				}
				contenders = append(contenders, s.inTurn(ctx, p, "S3 PUT", throughput(ctx, callers, func(ctx context.Context) error {
					n := int(number.Add(1))
					return p.put(ctx, strconv.Itoa(n), encoded(n))
				})))
			}
			return compare("/s", contenders...)
		})
	})
}

// treePut times the whole command. Each run stores the files under new names.
func treePut(ctx context.Context, scratch string) error {
	const files = 10_000
	root, runs := filepath.Join(scratch, "tree"), 0
	name := func(n int) string { return fmt.Sprintf("%d/%d.bin", n%100, n) }
	for n := range files {
		path := filepath.Join(root, name(n))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, encoded(n), 0o600)); err != nil {
			return err
		}
	}
	rate := func(put func(run string) error) func() (float64, error) {
		return func() (float64, error) {
			runs++
			start := time.Now()
			err := put(fmt.Sprint("run-", runs))
			return files / time.Since(start).Seconds(), err
		}
	}
	return withStore(ctx, scratch, func(s *store) error {
		contenders := []contender{{"Docket, put of a tree", 1.5, rate(func(run string) error {
			out, err := s.command(ctx, "put", root, "--datasource", run)
			if err == nil && !strings.Contains(string(out), fmt.Sprint("\n", files, " stored")) {
				return errors.New("not every file was stored")
			}
			return cmp.Or(err, s.indexed(ctx))
		})}}
		return withPeers(ctx, scratch, func(all []*peer) error {
			for _, p := range all {
				if err := p.put(ctx, "ready", nil); err != nil {
					return err
				}
				contenders = append(contenders, s.inTurn(ctx, p, "S3 PUT", rate(func(run string) error {
					return forEach(ctx, files, callers, func(ctx context.Context, n int) error {
						content, err := os.ReadFile(filepath.Join(root, name(n)))
						if err != nil {
							return err
						}
						return p.put(ctx, run+"/"+name(n), content)
					})
				})))
			}
			return compare("/s", contenders...)
		})
	})
}
