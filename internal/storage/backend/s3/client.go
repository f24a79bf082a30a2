package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/docket/docket/internal/platform/tlsconfig"
	"github.com/docket/docket/internal/storage/backend"
)

const (
	defaultRegion = "us-east-1"
	// tries of a request span about a second. One that stalls has used its time, and gets only a second try.
	tries, stalledTries = 5, 2
	firstRetryDelay     = 100 * time.Millisecond
	idleConnections     = 128
)

// badDigest are the codes with which servers refuse a body that changed on its way.
var badDigest = []string{"BadDigest", "InvalidDigest"}

// Open returns the stack in a bucket. It makes no request.
func Open(ctx context.Context, c Config) (*Stack, error) {
	// This finds the usual region, endpoint and authorities. Credentials wait for the time of use.
	usual, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(awshttp.NewBuildableClient()), config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	if err != nil {
		return nil, fmt.Errorf("%w: reading the AWS settings: %w", backend.ErrMisconfigured, err)
	}
	s := &Stack{config: c, transport: usual.HTTPClient.(*awshttp.BuildableClient).GetTransport()}
	s.transport.MaxIdleConns, s.transport.MaxIdleConnsPerHost, s.transport.MaxConnsPerHost = idleConnections, idleConnections, 0
	region := cmp.Or(c.Region, usual.Region, defaultRegion)
	credentials := aws.NewCredentialsCache(reference{c.CredentialsRef, region})
	s.client = s3.NewFromConfig(usual, func(o *s3.Options) {
		o.Region, o.Credentials, o.HTTPClient, o.Logger = region, credentials, watchdog{instrumentedTransport{s.transport}, c.Timeout}, logging.Nop{}
		o.Retryer, o.RetryMaxAttempts, o.HTTPSignerV4 = newRetryer(credentials), 0, freshSigner{}
		if c.Endpoint != "" {
			o.BaseEndpoint = &c.Endpoint
		}
		// Few servers but Amazon's have a host name for each bucket, or take the SDK's trailing checksums and chunked bodies.
		o.UsePathStyle = o.BaseEndpoint != nil
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
	})
	return s, nil
}

func newRetryer(credentials *aws.CredentialsCache) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		// The SDK's quota of retries would stay empty for a while after an outage.
		o.MaxAttempts, o.RateLimiter, o.Backoff = tries, ratelimit.None, retry.BackoffDelayerFunc(getRetryDelay)
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			switch {
			case errors.Is(err, errNoCredentials) || tlsconfig.IsFailure(err):
				return aws.FalseTernary
			case getStatusCode(err) == http.StatusForbidden || hasCode(err, "ExpiredToken"):
				credentials.Invalidate() // the keys may have been rotated
				return aws.TrueTernary
			case errors.Is(err, errStalled) || hasCode(err, badDigest...) || getStatusCode(err) == http.StatusTooManyRequests:
				return aws.TrueTernary
			}
			return aws.UnknownTernary
		})}, o.Retryables...)
	})
}

// getRetryDelay returns the time to wait after a failed try, or the error if there is to be no other.
func getRetryDelay(try int, err error) (time.Duration, error) {
	if try >= tries || (try >= stalledTries && errors.Is(err, errStalled)) {
		return 0, err
	}
	most := firstRetryDelay << max(try-1, 0)
	return most - rand.N(most/2), nil
}

// unsigned spares the SDK a SHA-256 of the body. The signature covers Content-MD5, and that covers the body.
var unsigned = s3.WithAPIOptions(signer.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)

// expectBadDigest keeps the refusal that a probe asks for from being retried.
func expectBadDigest(o *s3.Options) { o.Retryer = probeRetryer{o.Retryer} }

type probeRetryer struct{ aws.Retryer }

func (r probeRetryer) IsErrorRetryable(err error) bool {
	return !hasCode(err, badDigest...) && r.Retryer.IsErrorRetryable(err)
}

// withTimeout is for a request that a server may work on in silence for long.
func (s *Stack) withTimeout(limit time.Duration) func(*s3.Options) {
	return func(o *s3.Options) { o.HTTPClient = watchdog{instrumentedTransport{s.transport}, limit} }
}
