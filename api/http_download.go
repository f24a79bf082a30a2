package api

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func (s *fileRoutes) download(x *transport.Exchange) error {
	q, err := parseQuery(x.Request.URL.RawQuery, withAddress("revision", "blob_id"))
	if err != nil {
		return err
	}
	req := &repov2.ReadBlobRequest{BlobId: q.Get("blob_id")}
	if req.Address, err = q.address(); err != nil {
		return err
	}
	if req.Revision, err = q.revision("revision"); err != nil {
		return err
	}
	transport.GetCall(x.Request.Context()).Request = req
	if err := errs.Validate(req); err != nil {
		return err
	}
	file, err := s.reader.FindFile(x.Request.Context(), transport.GetCaller(x.Request.Context()), req)
	if err != nil {
		return err
	}
	answer := negotiate(x.Request, file)
	if answer.status == http.StatusRequestedRangeNotSatisfiable {
		x.Writer.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", file.Blob.GetSizeBytes()))
		return errs.New(repov2.Reason_RANGE_NOT_SATISFIABLE, "Range: it selects none of the file's %d bytes", file.Blob.GetSizeBytes())
	}
	// The headers wait for the first verified bytes, so that damage there still gets a status of its own.
	respond := func() {
		if !x.HeadersSent {
			x.HeadersSent = true
			maps.Copy(x.Writer.Header(), answer.header)
			x.Writer.WriteHeader(answer.status)
		}
	}
	if x.Request.Method != http.MethodHead {
		out := s.server.NewStallWriter(x.Writer)
		err = s.reader.ReadFileRange(x.Request.Context(), file, answer.offset, answer.length, func(piece []byte) error {
			respond()
			if _, err := out.Write(piece); err != nil {
				return errs.New(repov2.Reason_CANCELLED, "the client stopped reading")
			}
			return nil
		})
	}
	if err == nil {
		respond()
	}
	return err
}

// negotiation is the answer to a download, short of its bytes.
type negotiation struct {
	header         http.Header
	status         int
	offset, length int64
}

func (n *negotiation) Header() http.Header         { return n.header }
func (n *negotiation) WriteHeader(status int)      { n.status = status }
func (n *negotiation) Write(p []byte) (int, error) { return len(p), nil }

// negotiate has net/http settle ranges and conditions, by putting the request to it as a HEAD.
func negotiate(r *http.Request, file *read.File) *negotiation {
	blob := file.Blob
	name := cmp.Or(blob.GetFilename(), path.Base(file.Accession.GetAddress().GetDocId()))
	mediaType, parameters, _ := mime.ParseMediaType(blob.GetMimeType())
	n := &negotiation{header: http.Header{
		"Content-Type":        {cmp.Or(mime.FormatMediaType(mediaType, parameters), "application/octet-stream")},
		"Content-Disposition": {mime.FormatMediaType("attachment", map[string]string{"filename": name})},
		"Etag":                {`"` + blob.GetChecksum() + `"`},
		"Cache-Control":       {"private, no-cache"},
		"X-Content-Sha256":    {blob.GetChecksum()},
		"X-Revision":          {strconv.FormatInt(file.Accession.GetRevision(), 10)},
	}}
	head := r.Clone(r.Context())
	head.Method = http.MethodHead
	// Several ranges at once get the whole file, as HTTP allows; so do other units, and any range of an empty file.
	if asked := head.Header.Get("Range"); !strings.HasPrefix(asked, "bytes=") || strings.Contains(asked, ",") || blob.GetSizeBytes() == 0 {
		head.Header.Del("Range")
	}
	http.ServeContent(n, head, "", time.Time{}, io.NewSectionReader(nil, 0, blob.GetSizeBytes()))
	n.length, _ = strconv.ParseInt(n.header.Get("Content-Length"), 10, 64)
	if n.status == http.StatusPartialContent {
		_, _ = fmt.Sscanf(n.header.Get("Content-Range"), "bytes %d-", &n.offset)
		if n.length == 0 {
			n.status = http.StatusRequestedRangeNotSatisfiable
		}
	}
	return n
}
