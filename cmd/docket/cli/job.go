package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/docket/docket/client"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func jobCommand() *cobra.Command {
	var running, wait, noWait bool
	ls := command("ls", "List jobs, newest first", 0, onAccount, func(ctx context.Context, c *call, _ []string) error {
		return list(c, "JOB\tWORK\tSTATE\tSTARTED\tPROGRESS", client.Pages(func(token string) ([]*docketv1.Job, string, error) {
			page, err := c.Jobs.ListJobs(ctx, &docketv1.ListJobsRequest{AccountId: c.account, OnlyRunning: running, PageToken: token})
			return page.GetJobs(), page.GetNextPageToken(), err
		}), func(j *docketv1.Job) string {
			return fmt.Sprintf("%s\t%s\t%s\t%s\t%s", plain(j.GetOperationId()), workText(j), formatJobState(j), when(j.GetStartedAt()), tallyText(j))
		})
	})
	ls.Flags().BoolVar(&running, "running", false, "list only those that are running")
	show := command("show ID", "Show a job with its progress, and what it has skipped or failed on", 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		job, err := c.Job(ctx, c.account, args[0])
		if err == nil && wait {
			return c.follow(ctx, job, true)
		} else if err != nil {
			return err
		}
		return c.printJob(ctx, job)
	})
	show.Flags().BoolVar(&wait, "wait", false, "wait for its end, and fail if it or an entry did")
	retry := command("retry ID", "Start a job for what an earlier one failed on, or left undone", 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		reply, err := c.Jobs.RetryJob(ctx, &docketv1.RetryJobRequest{AccountId: c.account, OperationId: args[0]})
		if err != nil {
			return err
		}
		return c.follow(ctx, reply.GetJob(), !noWait)
	})
	retry.Flags().BoolVar(&noWait, "no-wait", false, "start the job, and leave it running")
	return group("job", "Watch, pause, throttle, cancel and retry long work", ls, show, retry, newJobSetCommand(),
		newJobChangeCommand("pause ID", "Stop a job after the items in progress", func(ctx context.Context, c *call, id string) (jobReply, error) {
			return c.Jobs.PauseJob(ctx, &docketv1.PauseJobRequest{AccountId: c.account, OperationId: id})
		}),
		newJobChangeCommand("resume ID", "Let a paused job continue", func(ctx context.Context, c *call, id string) (jobReply, error) {
			return c.Jobs.ResumeJob(ctx, &docketv1.ResumeJobRequest{AccountId: c.account, OperationId: id})
		}),
		newJobChangeCommand("cancel ID", "End a running job; what it has saved stays", func(ctx context.Context, c *call, id string) (jobReply, error) {
			return c.Jobs.CancelJob(ctx, &docketv1.CancelJobRequest{AccountId: c.account, OperationId: id})
		}))
}

type jobReply interface{ GetJob() *docketv1.Job }

// newJobChangeCommand returns a command that changes the job that its argument names, and prints it.
func newJobChangeCommand(use, short string, change func(ctx context.Context, c *call, id string) (jobReply, error)) *cobra.Command {
	return command(use, short, 1, onAccount, func(ctx context.Context, c *call, args []string) error {
		reply, err := change(ctx, c, args[0])
		if err != nil {
			return err
		}
		return c.printJob(ctx, reply.GetJob())
	})
}

func newJobSetCommand() *cobra.Command {
	var (
		cmd         *cobra.Command
		parallelism int32
		rateLimit   float64
	)
	cmd = newJobChangeCommand("set ID", "Change a running job's parallelism or rate limit", func(ctx context.Context, c *call, id string) (jobReply, error) {
		req := &docketv1.UpdateJobRequest{AccountId: c.account, OperationId: id}
		if cmd.Flags().Changed("parallel") {
			req.Parallelism = &parallelism
		}
		if cmd.Flags().Changed("rate") {
			req.RateLimit = &rateLimit
		}
		return c.Jobs.UpdateJob(ctx, req)
	})
	cmd.Flags().Int32Var(&parallelism, "parallel", 0, "how many `items` to work on at once, up to 64")
	cmd.Flags().Float64Var(&rateLimit, "rate", 0, "the most `items` to start in a second; 0 removes the limit")
	cmd.MarkFlagsOneRequired("parallel", "rate")
	return cmd
}

// await shows a job's progress until it ends.
func (c *call) await(ctx context.Context, job *docketv1.Job) (*docketv1.Job, error) {
	show, done := c.countdown()
	defer done()
	return c.AwaitJob(ctx, job, func(j *docketv1.Job) { show(j.GetSucceeded()+j.GetSkipped()+j.GetFailed(), j.GetTotal()) })
}

// follow shows a job, by default once it has ended. Then it fails unless all went well.
func (c *call) follow(ctx context.Context, job *docketv1.Job, wait bool) error {
	if !wait {
		return c.printJob(ctx, job)
	}
	id := plain(job.GetOperationId())
	job, err := c.await(ctx, job)
	if err != nil {
		fmt.Fprintf(c.errs, "The job goes on: \"docket job show %[1]s --wait\" follows it, and \"docket job cancel %[1]s\" ends it.\n", id)
		return err
	}
	switch err := c.printJob(ctx, job); {
	case err != nil:
		return err
	case job.GetState() == docketv1.JobState_JOB_STATE_FAILED, job.GetState() == docketv1.JobState_JOB_STATE_CANCELLED:
		return fmt.Errorf(`the job did not complete; "docket job retry %s" takes it up again`, id)
	case job.GetFailed() > 0 && job.GetArchive() == "":
		return fmt.Errorf("it has found %s", english.Plural(int(job.GetFailed()), "fault", ""))
	case job.GetFailed() > 0:
		return fmt.Errorf(`%d entries failed; "docket job retry %s" tries those again`, job.GetFailed(), id)
	}
	return nil
}
