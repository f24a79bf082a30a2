package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

var nextSteps = map[repov2.Reason]string{
	repov2.Reason_UNAUTHENTICATED:     `Set DOCKET_TOKEN to the store's token; "docket dev" writes it to the env file in its data folder.`,
	repov2.Reason_ACCOUNT_NOT_BOUND:   `"docket whoami" shows your accounts; choose one with --account or DOCKET_ACCOUNT.`,
	repov2.Reason_WRITE_DENIED:        `"docket grant ls" shows your grants, and "docket access ID" a document's rules.`,
	repov2.Reason_NOT_FOUND:           `Check the id, --datasource and --account; "docket account ls" lists the accounts.`,
	repov2.Reason_DOCUMENT_DELETED:    `"docket log" lists the revisions, --revision reads one, and "docket put --revive" brings the document back.`,
	repov2.Reason_REVISION_CONFLICT:   `Read the document again with "docket show", and expect its current revision.`,
	repov2.Reason_BUDGET_EXHAUSTED:    "Try again when the store is less busy, or raise that setting on it.",
	repov2.Reason_OUTCOME_UNKNOWN:     `Run the same command again, or ask with "docket op".`,
	repov2.Reason_SCHEMA_MISSING:      `Register the type with "docket schema push", and save under a new operation id.`,
	repov2.Reason_SCHEMA_INCOMPATIBLE: "Values of the registered types would decode differently. Keep those fields and add new ones, or pass --allow-breaking; stored values keep their schemas.",
	repov2.Reason_POLICY_REFUSED:      `"docket policy show" prints the policy. Fix the content, and save it under a new operation id.`,
	repov2.Reason_DRIVE_UNUSABLE:      "Mend the bucket or the keys on the store's host, and create the drive again.",
	repov2.Reason_NO_FORMAT:           `"docket archive show" has the evidence, and "docket archive classify --format" declares a format.`,
	repov2.Reason_ARCHIVE_EXISTS:      `"docket archive update" changes its settings.`,
	repov2.Reason_DATA_LOSS:           "The store's log names the damaged object; restore it from a backup.",
}

// Report prints an error with its cause, and what to do next.
func Report(w io.Writer, err error) {
	var remote interface {
		error
		GRPCStatus() *status.Status
	}
	if !errors.As(err, &remote) {
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			fmt.Fprintln(w, "docket:", plain(strings.TrimSpace(line)))
		}
		return
	}
	context, failure := plain(strings.TrimSuffix(err.Error(), remote.Error())), client.Failure(remote)
	if failure != nil {
		fmt.Fprintf(w, "docket: %s%s\n", context, failureText(failure))
		if next := nextStep(failure); next != "" {
			fmt.Fprintln(w, next)
		}
		return
	}
	fmt.Fprintf(w, "docket: %s%s: %s\n", context, remote.GRPCStatus().Code(), plain(remote.GRPCStatus().Message()))
	if remote.GRPCStatus().Code() == codes.Unavailable {
		fmt.Fprintln(w, `The store does not answer. Start it with "docket dev", or check DOCKET_ADDR, DOCKET_TLS and DOCKET_TLS_CA_FILE; then run this again.`)
	}
}

func nextStep(failure *repov2.ItemError) string {
	if next := nextSteps[failure.GetReason()]; next != "" || !failure.GetRecorded() {
		return next
	}
	return "The rejection is recorded under its operation id. Fix the content, and save it under a new one."
}

func failureText(failure *repov2.ItemError) string {
	text := failure.GetReason().String() + ": " + plain(failure.GetMessage())
	if failure.GetReplayed() {
		text += " (replayed)"
	}
	if violations := failure.GetViolations(); len(violations) > 1 {
		for _, v := range violations {
			text += fmt.Sprintf("\n  %s: %s [%s]", plain(v.GetFieldPath()), plain(v.GetMessage()), plain(v.GetRuleId()))
		}
	}
	return text
}

// report prints the failure of one item among many.
func (c *call) report(err error) {
	c.output.Lock()
	defer c.output.Unlock()
	Report(c.errs, err)
}

// hopeless reports whether a failure would meet every later item too.
func hopeless(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.Unauthenticated || code == codes.Canceled ||
		client.Failure(err).GetReason() == repov2.Reason_ACCOUNT_NOT_BOUND
}
