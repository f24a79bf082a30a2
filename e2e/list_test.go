package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func idsOf(rows []*repov2.ListedDocument) (ids []string) {
	for _, row := range rows {
		ids = append(ids, row.GetAddress().GetDocId())
	}
	return ids
}

func (f *fixture) listing(text string) *repov2.ListDocumentsRequest {
	req := &repov2.ListDocumentsRequest{}
	f.NoError(prototext.Unmarshal([]byte(text), req))
	req.AccountId = f.account
	return req
}

// pages returns the rows of a listing, having checked that each page but the last is full.
func (f *fixture) pages(req *repov2.ListDocumentsRequest) (rows []*repov2.ListedDocument) {
	f.t.Helper()
	for req = proto.CloneOf(req); ; {
		page, err := f.Documents.ListDocuments(f.ctx, req)
		f.NoError(err, "%v", req)
		if rows, req.PageToken = append(rows, page.GetDocuments()...), page.GetNextPageToken(); req.GetPageToken() == "" {
			return rows
		}
		f.Len(page.GetDocuments(), int(cmp.Or(req.GetPageSize(), 100)))
	}
}

func (f *fixture) ls(text string) string { return strings.Join(idsOf(f.pages(f.listing(text))), " ") }

// known is what a test remembers of a document.
type known struct {
	*repov2.Accession
	doc    *repov2.Document
	parsed bool
}

// skewed is "0" half the time, "1" a quarter, and so on.
func skewed(random *rand.Rand) string {
	n := 0
	for random.IntN(2) == 0 {
		n++
	}
	return fmt.Sprint(n)
}

// populate gives documents of all kinds up to three revisions. That named 1 is at intake.
func (f *fixture) populate(count int) (all []known) {
	random, saver := rand.New(rand.NewPCG(1, 2)), f.NewSaver(f.ctx)
	defer saver.Close()
	some := func() string { return strings.TrimPrefix(skewed(random), "1") }
	all = make([]known, count)
	for round := range 2 {
		started := map[int]*client.Pending{}
		for n := range all {
			doc, address := f.ruled(fmt.Sprint(n), rules{"readers": []repov2.Access{mayRead, mayNot}[min(random.IntN(15), 1)]}), f.at(fmt.Sprint(n))
			doc.Ownership.ConnectorId, doc.SearchMetadata = some(), &repov2.SearchMetadata{
				Title: []string{"", "a title about as long:", "a title that a posting cuts short"}[random.IntN(3)] + some(), DocumentType: some(), SourceUri: some(), SourceMimeType: some(), Language: some(), Author: some(), Category: some(),
				Metadata: map[string]string{"k": some(), skewed(random): "v"},
			}
			if random.IntN(2) == 0 {
				doc.SearchMetadata.ExpiryDate = &timestamppb.Timestamp{Seconds: random.Int64N(20) - 10}
			}
			if n%5 > 2 {
				address.GraphId, address.GraphAddressId = []string{"g", "g2"}[n%2], fmt.Sprint("n", n%3)
			}
			req := f.request(doc, int64(round))
			req.Target = &repov2.SaveDocumentRequest_Address{Address: address}
			switch choice := random.IntN(4); {
			case round == 0 || choice == 0:
				all[n].doc = doc
			case choice == 1:
				req.Document, req.Writes, all[n].parsed = &repov2.Document{DocId: doc.GetDocId()}, []*repov2.PartWrite{{Selector: parsed, Action: empty}}, true
				req.Owner = &repov2.SaveOwner{Owner: &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: "parser"}}}
			default:
				continue
			}
			started[n] = saver.Start(f.ctx, req)
		}
		for n, pending := range started {
			all[n].Accession = must(pending.Wait(f.ctx)).GetAccession()
		}
	}
	for n := 2; n < count; n += 29 {
		all[n].Accession = must(f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: all[n].GetAddress()})).GetAccession()
		all[n].doc = &repov2.Document{Ownership: &repov2.Ownership{AccessRules: all[n].doc.GetOwnership().GetAccessRules()}}
	}
	return all
}

func inWindow(at, since, until *timestamppb.Timestamp) bool {
	return at != nil && (since == nil || !at.AsTime().Before(since.AsTime())) && (until == nil || at.AsTime().Before(until.AsTime()))
}

// drawCondition adds a random condition to a listing, and returns the same in Go.
func drawCondition(random *rand.Rand, all []known, req *repov2.ListDocumentsRequest) func(known) bool {
	filter, value, example := req.GetFilter(), skewed(random), all[random.IntN(len(all))]
	text := func(field **string, of func(*repov2.SearchMetadata) string) func(known) bool {
		*field = &value
		return func(k known) bool { return of(k.doc.GetSearchMetadata()) == value }
	}
	switch random.IntN(17) {
	case 0:
		return text(&filter.Title, (*repov2.SearchMetadata).GetTitle)
	case 1:
		return text(&filter.DocumentType, (*repov2.SearchMetadata).GetDocumentType)
	case 2:
		return text(&filter.SourceUri, (*repov2.SearchMetadata).GetSourceUri)
	case 3:
		return text(&filter.SourceMimeType, (*repov2.SearchMetadata).GetSourceMimeType)
	case 4:
		return text(&filter.Language, (*repov2.SearchMetadata).GetLanguage)
	case 5:
		return text(&filter.Author, (*repov2.SearchMetadata).GetAuthor)
	case 6:
		return text(&filter.Category, (*repov2.SearchMetadata).GetCategory)
	case 7:
		filter.ConnectorId, filter.DatasourceId = &value, new("files")
		return func(k known) bool { return k.doc.GetOwnership().GetConnectorId() == value }
	case 8:
		filter.DocId = &example.GetAddress().DocId
		return func(k known) bool { return k.GetAddress() == example.GetAddress() }
	case 9:
		filter.Metadata = append(filter.Metadata, &repov2.MetadataMatch{Key: "k"}, &repov2.MetadataMatch{Key: value, Value: "v"})
		return func(k known) bool {
			m := k.doc.GetSearchMetadata().GetMetadata()
			return m["k"] == "" && m[value] == "v"
		}
	case 10, 11:
		*[]**timestamppb.Timestamp{&filter.CommittedAfter, &filter.CommittedBefore}[random.IntN(2)] = example.GetCommittedAt()
		if filter.CommittedAfter != nil && filter.CommittedBefore != nil && !filter.GetCommittedAfter().AsTime().Before(filter.GetCommittedBefore().AsTime()) {
			filter.CommittedBefore = timestamppb.New(filter.GetCommittedAfter().AsTime().Add(1))
		}
		return func(k known) bool {
			return inWindow(k.GetCommittedAt(), filter.GetCommittedAfter(), filter.GetCommittedBefore())
		}
	case 12:
		filter.ExpiresBefore = &timestamppb.Timestamp{Seconds: random.Int64N(20) - 10}
		filter.ExpiresAfter = []*timestamppb.Timestamp{nil, {Seconds: filter.GetExpiresBefore().GetSeconds() - 2}}[random.IntN(2)]
		return func(k known) bool {
			return inWindow(k.doc.GetSearchMetadata().GetExpiryDate(), filter.GetExpiresAfter(), filter.GetExpiresBefore())
		}
	case 13:
		filter.Owner = example.GetOwner()
		return func(k known) bool {
			intake := filter.GetOwner().GetIntake()
			return proto.Equal(k.GetOwner(), filter.GetOwner()) || (intake != nil && intake.GetConnectorId() == "" && k.GetOwner().GetIntake() != nil)
		}
	case 14:
		filter.NeedsPart = parsed
		return func(k known) bool { return !k.parsed && !k.GetTombstone() }
	default:
		req.GraphId, req.GraphAddressId = example.GetAddress().GetGraphId(), []string{"", example.GetAddress().GetGraphAddressId()}[random.IntN(2)]
		return func(k known) bool {
			return k.GetAddress().GetGraphId() == req.GetGraphId() && k.GetAddress().GetGraphAddressId() == cmp.Or(req.GetGraphAddressId(), k.GetAddress().GetGraphAddressId())
		}
	}
}

func TestOrderIsThatOfBytesInAnEnglishDatabase(t *testing.T) {
	t.Parallel()
	name := newName()
	adminExec(`CREATE DATABASE ` + name + ` TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US' ENCODING 'UTF8'`)
	f := own(t, func(c *host.Config) { c.DatabaseURL = databaseURL(dev, name) })
	for _, id := range []string{"a_z", "ab", "B", "a", "é"} {
		f.save(f.request(f.titled(id, id), 0))
	}
	for _, field := range []string{"0", "2"} {
		f.Equal("B a a_z ab é", f.ls(`page_size: 1 sort {field: `+field+`}`))
		f.Equal("é ab a_z a B", f.ls(`page_size: 1 sort {descending: true field: `+field+`}`))
	}
}

func TestBadListingsAreRefusedByName(t *testing.T) {
	f := shared(t)
	f.bulk(f.creates("", 3)...)
	refused := func(req *repov2.ListDocumentsRequest, words string) {
		f.t.Helper()
		_, err := f.Documents.ListDocuments(f.ctx, req)
		f.fails(err, codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, words)
	}
	for text, words := range map[string]string{
		`filter {title: "\0"}`: "filter.title", `filter {title: ""}`: "filter.title", `filter {metadata {key: "k" value: "\0"}}`: "filter.metadata[0].value",
		`graph_id: "\0"`: "graph_id", `graph_address_id: "n"`: "needs graph_id", `graph_id: "g" datasource_id: "d"`: "datasource_id",
		`filter {metadata {key: "k"} metadata {key: "k" value: "v"}}`: "two values", `filter {` + strings.Repeat(`metadata {key: "k"}`, 51) + `}`: "50",
		`filter {committed_after {seconds: 5} committed_before {seconds: 5}}`: "later than", `filter {expires_after {seconds: 5} expires_before {}}`: "later than",
		`filter {needs_part {part: 4}}`: "no single part", `page_token: "x"`: "page_token", `sort {field: 9}`: "sort.field",
	} {
		refused(f.listing(text), words)
	}
	token := must(f.Documents.ListDocuments(f.ctx, f.listing(`page_size: 1`))).GetNextPageToken()
	f.Equal("1 2", f.ls(`page_size: 5 page_token: "`+token+`"`))
	for _, text := range []string{`filter {title: "T"}`, `sort {descending: true}`, `datasource_id: "files"`, `include_tombstoned: true`} {
		refused(f.listing(text+` page_token: "`+token+`"`), "page_token")
	}
	refused(f.fixture(t).listing(`page_token: "`+token+`"`), "page_token")
	_, err := f.Documents.ListDocuments(f.ctx, &repov2.ListDocumentsRequest{AccountId: "nobody"})
	f.fails(err, codes.NotFound, repov2.Reason_NOT_FOUND, "nobody")

	for words, fields := range map[string]*repov2.SearchMetadata{
		"metadata": {Metadata: map[string]string{"k": "\x00"}}, "author": {Author: "\x00"}, "expiry_date": {ExpiryDate: &timestamppb.Timestamp{Nanos: -1}},
	} {
		doc := f.doc("d", `{}`)
		doc.SearchMetadata = fields
		f.fails(f.try(f.request(doc, 0)), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, words)
	}
}

func TestStockClientPagesRowsWithMuchMetadata(t *testing.T) {
	f := shared(t)
	items := f.creates("", 100)
	for n, item := range items {
		item.(*repov2.SaveDocumentRequest).Document.SearchMetadata.Metadata = map[string]string{"k": strings.Repeat("x", cmp.Or(map[int]int{7: 5 * mib}[n], 50<<10)), "n": fmt.Sprint(n)}
	}
	f.bulk(items...)
	stock, req, whole := repov2.NewDocumentServiceClient(f.stock()), f.listing(`page_size: 1000`), 0
	for more := true; more; more = req.GetPageToken() != "" {
		page := must(stock.ListDocuments(metadata.AppendToOutgoingContext(f.ctx, "authorization", "Bearer "+token), req))
		for _, row := range page.GetDocuments() {
			f.Equal(row.GetAddress().GetDocId() == "7", row.GetLookup().GetAbridged())
			whole += len(row.GetLookup().GetMetadata()["k"]) / (50 << 10)
		}
		req.PageToken = page.GetNextPageToken()
	}
	f.Equal(99, whole)
	f.Equal("7", f.ls(`filter {metadata {key: "n" value: "7"}}`))
}

func TestLs(t *testing.T) {
	f := shared(t)
	dir := f.tree(map[string]string{"a": "1", "b": "2", "c\x1b": "3"})
	f.docket("put", dir, "--meta", "k=v").ok()
	f.docket("set", "a", "--title", "Zebra").ok()
	f.docket("put", dir+"/b", "--title", "Ant", "--meta", "k=w=x").ok()
	f.docket("put", dir+"/a", "--graph", "g", "--node", "n", "--id", "hop").ok()
	f.docket("put", dir+"/a", "--id", "gone").ok()
	f.docket("rm", "gone").ok()
	for flags, want := range map[string]string{
		"": `ID a b "c\x1b"`, "--sort title": `ID "c\x1b" b a`, "--sort committed --desc": `ID b a "c\x1b"`, "--title Ant": "ID b", "--meta k=w=x": "ID b",
		"--needs chunks/segmentation/pages": `ID a b "c\x1b"`, "--graph g": "ID hop", "--all --step n": "ID hop", "--deleted --id gone": "ID gone", "--since 9999-01-01": "", "--datasource other": "",
	} {
		var ids []string
		for line := range strings.Lines(f.docket(append([]string{"ls"}, strings.Fields(flags)...)...).ok()) {
			ids = append(ids, strings.Fields(line)[0])
		}
		f.Equal(want, strings.Join(ids, " "), flags)
	}
	f.Equal(3, strings.Count(f.docket("ls", "--json").ok(), `{"address":{"doc_id":`))
	for flags, words := range map[string]string{"--sort size": "id, committed or title", "--needs text": "PARSED", "--meta k": "KEY=VALUE", "--narrower": "--concept", "--node n": "graph_id"} {
		f.Contains(f.docket(append([]string{"ls"}, strings.Fields(flags)...)...).failed(), words)
	}
}
