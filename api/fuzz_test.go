package api

import (
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// A query is refused as malformed, or gives a call number that keeps its four segments apart.
func FuzzQuery(f *testing.F) {
	f.Add("account_id=a&datasource_id=f&doc_id=%C3%A9+%2F&revision=7")
	f.Add("account_id=a&graph_id=g&graph_address_id=n&doc_id=d%00&doc_id=;")
	f.Fuzz(func(t *testing.T, raw string) {
		refused := func(err error) bool {
			require.True(t, err == nil || errs.From(err).Reason() == repov2.Reason_MALFORMED_REQUEST, "%v", err)
			require.True(t, err == nil || utf8.ValidString(errs.From(err).Item.GetMessage()))
			return err != nil
		}
		q, err := parseQuery(raw, withAddress("revision"))
		if refused(err) {
			return
		}
		if revision, err := q.revision("revision"); !refused(err) {
			require.GreaterOrEqual(t, revision, int64(0))
		}
		if address, err := q.address(); !refused(err) {
			stated, _ := url.ParseQuery(raw)
			require.Equal(t, stated.Get("doc_id"), document.ParseCallNumber(document.CallNumber(address)).GetDocId())
		}
	})
}

// A download sends the bytes that its headers state, all within the file, and always as an attachment.
func FuzzDownload(f *testing.F) {
	f.Add("bytes=2-5", "If-Range", `"sum"`, uint64(10), "a.txt", "text/plain; charset=utf-8")
	f.Add("bytes=-0", "If-None-Match", "*", uint64(1<<40), "é\r\n\".html", "")
	f.Add("bytes=9-,0-1", "If-Match", `"other"`, uint64(0), "", "a/b;c")
	f.Fuzz(func(t *testing.T, ranges, condition, value string, size uint64, name, mediaType string) {
		whole, request := int64(size%(1<<41)), &http.Request{Header: http.Header{}, URL: &url.URL{}}
		request.Header.Set(condition, value)
		request.Header.Set("Range", ranges)
		n := negotiate(request, &read.File{Blob: &repov2.Blob{SizeBytes: &whole, Checksum: "sum", Filename: name, MimeType: mediaType}})
		disposition, _, _ := mime.ParseMediaType(n.header.Get("Content-Disposition"))
		require.Equal(t, "attachment", disposition)
		switch n.status {
		case http.StatusRequestedRangeNotSatisfiable:
		case http.StatusOK:
			require.Equal(t, []int64{0, whole}, []int64{n.offset, n.length})
		case http.StatusPartialContent:
			require.True(t, n.offset >= 0 && n.length > 0 && n.offset+n.length <= whole)
			require.Equal(t, fmt.Sprintf("bytes %d-%d/%d", n.offset, n.offset+n.length-1, whole), n.header.Get("Content-Range"))
		default:
			require.Contains(t, []int{http.StatusNotModified, http.StatusPreconditionFailed}, n.status)
			require.Zero(t, n.length)
		}
	})
}
