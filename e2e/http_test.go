package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

var httpClient = &http.Client{Transport: &http.Transport{}}

func (f *fixture) httpRequest(method, route, id string, body []byte, parameters ...string) *http.Request {
	query := url.Values{"account_id": {f.account}, "datasource_id": {"files"}, "doc_id": {id}}.Encode()
	req := must(http.NewRequestWithContext(f.ctx, method,
		fmt.Sprintf("http://%s/v1/documents:%s?%s", f.config.HTTP.Addr(), route, strings.Join(append(parameters, query), "&")), bytes.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+f.config.Token)
	return req
}

func (f *fixture) send(req *http.Request, headers ...string) *http.Response {
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	response := must(httpClient.Do(req))
	f.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (f *fixture) body(response *http.Response, status int) string {
	f.t.Helper()
	body := string(must(io.ReadAll(response.Body)))
	f.Equal(status, response.StatusCode, "%.300s", body)
	return body
}

func (f *fixture) post(id string, body []byte, parameters ...string) *http.Request {
	return f.httpRequest(http.MethodPost, "upload", id, body, parameters...)
}

func (f *fixture) fetch(id string, parameters ...string) *http.Request {
	return f.httpRequest(http.MethodGet, "download", id, nil, parameters...)
}

func TestHTTPUploadAndReplay(t *testing.T) {
	f := shared(t)
	data := noise(3 * mib)
	upload := func(data []byte) *http.Request {
		return f.post("d", data, "operation_id=op", "title=T", "document_type=scan", "expiry_date=2030-12-31")
	}
	receipt := func(replayed bool) string {
		return fmt.Sprintf(`{"operation_id": "op", "doc_id": "d", "revision": 1, "replayed": %t, "unchanged": false, "size_bytes": %d, "sha256": %q}`,
			replayed, len(data), digest(data))
	}
	f.JSONEq(receipt(false), f.body(f.send(upload(data)), http.StatusOK))
	f.JSONEq(receipt(true), f.body(f.send(upload(data)), http.StatusOK))
	f.JSONEq(receipt(true), f.body(f.send(upload(data), "X-Content-Sha256", strings.ToUpper(digest(data))), http.StatusOK))
	f.Contains(f.body(f.send(upload(noise(3*mib+1))), http.StatusConflict), "OPERATION_ID_REUSED")
	f.Contains(f.body(f.send(f.post("d", data)), http.StatusConflict), "REVISION_CONFLICT")
	f.Contains(f.body(f.send(f.post("d", data, "expected_revision=7")), http.StatusConflict), "REVISION_CONFLICT")
	f.Contains(f.body(f.send(f.post("e", data), "X-Content-Sha256", digest(nil)), http.StatusUnprocessableEntity), "UPLOAD_MISMATCH")

	f.same(f.doc("d", `{"search_metadata": {"title": "T", "document_type": "scan", "expiry_date": "2030-12-31T00:00:00Z"}}`), f.get("d", 0, core))
	f.Equal(digest(data), digest([]byte(f.body(f.send(f.fetch("d")), http.StatusOK))))

	answer, failure := &repov2.UploadDocumentResponse{}, &repov2.ItemError{}
	f.NoError(proto.Unmarshal([]byte(f.body(f.send(f.post("e", nil), "Accept", "application/proto"), http.StatusOK)), answer))
	f.Equal(int64(1), answer.GetSaved().GetAccession().GetRevision())
	refused := f.send(f.post("e", nil), "Accept", "application/proto")
	f.NoError(proto.Unmarshal([]byte(f.body(refused, http.StatusConflict)), failure))
	f.Equal([]any{"10", repov2.Reason_REVISION_CONFLICT}, []any{refused.Header.Get("Grpc-Status"), failure.GetReason()})
	f.holds(2)
}

func TestHTTPUpdateKeepsTheRestOfTheDocument(t *testing.T) {
	f := shared(t)
	f.register(acmeSchema())
	doc := f.doc("d", `{"search_metadata": {"title": "T", "author": "A"}, "structured_data": {`+invoice+`, "total": 1}, "parser_results": {"p": {}}}`)
	doc.Ownership.AccessRules = []*repov2.AccessRule{{Identity: "ops", Access: repov2.Access_ACCESS_READ}}
	f.save(f.request(withFiles(proto.CloneOf(doc),
		&repov2.Blob{BlobId: "original", Data: []byte("old"), Filename: "a.txt"}, &repov2.Blob{BlobId: "note", Data: []byte("note")}), 0))
	must(f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at("d")}))
	f.body(f.send(f.fetch("d")), http.StatusNotFound)

	f.body(f.send(f.post("d", []byte("new"), "expected_revision=2", "title=U")), http.StatusOK)
	doc.SearchMetadata.Title = "U"
	f.same(doc, f.get("d", 0, core, parsed))
	current := f.send(f.fetch("d"))
	f.Equal("new", f.body(current, http.StatusOK))
	f.Equal("attachment; filename=a.txt", current.Header.Get("Content-Disposition"))
	f.Equal("note", f.body(f.send(f.fetch("d", "blob_id=note")), http.StatusOK))
	f.Equal("old", f.body(f.send(f.fetch("d", "revision=1")), http.StatusOK))
}

func TestHTTPBadInputIsNamed(t *testing.T) {
	f := shared(t)
	for parameter, words := range map[string]string{
		"filename=%C3": "filename", "title=%00": "title", "title=%zz": "query", "expected_revision=x": "expected_revision",
		"expiry_date=31/12/2030": "expiry_date", "expect=1": `\"expect\"`, "doc_id=twice": "doc_id", "graph_id=g": "datasource_id",
	} {
		f.Contains(f.body(f.send(f.post("d", []byte("x"), parameter)), http.StatusBadRequest), words)
	}
	f.Contains(f.body(f.send(f.post("", nil)), http.StatusBadRequest), "doc_id")
	f.Contains(f.body(f.send(f.post("d", nil), "X-Content-Sha256", "abc"), http.StatusBadRequest), "X-Content-Sha256")
	f.Contains(f.body(f.send(f.post("d", nil), "Content-Type", "multipart/form-data; boundary=x"), http.StatusBadRequest), "Content-Type")
	for name, value := range map[string]string{"Content-Range": "bytes 0-0/5", "Content-Encoding": "gzip"} {
		f.Contains(f.body(f.send(f.post("d", []byte("x")), name, value), http.StatusBadRequest), name)
	}
	chunked := f.post("d", []byte("x"))
	chunked.ContentLength = -1
	f.Contains(f.body(f.send(chunked), http.StatusLengthRequired), "Content-Length")
	f.body(f.send(f.fetch("d"), "Authorization", ""), http.StatusUnauthorized)
	f.body(f.send(f.fetch("d")), http.StatusNotFound)
	f.Zero(f.count(`operations WHERE account_id = $1`, f.account))
	for _, route := range []string{"healthz", "readyz"} {
		f.body(f.send(must(http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s/%s", f.config.HTTP.Addr(), route), nil))), http.StatusOK)
	}
}

func TestDownloadIsAnAttachmentUnderItsName(t *testing.T) {
	f := shared(t)
	for i, name := range []string{`한글, "é".pdf`, "a\r\nSet-Cookie: x=y"} {
		id := fmt.Sprint(i)
		f.body(f.send(f.post(id, []byte("<script>"), "filename="+url.QueryEscape(name)), "Content-Type", "text/html"), http.StatusOK)
		header := f.send(f.fetch(id)).Header
		disposition, parameters, err := mime.ParseMediaType(header.Get("Content-Disposition"))
		f.NoError(err)
		f.Equal([]string{"attachment", name, "text/html", "nosniff", ""},
			[]string{disposition, parameters["filename"], header.Get("Content-Type"), header.Get("X-Content-Type-Options"), header.Get("Set-Cookie")})
		f.Contains(header.Get("Content-Security-Policy"), "sandbox")
	}
}

func TestHTTPRanges(t *testing.T) {
	f := shared(t)
	f.file("d", []byte("0123456789"))
	f.file("empty", nil)
	for _, c := range []struct {
		asked, answered, body string
		status                int
	}{
		{"10-", "*/10", "", 416}, {"-0", "*/10", "", 416}, {"-20", "0-9/10", "0123456789", 206}, {"5-99", "5-9/10", "56789", 206},
		{"2-3", "2-3/10", "23", 206}, {"-3", "7-9/10", "789", 206}, {"0-1,4-5", "", "0123456789", 200},
	} {
		response := f.send(f.fetch("d"), "Range", "bytes="+c.asked)
		if body := f.body(response, c.status); c.status != 416 {
			f.Equal(c.body, body)
		}
		f.Equal(c.answered, strings.TrimPrefix(response.Header.Get("Content-Range"), "bytes "))
	}
	f.Empty(f.body(f.send(f.fetch("empty")), http.StatusOK))
	f.Empty(f.body(f.send(f.fetch("empty"), "Range", "bytes=-5"), http.StatusOK))

	head := f.send(f.httpRequest(http.MethodHead, "download", "d", nil))
	etag := `"` + digest([]byte("0123456789")) + `"`
	f.Equal([]any{int64(10), etag, "bytes"}, []any{head.ContentLength, head.Header.Get("ETag"), head.Header.Get("Accept-Ranges")})
	f.Empty(f.body(f.send(f.fetch("d"), "If-None-Match", etag), http.StatusNotModified))
	f.Equal("0123456789", f.body(f.send(f.fetch("d"), "Range", "bytes=2-3", "If-Range", `"stale"`), http.StatusOK))
}

// rawUpload writes the head of a request for a body of this size.
func (f *fixture) rawUpload(id, bearer string, size int, more string) *net.TCPConn {
	conn := must(net.Dial("tcp", f.config.HTTP.Addr().String())).(*net.TCPConn)
	f.t.Cleanup(func() { _ = conn.Close() })
	must(fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: docket\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n%s\r\n",
		f.post(id, nil, "operation_id=raw").URL.RequestURI(), bearer, size, more))
	return conn
}

func TestRefusedUploadGetsItsAnswer(t *testing.T) {
	f := shared(t)
	f.file("taken", nil)
	for bearer, status := range map[string]int{"wrong": http.StatusUnauthorized, token: http.StatusConflict} {
		// A client that writes the whole body before it reads anything.
		eager := f.rawUpload("taken", bearer, 10*mib, "")
		_, err := eager.Write(make([]byte, 10*mib))
		f.NoError(err)
		f.True(json.Valid([]byte(f.body(must(http.ReadResponse(bufio.NewReader(eager), nil)), status))))

		// One that asks first is never told to continue.
		polite := f.rawUpload("taken", bearer, 10*mib, "Expect: 100-continue\r\n")
		f.body(must(http.ReadResponse(bufio.NewReader(polite), nil)), status)
	}
	f.Zero(f.count(`objects WHERE account_id = $1 AND size > $2`, f.account, mib))
}

func TestShortHTTPBodySavesNothing(t *testing.T) {
	f := shared(t)
	for _, size := range []int{1000, 2 * mib} {
		conn := f.rawUpload("d", token, size, "")
		must(conn.Write(make([]byte, size/2)))
		f.NoError(conn.CloseWrite())
		f.Contains(f.body(must(http.ReadResponse(bufio.NewReader(conn), nil)), http.StatusBadRequest), "Content-Length")
	}
	f.holds(0)
	f.body(f.send(f.post("d", make([]byte, 2*mib), "operation_id=raw")), http.StatusOK)
}
