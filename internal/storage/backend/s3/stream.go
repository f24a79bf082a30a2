package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/cenkalti/backoff/v7"
)

// stream reads a range in one request, and goes on from where it was if the connection breaks.
// Its errors wrap nothing, since an EOF or an ErrNotExist in them would be taken for lost bytes.
type stream struct {
	*Stack
	ctx         context.Context
	key         string
	offset, end int64
	body        io.ReadCloser
	failures    int
}

func (s *stream) Read(p []byte) (int, error) {
	// The delays are those of the SDK's own retries.
	n, err := backoff.Retry(s.ctx, func() (int, error) { return s.tryRead(p) }, backoff.WithMaxElapsedTime(0))
	return n, backoff.LastError(err)
}

func (s *stream) tryRead(p []byte) (int, error) {
	if s.body == nil {
		if err := s.connect(); err != nil {
			return 0, backoff.Permanent(err)
		}
	}
	n, err := s.body.Read(p)
	s.offset += int64(n)
	if n > 0 {
		s.failures = 0
	}
	if err == nil || errors.Is(err, io.EOF) {
		return n, backoff.Permanent(err)
	}
	s.disconnect()
	if n > 0 {
		return n, nil
	}
	s.failures++
	interrupted := errors.New("the reply broke off: " + err.Error())
	delay, exhausted := getRetryDelay(s.failures, err)
	if exhausted != nil {
		return 0, backoff.Permanent(interrupted)
	}
	return 0, backoff.RetryAfter(delay, interrupted)
}

func (s *stream) connect() error {
	if s.offset >= s.end {
		return io.EOF
	}
	reply, err := s.client.GetObject(s.ctx, &s3.GetObjectInput{
		Bucket: &s.config.Bucket, Key: &s.key, Range: aws.String(fmt.Sprintf("bytes=%d-%d", s.offset, s.end-1)),
	})
	switch {
	case hasCode(err, "NoSuchKey"):
		return fs.ErrNotExist
	case getStatusCode(err) == http.StatusRequestedRangeNotSatisfiable:
		return io.EOF
	case err != nil:
		return errors.New(err.Error())
	}
	whole := reply.ContentRange == nil && s.offset == 0 && aws.ToInt64(reply.ContentLength) <= s.end
	if s.body = reply.Body; !whole && !strings.HasPrefix(aws.ToString(reply.ContentRange), fmt.Sprintf("bytes %d-", s.offset)) {
		s.disconnect()
		return errors.New("the server does not serve ranges")
	}
	return nil
}

func (s *stream) disconnect() {
	if s.body != nil {
		_ = s.body.Close() // what was read has been counted
		s.body = nil
	}
}
