package listing_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// modelDocument is what a test remembers of a document.
type modelDocument struct {
	*repov2.Accession
	doc    *repov2.Document
	parsed bool
}

// drawSkewed is "0" half the time, "1" a quarter, and so on.
func drawSkewed(random *rand.Rand) string {
	n := 0
	for random.IntN(2) == 0 {
		n++
	}
	return fmt.Sprint(n)
}

// populate gives documents of all kinds up to three revisions. That named 1 is at intake.
func populate(f *apptest.Fixture, accountID string, count int) (all []modelDocument) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() string { return strings.TrimPrefix(drawSkewed(random), "1") }
	all = make([]modelDocument, count)
	for round := range 2 {
		var (
			indexes  []int
			requests []*repov2.SaveDocumentRequest
		)
		for n := range all {
			doc, address := apptest.NewDocument(fmt.Sprint(n), ""), document.Intake(accountID, apptest.Datasource, fmt.Sprint(n))
			access := []repov2.Access{repov2.Access_ACCESS_READ, repov2.Access_ACCESS_DENY}[min(random.IntN(15), 1)]
			doc.Ownership.AccountId, doc.Ownership.AccessRules = accountID, []*repov2.AccessRule{{Identity: "readers", Access: access}}
			doc.Ownership.ConnectorId, doc.SearchMetadata = some(), &repov2.SearchMetadata{
				Title: []string{"", "a title about as long:", "a title that a posting cuts short"}[random.IntN(3)] + some(), DocumentType: some(), SourceUri: some(), SourceMimeType: some(), Language: some(), Author: some(), Category: some(),
				Metadata: map[string]string{"k": some(), drawSkewed(random): "v"},
			}
			if random.IntN(2) == 0 {
				doc.SearchMetadata.ExpiryDate = &timestamppb.Timestamp{Seconds: random.Int64N(20) - 10}
			}
			if n%5 > 2 {
				address.GraphId, address.GraphAddressId = []string{"g", "g2"}[n%2], fmt.Sprint("n", n%3)
			}
			req := apptest.NewSave(doc, int64(round))
			req.Target = &repov2.SaveDocumentRequest_Address{Address: address}
			switch choice := random.IntN(4); {
			case round == 0 || choice == 0:
				all[n].doc = doc
			case choice == 1:
				req.Document, req.Writes, all[n].parsed = &repov2.Document{DocId: doc.GetDocId()}, []*repov2.PartWrite{{Selector: apptest.Parsed, Action: repov2.WriteAction_WRITE_ACTION_EMPTY}}, true
				req.Owner = &repov2.SaveOwner{Owner: &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: "parser"}}}
			default:
				continue
			}
			indexes, requests = append(indexes, n), append(requests, req)
		}
		for i, draft := range f.SubmitBatch(requests...) {
			all[indexes[i]].Accession = apptest.Must(draft.Result()).GetAccession()
		}
	}
	for n := 2; n < count; n += 29 {
		all[n].Accession = f.Delete(all[n].GetAddress())
		all[n].doc = &repov2.Document{Ownership: &repov2.Ownership{AccessRules: all[n].doc.GetOwnership().GetAccessRules()}}
	}
	return all
}

func isInWindow(at, since, until *timestamppb.Timestamp) bool {
	return at != nil && (since == nil || !at.AsTime().Before(since.AsTime())) && (until == nil || at.AsTime().Before(until.AsTime()))
}

// drawCondition adds a random condition to a listing, and returns the same in Go.
func drawCondition(random *rand.Rand, all []modelDocument, req *repov2.ListDocumentsRequest) func(modelDocument) bool {
	filter, value, example := req.GetFilter(), drawSkewed(random), all[random.IntN(len(all))]
	text := func(field **string, of func(*repov2.SearchMetadata) string) func(modelDocument) bool {
		*field = &value
		return func(k modelDocument) bool { return of(k.doc.GetSearchMetadata()) == value }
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
		return func(k modelDocument) bool { return k.doc.GetOwnership().GetConnectorId() == value }
	case 8:
		filter.DocId = &example.GetAddress().DocId
		return func(k modelDocument) bool { return k.GetAddress() == example.GetAddress() }
	case 9:
		filter.Metadata = append(filter.Metadata, &repov2.MetadataMatch{Key: "k"}, &repov2.MetadataMatch{Key: value, Value: "v"})
		return func(k modelDocument) bool {
			m := k.doc.GetSearchMetadata().GetMetadata()
			return m["k"] == "" && m[value] == "v"
		}
	case 10, 11:
		*[]**timestamppb.Timestamp{&filter.CommittedAfter, &filter.CommittedBefore}[random.IntN(2)] = example.GetCommittedAt()
		if filter.CommittedAfter != nil && filter.CommittedBefore != nil && !filter.GetCommittedAfter().AsTime().Before(filter.GetCommittedBefore().AsTime()) {
			filter.CommittedBefore = timestamppb.New(filter.GetCommittedAfter().AsTime().Add(1))
		}
		return func(k modelDocument) bool {
			return isInWindow(k.GetCommittedAt(), filter.GetCommittedAfter(), filter.GetCommittedBefore())
		}
	case 12:
		filter.ExpiresBefore = &timestamppb.Timestamp{Seconds: random.Int64N(20) - 10}
		filter.ExpiresAfter = []*timestamppb.Timestamp{nil, {Seconds: filter.GetExpiresBefore().GetSeconds() - 2}}[random.IntN(2)]
		return func(k modelDocument) bool {
			return isInWindow(k.doc.GetSearchMetadata().GetExpiryDate(), filter.GetExpiresAfter(), filter.GetExpiresBefore())
		}
	case 13:
		filter.Owner = example.GetOwner()
		return func(k modelDocument) bool {
			intake := filter.GetOwner().GetIntake()
			return proto.Equal(k.GetOwner(), filter.GetOwner()) || (intake != nil && intake.GetConnectorId() == "" && k.GetOwner().GetIntake() != nil)
		}
	case 14:
		filter.NeedsPart = apptest.Parsed
		return func(k modelDocument) bool { return !k.parsed && !k.GetTombstone() }
	default:
		req.GraphId, req.GraphAddressId = example.GetAddress().GetGraphId(), []string{"", example.GetAddress().GetGraphAddressId()}[random.IntN(2)]
		return func(k modelDocument) bool {
			return k.GetAddress().GetGraphId() == req.GetGraphId() && k.GetAddress().GetGraphAddressId() == cmp.Or(req.GetGraphAddressId(), k.GetAddress().GetGraphAddressId())
		}
	}
}
