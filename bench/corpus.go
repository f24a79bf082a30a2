package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	account       = "dev"
	documentBytes = 4096
)

func words(random *rand.Rand, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = "abcdefghijklmnopqrstuvwxyz      "[random.Uint32()%32]
	}
	return string(text)
}

// invoice encodes a valid bench.v1.Invoice.
func invoice(random *rand.Rand, number int) *anypb.Any {
	text := func(to []byte, field protowire.Number, value string) []byte {
		return protowire.AppendString(protowire.AppendTag(to, field, protowire.BytesType), value)
	}
	amount := func(to []byte, field protowire.Number, value int) []byte {
		return protowire.AppendVarint(protowire.AppendTag(to, field, protowire.VarintType), uint64(value))
	}
	value := amount(amount(text(nil, 1, fmt.Sprint("INV-", number)), 2, 1000+random.IntN(1000)), 3, random.IntN(1000))
	for range 8 {
		value = text(value, 4, string(amount(text(nil, 1, words(random, 40)), 2, 1+random.IntN(500))))
	}
	return &anypb.Any{TypeUrl: "type.googleapis.com/bench.v1.Invoice", Value: value}
}

func addressOf(number int) *repov2.NodeAddress {
	return client.Intake(account, "bench", strconv.Itoa(number))
}

// numbered returns the document of a number, which is always the same 4 KiB.
func numbered(number int) *repov2.Document {
	random := rand.New(rand.NewPCG(uint64(number), 0))
	doc := &repov2.Document{
		DocId: strconv.Itoa(number), StructuredData: invoice(random, number),
		Ownership:      &repov2.Ownership{AccountId: account, DatasourceId: "bench"},
		SearchMetadata: &repov2.SearchMetadata{Title: words(random, 40), Metadata: map[string]string{"batch": strconv.Itoa(number % 100)}},
	}
	doc.SearchMetadata.Body = words(random, documentBytes-proto.Size(doc)-4)
	return doc
}

// saveOf PUTs some parts of a document.
func saveOf(doc *repov2.Document, expected int64, parts ...*repov2.PartSelector) *repov2.SaveDocumentRequest {
	req := &repov2.SaveDocumentRequest{
		OperationId: fmt.Sprint(doc.GetDocId(), "-", expected), Expected: client.Expect(expected), Document: doc,
		Target: &repov2.SaveDocumentRequest_Address{Address: client.Intake(account, "bench", doc.GetDocId())},
	}
	for _, part := range parts {
		req.Writes = append(req.Writes, &repov2.PartWrite{Selector: part, Action: repov2.WriteAction_WRITE_ACTION_PUT})
	}
	return req
}

var core = &repov2.PartSelector{Part: document.Core}

// checkSaved makes sure that a save did the work that is being timed. No request stands for a create.
func checkSaved(req *repov2.SaveDocumentRequest, saved *repov2.SaveDocumentResponse, err error) error {
	if err == nil && (saved.GetReplayed() || saved.GetAccession().GetRevision() != req.GetExpected().GetRevision()+1) {
		return fmt.Errorf("the save made no new revision: %v", saved)
	}
	return err
}
