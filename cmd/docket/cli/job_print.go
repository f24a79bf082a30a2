package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/dustin/go-humanize"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func workText(j *docketv1.Job) string {
	text := strings.TrimSpace(fmt.Sprintf("%s %s %s", strings.ToLower(word(j.GetKind())), plain(j.GetArchive()), plain(j.GetEntryId())))
	if j.GetAutomatic() {
		text += " (automatic)"
	}
	return text
}

func tallyText(j *docketv1.Job) string {
	text := fmt.Sprintf("%d succeeded, %d skipped, %d failed, of %d", j.GetSucceeded(), j.GetSkipped(), j.GetFailed(), j.GetTotal())
	if j.GetBytes() > 0 {
		text += "; " + humanize.IBytes(uint64(j.GetBytes()))
	}
	return text
}

func formatJobState(j *docketv1.Job) string {
	if j.GetActivity().GetPaused() {
		return "PAUSED"
	}
	return word(j.GetState())
}

func (c *call) printJob(ctx context.Context, j *docketv1.Job) error {
	err := c.printTable(j, func(out io.Writer) {
		fmt.Fprintf(out, "Job\t%s\nWork\t%s\nState\t%s\nProgress\t%s\n", plain(j.GetOperationId()), workText(j),
			strings.TrimSuffix(formatJobState(j)+": "+plain(j.GetError().GetMessage()), ": "), tallyText(j))
		if j.GetActivity() != nil {
			writeJobActivity(out, j.GetActivity())
		}
		fmt.Fprintf(out, "Workflow\t%s\n", cmp.Or(j.GetWorkflowUrl(), j.GetWorkflowId()))
		describeResults(out, j.GetOutcome().GetResults())
	})
	// In JSON every row after the job is a failure.
	if err == nil && j.GetSkipped() > 0 && !c.json {
		err = c.printJobItems("SKIPPED", c.ListSkippedItems(ctx, j))
	}
	if err == nil && j.GetFailed() > 0 {
		err = c.printJobItems("FAILED", c.JobFailures(ctx, j))
	}
	return err
}

func writeJobActivity(out io.Writer, activity *docketv1.JobActivity) {
	if activity.GetStage() != "" {
		fmt.Fprintf(out, "Stage\t%s\n", activity.GetStage())
	}
	fmt.Fprintf(out, "Rate\t%.1f a second, %d at once", activity.GetRate(), activity.GetParallelism())
	if activity.GetRateLimit() > 0 {
		fmt.Fprintf(out, ", limited to %g a second", activity.GetRateLimit())
	}
	fmt.Fprintln(out)
	if activity.GetTimeRemaining() != nil {
		fmt.Fprintf(out, "Time left\tabout %s\n", activity.GetTimeRemaining().AsDuration())
	}
	label := "In progress"
	for _, entryID := range activity.GetEntriesInProgress() {
		fmt.Fprintf(out, "%s\t%s\n", label, plain(entryID))
		label = ""
	}
}

func (c *call) printJobItems(heading string, items iter.Seq2[*docketv1.JobFailure, error]) error {
	out := c.out
	defer func() { c.out = out }()
	return list(c, "\n"+heading+"\tREASON", items, func(f *docketv1.JobFailure) string {
		if f.GetAddress() != nil {
			return fmt.Sprintf("%s in account %s\t%s", placeText(f.GetAddress(), 0), plain(f.GetAddress().GetAccountId()), plain(f.GetReason()))
		}
		return plain(f.GetEntryId()) + "\t" + plain(f.GetReason())
	})
}
