package s3

import (
	"context"
	"iter"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/docket/docket/internal/platform/errs"
)

var errStuck error = errs.Literal("the server's listing is incomplete: a page does not lead on to the next")

// Keys pages through the bucket. The SDK's paginator takes a page without a token, or with the last one again, for the end.
func (s *Stack) Keys(ctx context.Context, prefix, after string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		input, last := &s3.ListObjectsV2Input{Bucket: &s.config.Bucket, Prefix: &prefix}, after
		if after != "" {
			input.StartAfter = &after
		}
		for {
			page, err := s.client.ListObjectsV2(ctx, input)
			if err != nil {
				yield("", classifyError(err))
				return
			}
			more, token := aws.ToBool(page.IsTruncated), aws.ToString(page.NextContinuationToken)
			if more && (token == "" || token == aws.ToString(input.ContinuationToken)) {
				yield("", errStuck)
				return
			}
			for _, object := range page.Contents {
				if aws.ToString(object.Key) <= last {
					yield("", errStuck)
					return
				}
				if last = *object.Key; !yield(last, nil) {
					return
				}
			}
			if input.ContinuationToken = &token; !more {
				return
			}
		}
	}
}
