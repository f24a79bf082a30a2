package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// sample is a file of 1 GiB of random bytes.
type sample struct {
	path, sha256 string
	crc          uint32
}

func writeSample(scratch string) (sample, error) {
	file, err := os.Create(filepath.Join(scratch, "sample"))
	if err != nil {
		return sample{}, err
	}
	sha, crc := sha256.New(), crc32.NewIEEE()
	_, err = io.CopyN(io.MultiWriter(file, sha, crc), rand.NewChaCha8([32]byte{}), gib)
	return sample{file.Name(), hex.EncodeToString(sha.Sum(nil)), crc.Sum32()}, errors.Join(err, file.Sync(), file.Close())
}

func withSample(ctx context.Context, scratch string, use func(*store, sample) error) error {
	f, err := writeSample(scratch)
	if err != nil {
		return err
	}
	return withStore(ctx, scratch, func(s *store) error { return use(s, f) })
}

// speed times some moves of 1 GiB.
func speed(moves int, move func() error) func() (float64, error) {
	return func() (float64, error) {
		start := time.Now()
		for range moves {
			if err := move(); err != nil {
				return 0, err
			}
		}
		return float64(moves) * (gib / mib) / time.Since(start).Seconds(), nil
	}
}

var routes = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}

func (s *store) route(ctx context.Context, route, id string, body io.Reader, size int64, to io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet,
		fmt.Sprintf("%s/v1/documents:%s?account_id=%s&datasource_id=bench&doc_id=%s", s.dev.Env["DOCKET_HTTP_URL"], route, account, id), body)
	if err != nil {
		return err
	}
	if body != nil {
		req.Method, req.ContentLength = http.MethodPost, size
	}
	req.Header.Set("Authorization", "Bearer "+s.dev.Env["DOCKET_TOKEN"])
	return exchange(routes, req, to)
}

// send opens the sample for an upload, and checks that the receipt has its digest.
func (f sample) send(upload func(*os.File) (receipt string, err error)) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	receipt, err := upload(file)
	if err == nil && !strings.Contains(receipt, f.sha256) {
		return fmt.Errorf("the receipt has another digest: %s", receipt)
	}
	return err
}

func (s *store) put(ctx context.Context, id string, f sample) error {
	return f.send(func(file *os.File) (string, error) {
		saved, err := s.PutFile(ctx, client.Intake(account, "bench", id), file, client.PutOptions{})
		return saved.GetUpload().GetSha256(), err
	})
}

// uploads returns the two ways to upload the sample.
func (s *store) uploads(ctx context.Context, f sample, target float64, moves int) []contender {
	return []contender{
		{"Docket, client", target, speed(moves, func() error { return s.put(ctx, uuid.NewString(), f) })},
		{"Docket, HTTP", target, speed(moves, func() error {
			return f.send(func(file *os.File) (string, error) {
				var receipt bytes.Buffer
				err := s.route(ctx, "upload", uuid.NewString(), file, gib, &receipt)
				return receipt.String(), err
			})
		})},
	}
}

func uploadSpeed(ctx context.Context, scratch string) error {
	const moves = 2 // each stays on disk until the row ends
	return withSample(ctx, scratch, func(s *store, f sample) error {
		return compare("MiB/s", append(s.uploads(ctx, f, 0.9, moves), contender{"dd conv=fsync", 0, speed(moves, func() error {
			return exec.CommandContext(ctx, "dd", "if="+f.path, "of="+filepath.Join(scratch, uuid.NewString()), "bs=1048576", "conv=fsync").Run()
		})})...)
	})
}

func downloadSpeed(ctx context.Context, scratch string) error {
	const moves = 8
	return withSample(ctx, scratch, func(s *store, f sample) error {
		if err := s.put(ctx, "sample", f); err != nil {
			return err
		}
		chunk := make([]byte, mib)
		return compare("MiB/s",
			contender{"Docket, HTTP", 0.7, speed(moves, func() error {
				crc := crc32.NewIEEE()
				buffered := bufio.NewWriterSize(crc, mib/4)
				if err := errors.Join(s.route(ctx, "download", "sample", nil, 0, buffered), buffered.Flush()); err != nil || crc.Sum32() == f.crc {
					return err
				}
				return errors.New("the file came back wrong")
			})},
			contender{"Docket, client, which hashes again", 0.4, speed(moves, func() error {
				_, err := s.Download(ctx, &repov2.ReadBlobRequest{Address: client.Intake(account, "bench", "sample")}, io.Discard, nil)
				return err
			})},
			contender{"SHA-256 on one core", 0, speed(moves, func() error {
				digest := sha256.New()
				for range gib / mib {
					digest.Write(chunk)
				}
				return nil
			})})
	})
}

func fileHeader(id string, size *int64) *repov2.UploadHeader {
	doc := &repov2.Document{DocId: id, BlobBag: &repov2.BlobBag{Blobs: []*repov2.Blob{{BlobId: "original", SizeBytes: size}}}}
	return &repov2.UploadHeader{Save: saveOf(doc, 0, &repov2.PartSelector{Part: repov2.DocumentPart_DOCUMENT_PART_BLOBS}), BlobId: "original"}
}

func memoryUse(ctx context.Context, scratch string) error {
	return withStore(ctx, scratch, func(s *store) error { return s.printMemoryUse(ctx) })
}

func (s *store) printMemoryUse(ctx context.Context) error {
	move := func(size int64) error {
		header := fileHeader(uuid.NewString(), nil)
		if _, err := s.Upload(ctx, header, io.LimitReader(rand.NewChaCha8([32]byte{}), size)); err != nil {
			return err
		}
		_, err := s.Download(ctx, &repov2.ReadBlobRequest{Address: header.GetSave().GetAddress()}, io.Discard, nil)
		return err
	}
	// Idle is after one small file, which pages the program in, and once Temporal has finished starting.
	if err := move(100 << 10); err != nil {
		return err
	}
	time.Sleep(5 * time.Second)
	growth, err := s.dev.MemoryGrowth(func() error { return move(4 * gib) })
	if err == nil {
		fmt.Printf("  %-34s %9.1f MiB more than idle, target under 64\n", "Docket", float64(growth)/mib)
	}
	return err
}
