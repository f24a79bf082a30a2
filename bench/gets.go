package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const corpusSize = 100_000

func getThroughput(ctx context.Context, _ string) error {
	// Every reply is checked, by a sum that costs both sides next to nothing.
	bodySums, objectSums := make([]uint32, corpusSize), make([]uint32, corpusSize)
	for n := range corpusSize {
		bodySums[n], objectSums[n] = crc32.ChecksumIEEE([]byte(numbered(n).GetSearchMetadata().GetBody())), crc32.ChecksumIEEE(encoded(n))
	}
	random := func(sums []uint32, get func(context.Context, int) ([]byte, error)) func() (float64, error) {
		return throughput(ctx, callers, func(ctx context.Context) error {
			n := rand.IntN(corpusSize)
			content, err := get(ctx, n)
			if err == nil && crc32.ChecksumIEEE(content) != sums[n] {
				return fmt.Errorf("document %d came back wrong", n)
			}
			return err
		})
	}
	return withCorpus(ctx, corpusSize, func(c *corpus) error {
		contenders := []contender{
			{"Docket, GetDocument", 2, random(bodySums, func(ctx context.Context, n int) ([]byte, error) {
				got, err := c.Documents.GetDocument(ctx, &repov2.GetDocumentRequest{Address: addressOf(n)})
				return []byte(got.GetDocument().GetSearchMetadata().GetBody()), err
			})},
			{"Docket, ReadDocuments", 4, func() (float64, error) { return c.readMany(ctx, bodySums) }},
		}
		return withLoadedPeers(ctx, func(all []*peer) error {
			for _, p := range all {
				contenders = append(contenders, c.inTurn(ctx, p, "S3 GET", random(objectSums, func(ctx context.Context, n int) ([]byte, error) {
					got := bytes.NewBuffer(make([]byte, 0, documentBytes+bytes.MinRead))
					err := p.get(ctx, strconv.Itoa(n), got)
					return got.Bytes(), err
				})))
			}
			return compare("/s", contenders...)
		})
	})
}

// readMany returns how many documents a second one stream at a time reads.
func (c *corpus) readMany(ctx context.Context, bodySums []uint32) (float64, error) {
	const stretch = 20_000
	count, start := 0, time.Now()
	for time.Since(start) < *span {
		numbers, requests := rand.Perm(corpusSize), make([]*repov2.ReadDocumentRequest, stretch)
		for i := range requests {
			requests[i] = &repov2.ReadDocumentRequest{Address: addressOf(numbers[i])}
		}
		for got, err := range c.ReadMany(ctx, requests) {
			if n := numbers[count%stretch]; err != nil || crc32.ChecksumIEEE([]byte(got.GetDocument().GetSearchMetadata().GetBody())) != bodySums[n] {
				return 0, errors.Join(err, fmt.Errorf("document %d came back wrong", n))
			}
			count++
		}
	}
	return float64(count) / time.Since(start).Seconds(), nil
}

// withLoadedPeers lends the peers with the corpus in their buckets.
func withLoadedPeers(ctx context.Context, use func([]*peer) error) error {
	return withPeers(ctx, *cache, func(all []*peer) error {
		for _, p := range all {
			if err := once(p.Name, func() error {
				return forEach(ctx, corpusSize, callers, func(ctx context.Context, n int) error { return p.put(ctx, strconv.Itoa(n), encoded(n)) })
			}); err != nil {
				return err
			}
		}
		return use(all)
	})
}

func encoded(number int) []byte {
	content, _ := proto.MarshalOptions{Deterministic: true}.Marshal(numbered(number)) // its text is ASCII
	return content
}

// once loads a corpus unless an earlier run has.
func once(name string, load func() error) error {
	mark := filepath.Join(*cache, name+".loaded")
	if _, err := os.Stat(mark); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	log.Printf("  loading %s", name)
	if err := load(); err != nil {
		return fmt.Errorf("loading %s: %w", name, err)
	}
	return os.WriteFile(mark, nil, 0o600)
}
