package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestGatewayTakesJSONAndNamesWhatItRefuses(t *testing.T) {
	f := shared(t)
	f.register(acmeSchema())
	f.save(f.request(f.doc("d", `{"structured_data": {`+invoice+`, "total": 1}}`), 0))
	method := repov2.DocumentService_ListDocuments_FullMethodName
	call := func(status int, body string, headers ...string) string {
		url := "http://" + f.config.HTTP.Addr().String() + "/connect" + method
		req := must(http.NewRequestWithContext(f.ctx, http.MethodPost, url, strings.NewReader(body)))
		return f.body(f.send(req, append([]string{"Authorization", "Bearer " + token, "Content-Type", "application/json"}, headers...)...), status)
	}
	list := fmt.Sprintf(`{"accountId": %q}`, f.account)
	padded := func(size int) string { return list + strings.Repeat(" ", size-len(list)) }

	f.Contains(call(http.StatusOK, list), f.account)
	f.Contains(call(http.StatusOK, padded(4<<20)), f.account)
	f.Contains(call(http.StatusTooManyRequests, padded(4<<20+1)), "4194304")
	f.Contains(call(http.StatusBadRequest, `{}`), "account_id")
	f.Contains(call(http.StatusBadRequest, `{"accountId": `), "MALFORMED_REQUEST")
	f.Contains(call(http.StatusNotImplemented, list, "Content-Encoding", "gzip"), "gzip")
	// A form on another site can send this type without asking.
	call(http.StatusUnsupportedMediaType, list, "Content-Type", "text/plain")

	method = repov2.DocumentService_GetDocument_FullMethodName
	f.Contains(call(http.StatusBadRequest, protojson.Format(&repov2.GetDocumentRequest{Address: f.at("d")})), "ask for protobuf")
}
