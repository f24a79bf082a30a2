package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/docket/docket/temporal"
)

// setOutcome lets operators find a workflow that has not wholly succeeded. A workflow without DocketAccount was
// started in a namespace that lacks the attributes, where an upsert would fail its task for ever.
func setOutcome(ctx workflow.Context, outcome string) {
	if outcome != "" && workflow.GetTypedSearchAttributes(ctx).ContainsKey(temporal.AccountAttribute) {
		_ = workflow.UpsertTypedSearchAttributes(ctx, temporal.OutcomeAttribute.ValueSet(outcome)) // a string always encodes
	}
}
