package transport

import (
	"cmp"

	"github.com/docket/docket/internal/platform/errs"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Subject is all that the log and a trace learn of a request.
type Subject struct{ account, operation string }

// truncate bounds what an invalid request puts there.
func (s Subject) truncate() Subject {
	const longest = 800
	return Subject{errs.Truncate(s.account, longest), errs.Truncate(s.operation, longest)}
}

// GetSubject returns the ids that request names.
func GetSubject(request any) (s Subject) {
	switch r := request.(type) {
	case *repov2.UploadDocumentRequest:
		return GetSubject(r.GetHeader())
	case *archivev1.UploadRenditionRequest:
		return GetSubject(r.GetHeader())
	case interface {
		GetSave() *repov2.SaveDocumentRequest
	}:
		return GetSubject(r.GetSave())
	case interface{ GetWrite() *archivev1.EntryWrite }:
		return GetSubject(r.GetWrite())
	case *repov2.SaveDocumentRequest:
		s.account = cmp.Or(r.GetAddress().GetAccountId(), r.GetDocument().GetOwnership().GetAccountId())
	case interface{ GetAccountId() string }:
		s.account = r.GetAccountId()
	case interface{ GetAddress() *repov2.NodeAddress }:
		s.account = r.GetAddress().GetAccountId()
	case interface {
		GetAddress() *archivev1.EntryAddress
	}:
		s.account = r.GetAddress().GetAccountId()
	}
	switch r := request.(type) {
	case interface{ GetOperationId() string }:
		s.operation = r.GetOperationId()
	case interface{ GetPurgeId() string }:
		s.operation = r.GetPurgeId()
	}
	return s
}

// getOutcome returns what a reply says became of a write, or nothing.
func getOutcome(reply any) string {
	switch r := reply.(type) {
	case *repov2.UploadDocumentResponse:
		reply = cmp.Or(r.GetSaved(), r.GetReplayed())
	case *repov2.SaveDocumentsResponse:
		reply = r.GetSaved()
	}
	write, isWrite := reply.(interface{ GetReplayed() bool })
	compared, isCompared := reply.(interface{ GetUnchanged() bool })
	switch {
	case !isWrite || reply == (*repov2.SaveDocumentResponse)(nil):
		return ""
	case write.GetReplayed():
		return "replayed"
	case isCompared && compared.GetUnchanged():
		return "unchanged"
	}
	return "committed"
}
