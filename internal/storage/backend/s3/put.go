package s3

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/storage/backend"
)

const (
	maxParts = 10_000
	// joinRate is the slowest that a server is expected to join parts, in bytes a second.
	joinRate = 10 << 20
)

// partSize returns the size of a body's part, counted from 1. Those of a body of unknown size grow, so that 1 TiB fits.
func partSize(size int64, number int) int64 {
	switch {
	case size != backend.UnknownSize:
		return min(size, max(PartSize, (size+maxParts-1)/maxParts))
	case number <= 1000:
		return PartSize
	case number <= 2000:
		return 32 << 20
	}
	return 128 << 20
}

// BufferSize is one part. A Put takes more only where the budget can spare it.
func (*Stack) BufferSize(size int64) int64 { return partSize(size, 1) }

// digested returns a body with its Content-MD5. Every server checks that, where some take a CRC or a SHA-256 and ignore it.
func digested(data []byte) (io.Reader, *string) {
	sum := md5.Sum(data)
	return bytes.NewReader(data), aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

// Put sends a body that fits one part in one request, and a larger one in parts. It holds each in memory, so that it can send it again.
func (s *Stack) Put(ctx context.Context, key string, body io.Reader, size int64) error {
	if !s.trusted.Load() {
		if err := s.Check(ctx, path.Dir(key)); err != nil {
			return err
		}
	}
	source, first := bufio.NewReaderSize(body, 0), newBuffer(s.BufferSize(size), nil)
	data, last, err := fill(source, first)
	if err == nil && !last {
		return (&multipart{Stack: s, key: key, source: source, size: size}).put(ctx, first)
	}
	defer first.free()
	if err != nil {
		return err
	}
	content, digest := digested(data)
	_, err = s.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.config.Bucket, Key: &key, Body: content, ContentMD5: digest}, unsigned)
	return err
}

// fill reads the next part, and looks whether the body ends with it.
func fill(source *bufio.Reader, into buffer) (data []byte, last bool, err error) {
	n, err := backend.Fill(source, into.bytes)
	if err == nil {
		_, err = source.Peek(1)
	}
	if errors.Is(err, io.EOF) {
		return into.bytes[:n], true, nil
	}
	return into.bytes[:n], false, err
}

// multipart is one upload in parts. If it fails, what it leaves is for Delete.
type multipart struct {
	*Stack
	key    string
	source *bufio.Reader
	size   int64

	id    *string
	parts []*types.CompletedPart
	total int64
	// bufferCount counts the buffers. Those that are not being filled or sent wait in idle.
	bufferCount int
	idle        chan buffer
}

func (m *multipart) put(ctx context.Context, first buffer) error {
	created, err := m.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &m.config.Bucket, Key: &m.key})
	if err != nil {
		first.free()
		return err
	}
	m.id, m.bufferCount, m.idle = created.UploadId, 1, make(chan buffer, ConcurrentParts)
	sending, stop := context.WithCancel(ctx)
	defer stop()
	group, sending := errgroup.WithContext(sending)
	if err = m.sendAll(sending, group, first); err != nil {
		stop()
	}
	err = cmp.Or(err, group.Wait())
	if m.freeAll(); err != nil {
		return err
	}
	return m.complete(ctx)
}

// sendAll reads the body while earlier parts travel. It returns the body's error, or the first part's that failed.
func (m *multipart) sendAll(ctx context.Context, group *errgroup.Group, next buffer) (err error) {
	for data, last := next.bytes, false; ; {
		m.send(ctx, group, next, data)
		if last {
			return nil
		}
		if next, err = m.take(partSize(m.size, len(m.parts)+1)); err != nil {
			return err
		}
		if err = context.Cause(ctx); err == nil {
			data, last, err = fill(m.source, next)
		}
		if err != nil {
			m.idle <- next
			return err
		}
	}
}

func (m *multipart) send(ctx context.Context, group *errgroup.Group, held buffer, data []byte) {
	part := &types.CompletedPart{PartNumber: aws.Int32(int32(len(m.parts) + 1))}
	m.parts, m.total = append(m.parts, part), m.total+int64(len(data))
	group.Go(func() error {
		defer func() { m.idle <- held }()
		content, digest := digested(data)
		sent, err := m.client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: &m.config.Bucket, Key: &m.key, UploadId: m.id, PartNumber: part.PartNumber, Body: content, ContentMD5: digest,
		}, unsigned)
		if err == nil {
			part.ETag = sent.ETag
		}
		return err
	})
}

// take returns an idle buffer or a spare one, and otherwise waits for a part to arrive.
func (m *multipart) take(size int64) (buffer, error) {
	if size > partSize(m.size, len(m.parts)) {
		m.freeAll()
		release, err := m.config.Saves.Reserve(size)
		if err != nil {
			return buffer{}, err
		}
		m.bufferCount++
		return newBuffer(size, release), nil
	}
	if len(m.idle) == 0 && m.bufferCount < ConcurrentParts {
		if spare, ok := newOptionalBuffer(m.config.Saves, size); ok {
			m.bufferCount++
			return spare, nil
		}
	}
	return <-m.idle, nil
}

// freeAll waits for the parts in flight.
func (m *multipart) freeAll() {
	for ; m.bufferCount > 0; m.bufferCount-- {
		(<-m.idle).free()
	}
}

// complete joins the parts, and believes only the object. The reply may be an error inside
// a 200, or be lost, after which the retry finds no upload. Nobody else writes this key.
func (m *multipart) complete(ctx context.Context) error {
	parts := make([]types.CompletedPart, len(m.parts))
	for i, part := range m.parts {
		parts[i] = *part
	}
	_, err := m.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &m.config.Bucket, Key: &m.key, UploadId: m.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}, m.withTimeout(m.config.Timeout+time.Duration(m.total/joinRate)*time.Second))
	head, missing := m.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &m.config.Bucket, Key: &m.key})
	if missing != nil {
		return cmp.Or(err, missing)
	}
	if stored := aws.ToInt64(head.ContentLength); stored != m.total {
		return fmt.Errorf("the server made an object of %d bytes from parts of %d", stored, m.total)
	}
	return nil
}
