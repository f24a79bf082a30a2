package chaos

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	account = "acme"
	// The ids of purges begin with this, since their outcomes are looked up elsewhere.
	purgePrefix = "purge-"
)

// door is one API copy. Its clients make each call once, so that the history has every try.
type door struct{ operator, purger *client.Client }

func address(doc string, at int) *repov2.NodeAddress {
	if at == intake {
		return client.Intake(account, "files", doc)
	}
	return &repov2.NodeAddress{AccountId: account, GraphId: "pipeline", GraphAddressId: "node", DocId: doc}
}

// bytesOf returns the content for a name, which begins with its size.
func bytesOf(name string) []byte {
	var size int
	_, _ = fmt.Sscan(name, &size) // a name without one is empty
	return bytes.Repeat([]byte(name+"\n"), size/len(name+"\n")+1)[:size]
}

// nameOf is the inverse of bytesOf. Other bytes get a name that no write has used.
func nameOf(data []byte) string {
	if name, _, _ := bytes.Cut(data, []byte("\n")); bytes.Equal(data, bytesOf(string(name))) {
		return string(name)
	}
	return "damaged"
}

func (r request) message() *repov2.SaveDocumentRequest {
	const put = repov2.WriteAction_WRITE_ACTION_PUT
	core, blobs := &repov2.PartSelector{Part: repov2.DocumentPart_DOCUMENT_PART_CORE}, &repov2.PartSelector{Part: repov2.DocumentPart_DOCUMENT_PART_BLOBS}
	req := &repov2.SaveDocumentRequest{
		OperationId: r.id, Target: &repov2.SaveDocumentRequest_Address{Address: address(r.doc, r.at)}, Expected: client.Expect(r.revision),
		Writes: []*repov2.PartWrite{{Selector: core, Action: put}},
		Document: &repov2.Document{
			DocId: r.doc, Ownership: &repov2.Ownership{AccountId: account, DatasourceId: "files"}, SearchMetadata: &repov2.SearchMetadata{Body: string(bytesOf(r.core))},
		},
	}
	if r.kind == source {
		req.Sources = []*repov2.PartSource{{Selector: blobs, Address: address(r.doc, intake), Revision: r.from}}
	} else if r.file != "" {
		file := &repov2.Blob{BlobId: "original"}
		if r.kind == save {
			file.Data = bytesOf(r.file)
		}
		req.Document.BlobBag, req.Writes = &repov2.BlobBag{Blobs: []*repov2.Blob{file}}, append(req.Writes, &repov2.PartWrite{Selector: blobs, Action: put})
	}
	return req
}

func (d door) send(ctx context.Context, r request) answer {
	at := address(r.doc, r.at)
	switch r.kind {
	case read:
		return found(d.operator.Get(ctx, &repov2.GetDocumentRequest{Address: at, Revision: r.revision, IncludeBlobData: true}))
	case lookUp:
		return d.lookUp(ctx, r.id)
	case upload:
		return written(d.operator.Upload(ctx, &repov2.UploadHeader{Save: r.message(), BlobId: "original"}, bytes.NewReader(bytesOf(r.file))))
	case remove:
		return written(d.operator.Documents.DeleteDocument(ctx, &repov2.DeleteDocumentRequest{OperationId: r.id, Address: at, ExpectedRevision: r.revision}))
	case purge:
		reply, err := d.purger.Documents.PurgeDocument(ctx, &repov2.PurgeDocumentRequest{PurgeId: r.id, Address: at, Reason: "chaos"})
		if err != nil {
			return failed(err)
		}
		return answer{outcome: erased(reply.GetReceipt()), replayed: reply.GetReplayed()}
	}
	return written(d.operator.Documents.SaveDocument(ctx, r.message()))
}

func (d door) lookUp(ctx context.Context, id string) answer {
	if strings.HasPrefix(id, purgePrefix) {
		reply, err := d.purger.Lifecycle.GetPurge(ctx, &docketv1.GetPurgeRequest{AccountId: account, PurgeId: id})
		if client.Failure(err).GetReason() == repov2.Reason_NOT_FOUND {
			return answer{verdict: unrecorded}
		} else if err != nil {
			return failed(err)
		}
		return answer{outcome: erased(reply.GetReceipt())}
	}
	switch reply, err := d.operator.Outcome(ctx, account, id); {
	case err != nil:
		return failed(err)
	case reply.GetRejected() != nil:
		return answer{outcome: refusal(reply.GetRejected()).outcome}
	case reply.GetCommitted() != nil:
		return answer{outcome: outcome{done, reply.GetCommitted().GetAccession().GetRevision(), reply.GetCommitted().GetUnchanged()}}
	}
	return answer{verdict: unrecorded}
}

// stream sends saves down one bulk stream, and answers each in order.
func (d door) stream(ctx context.Context, requests []request, each func(int, answer)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := d.operator.Documents.SaveDocuments(ctx)
	for i := 0; err == nil && i < len(requests); i++ {
		_ = stream.Send(&repov2.SaveDocumentsRequest{Save: requests[i].message()}) // Recv has the cause
	}
	for i := range requests {
		var reply *repov2.SaveDocumentsResponse
		if err == nil {
			reply, err = stream.Recv()
		}
		switch {
		case err != nil: // the stream's failure promises nothing for an item
			each(i, answer{verdict: doubt})
		case reply.GetError() != nil:
			each(i, refusal(reply.GetError()))
		default:
			each(i, written(reply.GetSaved(), nil))
		}
	}
}

func written(reply interface {
	GetAccession() *repov2.Accession
	GetReplayed() bool
	GetUnchanged() bool
}, err error,
) answer {
	if err != nil {
		return failed(err)
	}
	return answer{outcome: outcome{done, reply.GetAccession().GetRevision(), reply.GetUnchanged()}, replayed: reply.GetReplayed()}
}

func erased(receipt *repov2.PurgeReceipt) outcome {
	return outcome{verdict: done, revision: receipt.GetDocuments()[0].GetThroughRevision()}
}

func found(reply *repov2.GetDocumentResponse, err error) answer {
	if err != nil {
		return failed(err)
	}
	a := answer{verdict: done, revision: reply.GetAccession().GetRevision(), writer: reply.GetAccession().GetOperationId()}
	a.core = nameOf([]byte(reply.GetDocument().GetSearchMetadata().GetBody()))
	for _, file := range reply.GetDocument().GetBlobBag().GetBlobs() {
		a.file += nameOf(file.GetData())
	}
	return a
}

func failed(err error) answer {
	if item := client.Failure(err); item != nil {
		return refusal(item)
	}
	// Without the store's own account, it is the connection or the caller's deadline. gRPC calls a stream that breaks off in a message INTERNAL.
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal, codes.ResourceExhausted:
		return answer{verdict: doubt}
	}
	return answer{verdict: verdict(err.Error())}
}

// refusal passes on any reason that it does not know, such as DATA_LOSS, and the model allows none of those.
func refusal(item *repov2.ItemError) answer {
	switch item.GetReason() {
	case repov2.Reason_UNAVAILABLE, repov2.Reason_BUDGET_EXHAUSTED:
		return answer{verdict: refused}
	case repov2.Reason_OUTCOME_UNKNOWN, repov2.Reason_CANCELLED:
		return answer{verdict: doubt}
	}
	return answer{verdict: verdict(item.GetReason().String()), revision: item.GetCurrentRevision(), replayed: item.GetReplayed()}
}
