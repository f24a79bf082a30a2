// Package pagination does keyset paging: page sizes, the byte limit, and tokens that
// are bound to their query.
package pagination

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/errs"
)

const defaultRows = 100

// MaxBytes is the most that a page's rows hold together, unless it has only one.
const MaxBytes = 3 << 20

// ErrToken refuses a token that another query issued, or none.
var ErrToken = errs.NewMalformed("page_token: it was not issued for this listing")

// Request is a paged call.
type Request interface {
	proto.Message
	GetPageSize() int32
	GetPageToken() string
}

// Page is one page of a listing.
type Page struct {
	// After is the key of the last row already listed, and empty on the first page.
	After string
	rows  int
	query []byte
}

// Parse reads a request's size and token. The scope is whatever else selects its rows.
func Parse(request Request, scope string) (Page, error) {
	page, err := ParseBinary(request, scope)
	if err == nil && (!utf8.ValidString(page.After) || strings.Contains(page.After, "\x00")) {
		return Page{}, ErrToken
	}
	return page, err
}

// ParseBinary is Open for keys that need not be text.
func ParseBinary(request Request, scope string) (Page, error) {
	digest := sha256.Sum256([]byte(string(proto.MessageName(request)) + "\x00" + scope))
	page := Page{rows: int(cmp.Or(request.GetPageSize(), defaultRows)), query: digest[:8]}
	if request.GetPageToken() == "" {
		return page, nil
	}
	token, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	after, ours := bytes.CutPrefix(token, page.query)
	page.After = string(after)
	if err != nil || !ours {
		return Page{}, ErrToken
	}
	return page, nil
}

// FetchCount is how many rows to ask for. The extra one shows whether a page follows.
func (p Page) FetchCount() int { return p.rows + 1 }

// NewToken returns the token of the page that follows a key.
func (p Page) NewToken(after string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(string(p.query) + after))
}

// Trim trims the fetched rows to one page, and returns the token of the next, if any.
func Trim[Row proto.Message](p Page, rows []Row, key func(Row) string) ([]Row, string) {
	size := 0
	for i, row := range rows {
		if size += proto.Size(row); i == p.rows || (size > MaxBytes && i > 0) {
			return rows[:i], p.NewToken(key(rows[i-1]))
		}
	}
	return rows, ""
}
