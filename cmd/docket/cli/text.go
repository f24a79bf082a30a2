package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/timestamppb"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// plain returns a user's text so that it cannot steer the terminal or break a table.
func plain(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Bidi_Control) || r == unicode.ReplacementChar
	}) {
		return strconv.Quote(text)
	}
	return text
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func when(at *timestamppb.Timestamp) string { return at.AsTime().Format(time.RFC3339) }

func ownerText(owner *repov2.SaveOwner) string {
	if step := owner.GetStep(); step != nil {
		return "step " + plain(step.GetModuleId())
	}
	return "datasource " + plain(owner.GetIntake().GetDatasourceId())
}

func verdictText(a *repov2.Accession) string {
	if a.GetTombstone() {
		return strings.TrimSuffix("deleted: "+plain(a.GetTombstoneReason()), ": ")
	}
	return strings.TrimPrefix(a.GetValidationStatus().String(), "VALIDATION_STATUS_")
}

// receipt is the reply to a save or to a delete.
type receipt interface {
	GetOperationId() string
	GetAccession() *repov2.Accession
	GetReplayed() bool
	GetUnchanged() bool
}

func receiptText(verb string, r receipt) string {
	a := r.GetAccession()
	return receiptLine(verb, a.GetAddress().GetDocId(), fmt.Sprint("revision ", a.GetRevision()), r.GetOperationId(), r.GetReplayed(), r.GetUnchanged())
}

func receiptLine(verb, id, number, operation string, replayed, unchanged bool) string {
	switch {
	case replayed:
		verb = "replayed"
	case unchanged:
		verb = "unchanged"
	}
	return strings.TrimSuffix(fmt.Sprintf("%-9s %s  %s  operation %s", verb, plain(id), number, plain(operation)), "  operation ")
}
