package api

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// receipt is the answer to an upload, for clients that do not ask for protobuf.
type receipt struct {
	OperationID string `json:"operation_id"`
	DocID       string `json:"doc_id"`
	Revision    int64  `json:"revision"`
	Replayed    bool   `json:"replayed"`
	Unchanged   bool   `json:"unchanged"`
	SizeBytes   int64  `json:"size_bytes"`
	SHA256      string `json:"sha256"`
}

func (s *fileRoutes) upload(x *transport.Exchange) error {
	if err := x.RequireContentLength(); err != nil {
		return err
	}
	c := transport.GetCall(x.Request.Context())
	header, err := s.uploadHeader(x.Request)
	if c.Request = header; err != nil {
		return err
	}
	saved, err := s.submitter.Upload(x.Request.Context(), transport.GetCaller(x.Request.Context()), header, s.server.NewBody(x))
	if err != nil {
		return err
	}
	c.RecordReply(saved)
	x.Writer.Header().Set("X-Replayed", strconv.FormatBool(saved.GetReplayed()))
	if x.AcceptsProto() {
		x.SendProto(http.StatusOK, newUploadReply(saved, x.BodyRequested))
		return nil
	}
	body, err := json.Marshal(receipt{
		OperationID: saved.GetOperationId(), DocID: saved.GetAccession().GetAddress().GetDocId(), Revision: saved.GetAccession().GetRevision(),
		Replayed: saved.GetReplayed(), Unchanged: saved.GetUnchanged(),
		SizeBytes: saved.GetUpload().GetSizeBytes(), SHA256: saved.GetUpload().GetSha256(),
	})
	if err == nil {
		x.Send(http.StatusOK, transport.JSONType, append(body, '\n'))
	}
	return err
}

// uploadHeader turns a request into the header that UploadDocument would get.
func (s *fileRoutes) uploadHeader(r *http.Request) (*repov2.UploadHeader, error) {
	q, err := parseQuery(r.URL.RawQuery,
		withAddress("operation_id", "expected_revision", "blob_id", "filename", "title", "document_type", "expiry_date", "connector_id", "drive"))
	if err != nil {
		return nil, err
	}
	change := document.FileChange{Title: q.Get("title"), DocumentType: q.Get("document_type"), Connector: q.Get("connector_id")}
	if change.Address, err = q.address(); err != nil {
		return nil, err
	}
	if change.Expiry, err = document.ParseDate(q.Get("expiry_date")); err != nil {
		return nil, errs.NewMalformed("expiry_date: %v", err)
	}
	if change.Blob, err = describeBody(r, q); err != nil {
		return nil, err
	}
	expected, err := q.revision("expected_revision")
	if err != nil {
		return nil, err
	}
	_, base, err := document.FindUploadBase(change.Address, &expected, false,
		func(req *repov2.GetDocumentRequest) (*repov2.GetDocumentResponse, error) {
			return s.reader.GetDocument(r.Context(), transport.GetCaller(r.Context()), req)
		},
		func(err error) *repov2.ItemError { return errs.From(err).Item })
	if err != nil {
		return nil, err
	}
	header := change.Header(cmp.Or(q.Get("operation_id"), uuid.NewString()), expected, base)
	header.Save.Drive = q.Get("drive")
	return header, errs.Validate(header)
}

func describeBody(r *http.Request, q query) (*repov2.Blob, error) {
	blob := &repov2.Blob{
		BlobId: q.Get("blob_id"), Filename: q.Get("filename"), SizeBytes: &r.ContentLength,
		MimeType: r.Header.Get("Content-Type"), Checksum: r.Header.Get("X-Content-Sha256"),
	}
	if digest, err := hex.DecodeString(blob.GetChecksum()); err != nil || (len(digest) != 0 && len(digest) != 32) {
		return nil, errs.NewMalformed("X-Content-Sha256: it must be 64 hex digits")
	}
	switch mediaType := strings.ToLower(blob.GetMimeType()); {
	case r.Header.Get("Content-Range") != "":
		return nil, errs.NewMalformed("Content-Range: an upload is the whole file")
	case !strings.EqualFold(cmp.Or(r.Header.Get("Content-Encoding"), "identity"), "identity"):
		return nil, errs.NewMalformed("Content-Encoding: the body is stored as it is sent, so send the file itself")
	case !utf8.ValidString(blob.GetMimeType()):
		return nil, errs.NewMalformed("Content-Type: it is not valid UTF-8")
	case strings.HasPrefix(mediaType, "multipart/form-data"):
		return nil, errs.NewMalformed("Content-Type: the body must be the file itself, not a form; with curl, use --data-binary @FILE or -X POST -T FILE")
	case mediaType == "application/x-www-form-urlencoded":
		blob.MimeType = "" // what curl says of any body that it is not told about
	}
	return blob, nil
}
