package api

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// withAddress returns the parameters of a call number, and some more.
func withAddress(own ...string) []string {
	return append([]string{"account_id", "doc_id", "datasource_id", "graph_id", "graph_address_id"}, own...)
}

// query is a route's parameters: each one known, given once, and valid text.
type query struct{ url.Values }

func parseQuery(raw string, known []string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, errs.NewMalformed("query: %v", err)
	}
	for name, given := range values {
		switch {
		case !slices.Contains(known, name):
			return query{}, errs.NewMalformed("query: %q is not one of the parameters %s", name, strings.Join(known, ", "))
		case len(given) > 1:
			return query{}, errs.NewMalformed("%s: it is given %d times", name, len(given))
		case !utf8.ValidString(given[0]):
			return query{}, errs.NewMalformed("%s: it is not valid UTF-8", name)
		}
	}
	return query{values}, nil
}

func (q query) address() (*repov2.NodeAddress, error) {
	address, required := document.Intake(q.Get("account_id"), q.Get("datasource_id"), q.Get("doc_id")), []string{"account_id", "doc_id", "datasource_id"}
	if q.Has("graph_id") || q.Has("graph_address_id") {
		if q.Has("datasource_id") {
			return nil, errs.NewMalformed("datasource_id: give either this, or graph_id with graph_address_id")
		}
		address.GraphId, address.GraphAddressId = q.Get("graph_id"), q.Get("graph_address_id")
		required = []string{"account_id", "doc_id", "graph_id", "graph_address_id"}
	} else if q.Get("datasource_id") != "" {
		// The address would be refused too, but under a name that this caller has not used.
		if err := errs.Validate(&repov2.IntakeOwner{DatasourceId: q.Get("datasource_id")}); err != nil {
			return nil, err
		}
	}
	return address, cmp.Or(q.require(required...), errs.Validate(address))
}

func (q query) require(names ...string) error {
	for _, name := range names {
		if q.Get(name) == "" {
			return errs.NewMalformed("%s: this query parameter is required", name)
		}
	}
	return nil
}

// revision returns a revision number, and 0 if it is not given.
func (q query) revision(name string) (int64, error) {
	if !q.Has(name) {
		return 0, nil
	}
	number, err := strconv.ParseInt(q.Get(name), 10, 64)
	if err != nil || number < 0 {
		return 0, errs.NewMalformed("%s: %q is not a revision number", name, q.Get(name))
	}
	return number, nil
}
