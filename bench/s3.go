package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/google/uuid"

	"github.com/docket/docket/client"
	"github.com/docket/docket/e2e/harness"
	s3stack "github.com/docket/docket/internal/storage/backend/s3"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const fileCallers = 16

// onEachPeer lends a store whose stack is a peer's bucket, for one peer after another.
func onEachPeer(ctx context.Context, scratch string, use func(*store, *peer) error) error {
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		dir := filepath.Join(scratch, "on-"+name)
		p, err := startPeer(ctx, name, dir)
		if err != nil {
			return err
		}
		fmt.Printf(" on %s\n", p.Name)
		settings := append(harness.S3Keys, "DOCUMENT_PLATFORM_BLOB_STORE=s3", "DOCKET_S3_BUCKET="+peerBucket, "DOCKET_S3_ENDPOINT="+p.Endpoint)
		err = withStore(ctx, dir, func(s *store) error { return use(s, p) }, settings...)
		if p.Close(); err != nil {
			return err
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}

func s3UploadSpeed(ctx context.Context, scratch string) error {
	f, err := writeSample(scratch)
	if err != nil {
		return err
	}
	return onEachPeer(ctx, scratch, func(s *store, p *peer) error {
		return compare("MiB/s", append(s.uploads(ctx, f, 0.8, 1), contender{"Direct, AWS SDK", 0, speed(1, func() error { return p.upload(ctx, f) })})...)
	})
}

// upload sends the sample with the SDK's default checksums, in parts of the size and number that Docket uses.
func (p *peer) upload(ctx context.Context, f sample) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	bucket, key := aws.String(peerBucket), aws.String(uuid.NewString())
	created, err := p.Client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key, ChecksumAlgorithm: types.ChecksumAlgorithmCrc32})
	if err != nil {
		return err
	}
	parts := make([]types.CompletedPart, (gib+s3stack.PartSize-1)/s3stack.PartSize)
	if err := forEach(ctx, len(parts), s3stack.ConcurrentParts, func(ctx context.Context, i int) error {
		number, offset := aws.Int32(int32(i+1)), int64(i)*s3stack.PartSize
		sent, err := p.Client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: bucket, Key: key, UploadId: created.UploadId, PartNumber: number, Body: io.NewSectionReader(file, offset, min(s3stack.PartSize, gib-offset)),
		})
		if err == nil {
			parts[i] = types.CompletedPart{PartNumber: number, ETag: sent.ETag, ChecksumCRC32: sent.ChecksumCRC32}
		}
		return err
	}); err != nil {
		return err
	}
	_, err = p.Client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: bucket, Key: key, UploadId: created.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return err
}

// s3FileRates saves new files of 1 MiB, and then reads a few hundred at random.
func s3FileRates(ctx context.Context, scratch string) error {
	const files = 256
	noise := make([]byte, mib+files)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	content := func(n int) []byte { return noise[n:][:mib] }
	var sums [files]uint32
	for n := range sums {
		sums[n] = crc32.ChecksumIEEE(content(n))
	}
	saves := func(put func(context.Context, string, []byte) error) func() (float64, error) {
		return throughput(ctx, fileCallers, func(ctx context.Context) error { return put(ctx, uuid.NewString(), content(rand.IntN(files))) })
	}
	buffers := sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, 2*mib)) }}
	reads := func(get func(context.Context, string, io.Writer) error) func() (float64, error) {
		return throughput(ctx, fileCallers, func(ctx context.Context) error {
			n, got := rand.IntN(files), buffers.Get().(*bytes.Buffer)
			defer buffers.Put(got)
			got.Reset()
			if err := get(ctx, strconv.Itoa(n), got); err != nil || crc32.ChecksumIEEE(got.Bytes()) == sums[n] {
				return err
			}
			return fmt.Errorf("file %d came back wrong", n)
		})
	}
	return onEachPeer(ctx, scratch, func(s *store, p *peer) error {
		viaHTTP := func(ctx context.Context, id string, data []byte) error {
			return s.route(ctx, "upload", id, bytes.NewReader(data), mib, io.Discard)
		}
		viaClient := func(ctx context.Context, id string, data []byte) error {
			_, err := s.Upload(ctx, fileHeader(id, new(int64(mib))), bytes.NewReader(data))
			return err
		}
		for _, put := range []func(context.Context, string, []byte) error{viaHTTP, p.put} {
			if err := forEach(ctx, files, fileCallers, func(ctx context.Context, n int) error { return put(ctx, strconv.Itoa(n), content(n)) }); err != nil {
				return err
			}
		}
		if err := compare("/s", contender{"Docket save, client", 0.5, saves(viaClient)}, contender{"Docket save, HTTP", 0.5, saves(viaHTTP)},
			contender{"Direct PUT", 0, saves(p.put)}); err != nil {
			return err
		}
		return compare("/s",
			contender{"Docket read, client", 0.5, reads(func(ctx context.Context, id string, to io.Writer) error {
				_, err := s.Download(ctx, &repov2.ReadBlobRequest{Address: client.Intake(account, "bench", id)}, to, nil)
				return err
			})},
			contender{"Docket read, HTTP", 0.5, reads(func(ctx context.Context, id string, to io.Writer) error {
				return s.route(ctx, "download", id, nil, 0, to)
			})},
			contender{"Direct GET", 0, reads(p.get)})
	})
}

func s3MemoryUse(ctx context.Context, scratch string) error {
	return onEachPeer(ctx, scratch, func(s *store, _ *peer) error { return s.printMemoryUse(ctx) })
}
