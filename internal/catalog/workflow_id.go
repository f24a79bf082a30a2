package catalog

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxWorkflowID is the size of Temporal's SQL column. A longer id hangs on retries.
const maxWorkflowID = 255

// FormatWorkflowID returns kind/account/operation id, with a suffix for any attempt after the first.
// No escaped id has a slash, so a suffix cannot make the id of another key.
func FormatWorkflowID(kind string, key Key, attemptNumber int32) string {
	id := kind + "/" + escapeSegment(key.Account) + "/" + escapeSegment(key.OperationID)
	suffix := ""
	if attemptNumber > 1 {
		suffix = fmt.Sprintf("/attempt-%d", attemptNumber)
	}
	if len(id)+len(suffix) > maxWorkflowID {
		digest := sha256.Sum256([]byte(id))
		suffix = fmt.Sprintf("/%%%%%x%s", digest[:16], suffix) // escaping never gives "%%"
		id = id[:min(len(id), maxWorkflowID-len(suffix))]
	}
	return id + suffix
}

// escapeSegment leaves printable ASCII only, because Temporal's client also sends the id as a gRPC header.
func escapeSegment(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b == '%' || b == '/' || b < ' ' || b > '~' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
