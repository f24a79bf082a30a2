package workflows_test

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/activities"
	"github.com/docket/docket/workflows"
)

func replay(history string, save any) error {
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(save, workflow.RegisterOptions{Name: "Save"})
	for _, other := range []any{workflows.Recover, workflows.Rebuild, workflows.ClassifyEntry, workflows.BridgeEntry, workflows.ArchiveJob, workflows.Purge} {
		replayer.RegisterWorkflow(other)
	}
	for _, name := range []string{"Fsck", "Reconcile", "Move", "RebuildJob"} {
		replayer.RegisterWorkflowWithOptions(workflows.ScanJob, workflow.RegisterOptions{Name: name})
	}
	return replayer.ReplayWorkflowHistoryFromJSONFile(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history)
}

// The histories come from a real server: go test ./e2e -record adds those that are missing.
func TestRecordedHistoriesReplay(t *testing.T) {
	histories, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(histories), 6)
	for _, history := range histories {
		require.NoError(t, replay(history, workflows.Save), history)
	}
}

func TestReplayCatchesAChangedWorkflow(t *testing.T) {
	require.Error(t, replay("testdata/save-committed.json", func(ctx workflow.Context, attempt activities.Attempt) (activities.SaveResult, error) {
		if err := workflow.Sleep(ctx, 1); err != nil {
			return activities.SaveResult{}, err
		}
		return workflows.Save(ctx, attempt)
	}))
}
