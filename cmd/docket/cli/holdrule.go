package cli

import (
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// formatRule returns a hold's rule as the flags that place it, so that they can be pasted after "hold release".
// Conditions that only the API can give are shown in the same form.
func formatRule(rule *repov2.ListDocumentsRequest) string {
	var args []string
	add := func(flag, value string) { args = append(args, "--"+flag, quoteArgument(value)) }
	scope := &repov2.NodeAddress{AccountId: rule.GetAccountId(), GraphId: rule.GetGraphId()}
	switch node := rule.GetGraphAddressId(); {
	case rule.GetGraphId() == "":
		args = append(args, "--all")
	case node == "":
		add("graph", rule.GetGraphId())
	case document.AtIntake(scope):
		add("datasource", node)
	case document.IsEntry(scope):
		add("archive", node)
	default:
		add("graph", rule.GetGraphId())
		add("node", node)
	}

	filter := rule.GetFilter()
	addText := func(flag, name string) {
		message := filter.ProtoReflect()
		if field := message.Descriptor().Fields().ByName(protoreflect.Name(name)); message.Has(field) {
			add(flag, message.Get(field).String())
		}
	}
	for _, text := range textFlags {
		addText(text.flag, text.field)
	}
	addText("id", "doc_id")
	addText("connector", "connector_id")
	addText("datasource-id", "datasource_id")
	for _, match := range filter.GetMetadata() {
		add("meta", match.GetKey()+"="+match.GetValue())
	}
	addTime := func(flag string, at *timestamppb.Timestamp) {
		if at != nil {
			add(flag, at.AsTime().Format(time.RFC3339Nano))
		}
	}
	addTime("since", filter.GetCommittedAfter())
	addTime("before", filter.GetCommittedBefore())
	addTime("expires-after", filter.GetExpiresAfter())
	addTime("expires-before", filter.GetExpiresBefore())
	if step := filter.GetOwner().GetStep(); step != nil {
		add("step", step.GetModuleId())
	}
	if intake := filter.GetOwner().GetIntake(); intake != nil {
		add("intake-owner", strings.TrimSuffix(intake.GetDatasourceId()+"/"+intake.GetConnectorId(), "/"))
	}
	if part := filter.GetNeedsPart(); part != nil {
		add("needs", document.KeyOf(part).String())
	}
	if concept := filter.GetConcept().GetConcept(); concept != nil {
		add("concept", concept.GetSchemeId()+":"+concept.GetConceptId())
	}
	if filter.GetConcept().GetExpansion().GetNarrower() {
		args = append(args, "--narrower")
	}
	if filter.GetConcept().GetExpansion().GetCloseMatch() {
		args = append(args, "--close-match")
	}
	return strings.Join(args, " ")
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quoteArgument returns a value as one word for a POSIX shell. Control characters stay escaped, as plain has them.
func quoteArgument(value string) string {
	if shellSafe.MatchString(value) {
		return value
	}
	return "'" + strings.ReplaceAll(plain(value), "'", `'\''`) + "'"
}
