package errs_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestPanicQuotesNothing(t *testing.T) {
	failure := errs.From(errs.CatchPanic(func() error { panic("content") }))
	require.Equal(t, repov2.Reason_INTERNAL, failure.Reason())
	require.NotContains(t, failure.Error()+failure.Code(), "content")
}

func TestInternalErrorLogsItsCausesWithoutContent(t *testing.T) {
	_, parseErr := strconv.Atoi("MARKER")
	_, openErr := os.Open(filepath.Join(t.TempDir(), "MARKER"))
	decodeErr := proto.Unmarshal([]byte("\xffMARKER"), &repov2.Document{})
	for expected, err := range map[string]error{
		"reading a part: open: no such file or directory":   errs.Wrap(openErr, "reading a part"),
		"*fmt.wrapError: *strconv.NumError: invalid syntax": fmt.Errorf("MARKER: %w", parseErr),
		"(unexpected EOF; *errors.errorString)":             errors.Join(io.ErrUnexpectedEOF, errors.New("MARKER")),
		"decoding: *errors.prefixError: protobuf error":     errs.Wrap(decodeErr, "decoding"),
		"*fmt.wrapError: the child has gone":                fmt.Errorf("MARKER: %w", errs.Literal("the child has gone")),
		"querying: SQLSTATE 22P02":                          errs.Wrap(&pgconn.PgError{Code: "22P02", Message: "MARKER"}, "querying"),
	} {
		require.Equal(t, "INTERNAL: "+expected, errs.From(err).Code())
	}
	outOfRange := errs.CatchPanic(func() error { return []error{}[len(t.Name())] })
	require.Contains(t, errs.From(outOfRange).Code(), "panic: runtime error: index out of range")
}

func TestRetryableReasons(t *testing.T) {
	var retryable []string
	for number, name := range repov2.Reason_name {
		if errs.IsRetryable(errs.New(repov2.Reason(number), "")) {
			retryable = append(retryable, name)
		}
	}
	require.ElementsMatch(t, []string{"UNAVAILABLE", "OUTCOME_UNKNOWN", "CANCELLED", "BUDGET_EXHAUSTED"}, retryable)
	require.False(t, errs.IsRetryable(nil))
}
