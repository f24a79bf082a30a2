package main

import (
	"context"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/activities"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/temporal"
)

const plainQueue = "plain"

// plainSave is a save as one would first write it: two ordinary activities.
func plainSave(ctx workflow.Context, attempt activities.Attempt) error {
	var steps *activities.Saves
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	if err := workflow.ExecuteActivity(ctx, steps.Admit, attempt).Get(ctx, nil); err != nil {
		return err
	}
	return workflow.ExecuteActivity(ctx, steps.Commit, attempt).Get(ctx, nil)
}

// plainRunner starts plainSave in the ordinary way, and waits for its result.
type plainRunner struct{ client.Client }

func (r plainRunner) Start(ctx context.Context, run write.Run) (write.Started, error) {
	started, err := r.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: run.WorkflowID, TaskQueue: plainQueue},
		plainSave, activities.NewAttempt(run.Attempt))
	if err == nil {
		err = started.Get(ctx, nil)
	}
	return write.Started{Wait: func(context.Context) error { return nil }}, err
}

func (plainRunner) GetWorkflowURL(string) string { return "" }

// withPlainSubmitter lends a submitter that does the store's own work, on its Postgres and Temporal, through plainSave.
func (s *store) withPlainSubmitter(ctx context.Context, use func(*write.Submitter) error) error {
	engine, err := temporal.NewClient(temporal.Config{Address: s.dev.Env["DOCKET_TEMPORAL_ADDR"], Namespace: temporal.Namespace}, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer engine.Close()
	services, err := s.openApp(ctx, plainRunner{engine})
	if err != nil {
		return err
	}
	defer services.Close()
	plain := worker.New(engine, plainQueue, worker.Options{})
	plain.RegisterWorkflow(plainSave)
	plain.RegisterActivity(activities.NewSaves(services.Committer, services.Recoverer))
	if err := plain.Start(); err != nil {
		return err
	}
	defer plain.Stop()
	return use(services.Submitter)
}
