package activities_test

import (
	"bytes"
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/docket/docket/activities"
	"github.com/docket/docket/internal/platform/errs"
)

func TestFailuresAreReducedToCodes(t *testing.T) {
	for code, step := range map[string]func() error{
		"INTERNAL: *errors.errorString": func() error { return errors.New("MARKER") },
		"INTERNAL: panic":               func() error { panic("MARKER") },
		"MALFORMED_REQUEST":             func() error { return errs.NewMalformed("MARKER") },
		"UNAVAILABLE: 57P01":            func() error { return errs.NewUnavailable("MARKER", "57P01") },
	} {
		var (
			logged bytes.Buffer
			suite  testsuite.WorkflowTestSuite
		)
		logger := slog.New(slog.NewTextHandler(&logged, nil))
		suite.SetLogger(log.NewStructuredLogger(logger))
		env := suite.NewTestActivityEnvironment().SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{activities.NewRedactor(logger)}})
		env.RegisterActivityWithOptions(step, activity.RegisterOptions{Name: "step"})
		_, err := env.ExecuteActivity("step")

		var failure *temporal.ApplicationError
		require.ErrorAs(t, err, &failure)
		require.Equal(t, code, failure.Message())
		require.Equal(t, failure.Type() != "UNAVAILABLE", failure.NonRetryable())
		require.NotContains(t, err.Error()+logged.String(), "MARKER")
	}
}
