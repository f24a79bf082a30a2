package listing_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres/pgtest"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// parseRequest parses a listing, which is of the fixture's account unless text names another.
func parseRequest(text string) *repov2.ListDocumentsRequest {
	req := &repov2.ListDocumentsRequest{}
	apptest.Must(req, prototext.Unmarshal([]byte(text), req))
	req.AccountId = cmp.Or(req.GetAccountId(), apptest.Account)
	return req
}

// listPages returns the rows of a listing as a client decodes them, and requires each page but the last to be full.
func listPages(f *apptest.Fixture, caller *auth.Caller, req *repov2.ListDocumentsRequest) (rows []*repov2.ListedDocument) {
	req = proto.CloneOf(req)
	for {
		page := &repov2.ListDocumentsResponse{}
		f.NoError(proto.Unmarshal(apptest.Must(proto.Marshal(apptest.Must(f.Lister.List(f.Ctx, caller, req)))), page))
		rows = append(rows, page.GetDocuments()...)
		req.PageToken = page.GetNextPageToken()
		if req.GetPageToken() == "" {
			return rows
		}
		f.Len(page.GetDocuments(), int(cmp.Or(req.GetPageSize(), 100)))
	}
}

func listIDs(f *apptest.Fixture, text string) string {
	getDocID := func(row *repov2.ListedDocument) string { return row.GetAddress().GetDocId() }
	return strings.Join(xslices.Map(listPages(f, auth.Operator, parseRequest(text)), getDocID), " ")
}

func TestListingsAgreeWithAModel(t *testing.T) {
	f := apptest.New(t)
	f.CreateAccount("other")
	populate(f, "other", 20)
	all, reader, random, filled := populate(f, apptest.Account, 300), auth.RestoreCaller("reader", apptest.Account, []string{document.FoldIdentity("readers")}), rand.New(rand.NewPCG(3, 4)), 0
	for range 250 {
		req := parseRequest(fmt.Sprintf(`filter {} include_tombstoned: %t sort {field: %d descending: %t}`, random.IntN(2) == 0, random.IntN(3), random.IntN(2) == 0))
		caller, expected := auth.Operator, slices.DeleteFunc(slices.Clone(all), func(k modelDocument) bool { return k.GetTombstone() && !req.GetIncludeTombstoned() })
		if random.IntN(4) == 0 {
			caller, expected = reader, slices.DeleteFunc(expected, func(k modelDocument) bool {
				return k.doc.GetOwnership().GetAccessRules()[0].GetAccess() != repov2.Access_ACCESS_READ
			})
		}
		// A second condition on one field takes the first one's place, so that one is left out.
		var tests []func(modelDocument) bool
		for range random.IntN(3) {
			before, trial := proto.CloneOf(req), parseRequest(`filter {}`)
			seed := random.Uint64()
			drawCondition(rand.New(rand.NewPCG(seed, 0)), all, trial)
			overlaps := before.GetGraphId() != "" && trial.GetGraphId() != ""
			for field := range trial.GetFilter().ProtoReflect().Range {
				overlaps = overlaps || before.GetFilter().ProtoReflect().Has(field)
			}
			if !overlaps {
				tests = append(tests, drawCondition(rand.New(rand.NewPCG(seed, 0)), all, req))
			}
		}
		for _, test := range tests {
			expected = slices.DeleteFunc(expected, func(k modelDocument) bool { return !test(k) })
		}
		slices.SortFunc(expected, func(a, b modelDocument) int {
			byCall := cmp.Compare(document.CallNumber(a.GetAddress()), document.CallNumber(b.GetAddress()))
			first := []int{byCall, a.GetCommittedAt().AsTime().Compare(b.GetCommittedAt().AsTime()),
				cmp.Compare(a.doc.GetSearchMetadata().GetTitle(), b.doc.GetSearchMetadata().GetTitle())}[req.GetSort().GetField()]
			return cmp.Or(map[bool]int{false: first, true: -first}[req.GetSort().GetDescending()], byCall)
		})
		req.PageSize = int32(1 + len(expected)/(1+random.IntN(5)))
		got := listPages(f, caller, req)
		f.Len(got, len(expected), "%v", req)
		for i, row := range got {
			f.EqualProto(expected[i].GetAddress(), row.GetAddress())
			f.Equal(expected[i].GetRevision(), row.GetRevision())
			f.EqualProto(expected[i].GetCommittedAt(), row.GetCommittedAt())
			f.Equal(expected[i].doc.GetSearchMetadata().GetMetadata(), row.GetLookup().GetMetadata())
			f.Equal(expected[i].GetTombstone(), row.GetLookup() == nil)
		}
		filled += min(len(expected), 1)
	}
	f.Greater(filled, 150)
}

// Small pages of a condition that few meet are found by sorting its postings.
func TestSmallPagesAgreeWithOneLargeOne(t *testing.T) {
	f := apptest.New(t)
	since := populate(f, apptest.Account, 300)[7].GetCommittedAt().AsTime()
	for _, filter := range []string{`author: "2"`, fmt.Sprintf(`author: "3" committed_before {seconds: %d nanos: %d}`, since.Unix(), since.Nanosecond()+1)} {
		for order := range 6 {
			listing := fmt.Sprintf(`filter {%s} sort {field: %d descending: %t}`, filter, order/2, order%2 == 0)
			all := listIDs(f, listing)
			f.Greater(strings.Count(all, " "), 5)
			f.Equal(all, listIDs(f, listing+` page_size: 2`), listing)
		}
	}
}

func TestLongTitlesAtTheLongestCallNumberSort(t *testing.T) {
	f := apptest.New(t)
	text := func(size int) string { return fmt.Sprintf("%x", apptest.NewRandomBytes(size))[:size] }
	accountID := text(200)
	f.CreateAccount(accountID)
	titles := []string{"", text(3000), text(3000) + "a", text(3000) + "a", text(3000) + "b", text(3000) + "c", text(3000) + "d", "z" + text(8191)}
	for _, n := range []int{6, 2, 7, 4, 0, 3, 1, 5} {
		id := text(1023) + fmt.Sprint([]int{9, 8, 1, 2, 7, 0, 5, 3}[n])
		req := apptest.NewSave(apptest.NewDocument(id, titles[n]), 0)
		req.Document.Ownership.AccountId = accountID
		req.Target = &repov2.SaveDocumentRequest_Address{Address: &repov2.NodeAddress{AccountId: accountID, GraphId: text(255), GraphAddressId: text(254), DocId: id}}
		f.Save(req)
	}
	ends := func(listing string) string {
		return strings.ReplaceAll(listIDs(f, listing+` account_id: "`+accountID+`"`), text(1023), "")
	}
	f.Equal("9 8 1 2 7 0 5 3", ends(`page_size: 1 sort {field: 2}`))
	f.Equal("3 5 0 7 1 2 8 9", ends(`page_size: 1 sort {field: 2 descending: true}`))
	f.Equal("1 2", ends(`filter {title: "`+titles[2]+`"}`))
}

func TestPipelineFindsItsWork(t *testing.T) {
	f := apptest.New(t)
	file := func(data string, expected int64, parts ...*repov2.PartSelector) *repov2.SaveDocumentRequest {
		doc := apptest.WithFiles(apptest.ParseDocument("d", `{}`), &repov2.Blob{BlobId: "original", Data: []byte(data)})
		if len(parts) > 0 {
			doc.ParserResults = map[string]*repov2.ParserResult{"p": {}}
		}
		return apptest.NewSave(doc, expected, append(parts, apptest.Blobs)...)
	}
	parse := func(expected int64) *repov2.SaveDocumentRequest {
		return apptest.NewSave(apptest.ParseDocument("d", `{"parser_results": {"p": {}}}`), expected, apptest.Parsed)
	}
	removal := apptest.NewSave(apptest.ParseDocument("d", `{}`), 6)
	removal.Writes = []*repov2.PartWrite{{Selector: apptest.Parsed, Action: repov2.WriteAction_WRITE_ACTION_DELETED, Reason: "r"}}
	for i, step := range []struct {
		save *repov2.SaveDocumentRequest
		work string
	}{
		{file("1", 0), "d"}, {parse(1), ""}, {apptest.NewSave(apptest.NewDocument("d", "T"), 2), ""}, {file("2", 3), "d"},
		{parse(4), ""}, {file("3", 5, apptest.Parsed), ""}, {removal, "d"}, {parse(7), ""},
	} {
		f.False(f.Save(step.save).GetUnchanged(), "step %d", i)
		f.Equal(step.work, listIDs(f, `filter {needs_part {part: DOCUMENT_PART_PARSED}}`), "step %d", i)
	}
	f.True(f.Save(parse(8)).GetUnchanged())
	f.Equal("d", listIDs(f, `filter {needs_part {part: DOCUMENT_PART_CHUNKS segmentation_id: "pages"}}`))
}
