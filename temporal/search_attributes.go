package temporal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
)

// The search attributes of Docket's workflows.
var (
	AccountAttribute  = sdk.NewSearchAttributeKeyKeyword("DocketAccount")
	DocumentAttribute = sdk.NewSearchAttributeKeyKeyword("DocketDocument")
	ArchiveAttribute  = sdk.NewSearchAttributeKeyKeyword("DocketArchive")
	// OutcomeAttribute is set only on a workflow that has not wholly succeeded.
	OutcomeAttribute = sdk.NewSearchAttributeKeyKeyword("DocketOutcome")
)

var attributeNames = []string{
	AccountAttribute.GetName(), DocumentAttribute.GetName(), ArchiveAttribute.GetName(), OutcomeAttribute.GetName(),
}

const (
	// maxKeywordBytes is the size of a keyword's SQL column. A workflow with a longer one is never listed.
	maxKeywordBytes = 255
	// registrationDelay is the most that a server's caches take to have a new attribute.
	registrationDelay = 5 * time.Second
)

// ShortenKeyword returns value if it fits a keyword, and otherwise its start followed by its SHA-256.
func ShortenKeyword(value string) string {
	if len(value) <= maxKeywordBytes {
		return value
	}
	suffix := fmt.Sprintf("#%x", sha256.Sum256([]byte(value)))
	return strings.ToValidUTF8(value[:maxKeywordBytes-len(suffix)], "") + suffix
}

// EnsureSearchAttributes registers the attributes that a namespace lacks, and returns nil once all can be used.
func EnsureSearchAttributes(ctx context.Context, c client.Client, namespace string) error {
	if err := checkSearchAttributes(ctx, c); !IsInvalidArgument(err) {
		return err
	}
	types := map[string]enums.IndexedValueType{}
	for _, name := range attributeNames {
		types[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	// The server ignores those that exist.
	request := &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: types}
	_, refusal := c.OperatorService().AddSearchAttributes(ctx, request)
	if _, isForbidden := errors.AsType[*serviceerror.PermissionDenied](refusal); isForbidden {
		return refusal
	}
	// Any other refusal may mean that another copy has just registered them.
	_, err := backoff.Retry(ctx, func() (bool, error) { return true, checkSearchAttributes(ctx, c) },
		backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(registrationDelay))
	if err != nil {
		return cmp.Or(refusal, backoff.LastError(err))
	}
	return nil
}

// checkSearchAttributes runs a query that names every attribute, which needs no operator's rights.
func checkSearchAttributes(ctx context.Context, c client.Client) error {
	query := "WorkflowId = 'none' AND " + strings.Join(attributeNames, " = 'none' AND ") + " = 'none'"
	_, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	return err
}

// IsInvalidArgument reports whether Temporal has refused a request as it refuses an unknown search attribute.
func IsInvalidArgument(err error) bool {
	_, isInvalid := errors.AsType[*serviceerror.InvalidArgument](err)
	return isInvalid
}
