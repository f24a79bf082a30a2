// Package s3 is the stack that keeps objects in a bucket of any S3 server. It
// asks of a server only what all of them do, and no write is conditional.
package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/limiter"
	"github.com/docket/docket/internal/platform/tlsconfig"
	"github.com/docket/docket/internal/storage/backend"
)

// Config says where a bucket is, and what the stack may spend on it.
type Config struct {
	Bucket string
	// Region and Endpoint default to those of the usual AWS settings.
	Region, Endpoint string
	// CredentialsRef is "profile:NAME", "env:PREFIX", or empty for the usual AWS credentials.
	CredentialsRef string
	// CreateBucket has the stack make its bucket if there is none at first.
	CreateBucket bool
	// Timeout is how long a request may make no progress.
	Timeout time.Duration
	// Reads and Saves lend the memory for parts in flight.
	Reads, Saves *limiter.Limiter
}

// Stack stores objects in one bucket.
type Stack struct {
	config    Config
	client    *s3.Client
	transport *http.Transport
	// trusted is set once the server has shown that it checks digests.
	trusted atomic.Bool
}

// Close drops the idle connections.
func (s *Stack) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}

// Check asks for the bucket. Until that has gone well once, it also makes sure that the server checks digests.
func (s *Stack) Check(ctx context.Context, prefix string) error {
	_, err := s.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &s.config.Bucket})
	if !s.trusted.Load() {
		if getStatusCode(err) == http.StatusNotFound && s.config.CreateBucket {
			err = s.createBucket(ctx)
		}
		if err == nil {
			err = s.probe(ctx, path.Join(prefix, "probe"))
		}
	}
	return classifyError(err)
}

func (s *Stack) createBucket(ctx context.Context) error {
	input := &s3.CreateBucketInput{Bucket: &s.config.Bucket}
	if options := s.client.Options(); options.BaseEndpoint == nil && options.Region != defaultRegion {
		input.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(options.Region)}
	}
	// On a conflict another copy was first, or the name is someone else's, which the probe finds out.
	if _, err := s.client.CreateBucket(ctx, input); getStatusCode(err) != http.StatusConflict {
		return err
	}
	return nil
}

var errUnchecked error = errs.Literal("the server stored bytes that did not match their Content-MD5")

// probe sends a byte under the digest of another. A sound server refuses it, so the right to write is tested and nothing is written.
func (s *Stack) probe(ctx context.Context, key string) error {
	body, _ := digested([]byte("a"))
	_, digest := digested([]byte("b"))
	_, err := s.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.config.Bucket, Key: &key, Body: body, ContentMD5: digest}, unsigned, expectBadDigest)
	switch {
	case err == nil:
		return errors.Join(errUnchecked, s.Delete(ctx, key))
	case hasCode(err, badDigest...):
		s.trusted.Store(true)
		return nil
	}
	return err
}

// classifyError marks the failures that an operator has to mend, and says which they are.
func classifyError(err error) error {
	var cause string
	switch status := getStatusCode(err); {
	case errors.Is(err, errUnchecked):
		cause = "the server does not check digests"
	case errors.Is(err, errNoCredentials):
		cause = "there are no credentials"
	case tlsconfig.IsFailure(err):
		cause = "the endpoint's TLS is not trusted, or it speaks none (AWS_CA_BUNDLE names other authorities)"
	case status == http.StatusNotFound:
		cause = "the bucket does not exist"
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		cause = "the server refuses the credentials for this bucket"
	case status == http.StatusMovedPermanently || status == http.StatusBadRequest:
		cause = "the bucket's name, region or endpoint is wrong"
	default:
		return err
	}
	return fmt.Errorf("%w: %s (%w)", backend.ErrMisconfigured, cause, err)
}

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode())
}

func getStatusCode(err error) int {
	var reply interface{ HTTPStatusCode() int }
	if errors.As(err, &reply) {
		return reply.HTTPStatusCode()
	}
	return 0
}
