package api

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/platform/errs"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

var (
	// Each may come as a header instead, as X-Entry-Id does for entry_id.
	archiveParameters = []string{
		"account_id", "archive", "entry_id", "rendition", "sub_key", "schema_subject", "module", "operation_id", "expected_version", "expected_sha256",
	}
	entryMetadata = []string{"filename", "title", "source_uri"}
)

func (s *fileRoutes) uploadRendition(x *transport.Exchange) error {
	if err := x.RequireContentLength(); err != nil {
		return err
	}
	c := transport.GetCall(x.Request.Context())
	header, err := renditionHeader(x.Request)
	if c.Request = header; err != nil {
		return err
	}
	reply, err := s.archives.Upload(x.Request.Context(), transport.GetCaller(x.Request.Context()), header, s.server.NewBody(x))
	if err != nil {
		return err
	}
	c.RecordReply(reply)
	x.Writer.Header().Set("X-Operation-Id", reply.GetOperationId())
	x.Writer.Header().Set("X-Replayed", strconv.FormatBool(reply.GetReplayed()))
	x.SendProto(http.StatusOK, reply)
	return nil
}

func renditionHeader(r *http.Request) (*archivev1.UploadRenditionHeader, error) {
	raw := r.URL.RawQuery
	for _, name := range slices.Concat(archiveParameters, entryMetadata) {
		for _, value := range r.Header.Values("X-" + strings.ReplaceAll(name, "_", "-")) {
			raw += "&" + name + "=" + url.QueryEscape(value)
		}
	}
	q, err := parseQuery(raw, slices.Concat(archiveParameters, entryMetadata))
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(entryMetadata, q.Has); at >= 0 {
		return nil, errs.NewMalformed("%s: this route takes bytes alone; PutEntry sets an entry's metadata", entryMetadata[at])
	}
	blob, err := describeBody(r, q)
	if err = cmp.Or(q.require("account_id", "archive", "entry_id"), err); err != nil {
		return nil, err
	}
	if q.Has("expected_sha256") && blob.GetChecksum() != "" && !strings.EqualFold(q.Get("expected_sha256"), blob.GetChecksum()) {
		return nil, errs.NewMalformed("expected_sha256: X-Content-Sha256 states another")
	}
	header := &archivev1.UploadRenditionHeader{
		SizeBytes: blob.SizeBytes,
		Write: &archivev1.EntryWrite{
			Address:     &archivev1.EntryAddress{AccountId: q.Get("account_id"), Archive: q.Get("archive"), EntryId: q.Get("entry_id")},
			OperationId: q.Get("operation_id"), Module: q.Get("module"),
		},
		Rendition: &archivev1.RenditionWrite{
			Key:       &archivev1.RenditionKey{Name: q.Get("rendition"), SubKey: q.Get("sub_key")},
			MediaType: blob.GetMimeType(), SchemaSubject: q.Get("schema_subject"), ExpectedSha256: cmp.Or(q.Get("expected_sha256"), blob.GetChecksum()),
		},
	}
	expected, err := q.revision("expected_version")
	if q.Has("expected_version") {
		header.Write.ExpectedVersion = &expected
	}
	return header, cmp.Or(err, errs.Validate(header))
}
