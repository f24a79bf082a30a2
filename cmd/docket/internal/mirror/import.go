package mirror

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/internal/ocfl"
	"github.com/docket/docket/internal/platform/frames"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Import adds to a store what it lacks of an export, under the account that was exported.
func Import(ctx context.Context, c *client.Client, dir string, progress func(Summary)) (_ Summary, err error) {
	r := &run{Client: c, progress: progress}
	if r.root, err = ocfl.Open(dir); err != nil {
		return r.tally, err
	}
	defer r.root.Close()
	ledger, err := ocfl.Read(r.root.GetDirectory(ledgerID))
	if err != nil {
		return r.tally, err
	}
	identity, err := identityIn(ledger)
	if err == nil {
		err = ledger.Verify()
	}
	if err != nil {
		return r.tally, fmt.Errorf("%s: %w", dir, err)
	}
	r.tally.Account = identity.GetAccountId()
	afterDocuments := kinds.Fields().ByName("processing").Index()
	if err = r.importAccountRecords(ctx, ledger, 0, afterDocuments); err == nil {
		err = inBatches(ctx, r, r.listDocumentDirectories(), filepath.Base, r.importDocuments)
	}
	if err == nil {
		err = r.importAccountRecords(ctx, ledger, afterDocuments, kinds.Fields().Len())
	}
	if err = cmp.Or(err, r.failure()); err == nil && (r.root.Interrupted || r.root.Incomplete) {
		err = fmt.Errorf("all that %s holds is imported, but the last export to it did not finish, or failed on some documents, so it may lack some", dir)
	}
	return r.tally, err
}

func (r *run) listDocumentDirectories() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		ledger := r.root.GetDirectory(ledgerID)
		for directory, err := range r.root.ListDirectories() {
			if directory != ledger && !yield(directory, err) {
				return
			}
		}
	}
}

// inbound is a document with its last record, and how far the store has it.
type inbound struct {
	history
	newest *docketv1.RevisionRecord
	have   int64
}

// importDocuments sends the revisions that the store lacks, once it knows that they follow those that it has.
func (r *run) importDocuments(ctx context.Context, directories []string) error {
	documents, marks := make([]inbound, len(directories)), make([]*docketv1.RevisionMark, len(directories))
	for i, directory := range directories {
		in := &documents[i]
		var err error
		if in.history, err = readHistory(directory); err == nil {
			in.newest, err = in.record(in.last)
		}
		if err != nil {
			return err
		}
		address := in.newest.GetAccession().GetAddress()
		if address.GetAccountId() != r.tally.Account {
			return fmt.Errorf("it is a document of the account %q", address.GetAccountId())
		}
		marks[i] = in.mark(address, in.last)
	}
	compared, err := r.Transfers.CompareDocuments(ctx, &docketv1.CompareDocumentsRequest{Marks: marks})
	if err != nil {
		return err
	}
	var begun []*docketv1.RevisionMark
	for i, have := range compared.GetRevisions() {
		in := &documents[i]
		if in.have = have; in.first <= have && have < in.last {
			begun = append(begun, in.mark(marks[i].GetAddress(), have))
		}
	}
	if _, err := r.Transfers.CompareDocuments(ctx, &docketv1.CompareDocumentsRequest{Marks: begun}); err != nil {
		return err
	}
	return r.send(ctx, documents)
}

func (r *run) send(ctx context.Context, documents []inbound) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.Transfers.ImportDocuments(ctx)
	if err != nil {
		return err
	}
	out := &outgoing{stream: stream, data: frames.Writer(func(frame []byte) error {
		return stream.Send(&docketv1.ImportDocumentsRequest{Frame: &docketv1.ImportDocumentsRequest_Data{Data: frame}})
	})}
	for i := 0; err == nil && i < len(documents); i++ {
		err = out.document(documents[i])
	}
	// After io.EOF the store has the cause. After any other error it must not see a clean end, which would have it commit.
	if err == nil || errors.Is(err, io.EOF) {
		_, err = stream.CloseAndRecv()
	}
	if err == nil {
		r.count(func(t *Summary) { t.Revisions, t.Bytes = t.Revisions+out.revisions, t.Bytes+out.bytes })
	}
	return err
}

// outgoing is one stream of parcels.
type outgoing struct {
	stream           docketv1.TransferService_ImportDocumentsClient
	data             *bufio.Writer
	revisions, bytes int64
}

// document sends each object once. It begins with the store's last revision, to learn which objects are there.
func (o *outgoing) document(in inbound) (err error) {
	sent := map[string]bool{}
	for revision := max(in.first, in.have); revision <= in.last && in.have < in.last; revision++ {
		parcel := &docketv1.Parcel{Revision: in.newest}
		if revision < in.last {
			if parcel.Revision, err = in.record(revision); err != nil {
				return err
			}
		}
		var gained []file
		for _, f := range listFiles(parcel.GetRevision()) {
			if !sent[f.object] {
				parcel.ObjectIds, gained, sent[f.object] = append(parcel.ObjectIds, []byte(f.object)), append(gained, f), true
			}
		}
		if revision == in.have {
			continue
		}
		err = o.stream.Send(&docketv1.ImportDocumentsRequest{Frame: &docketv1.ImportDocumentsRequest_Parcel{Parcel: parcel}})
		for i := 0; err == nil && i < len(gained); i++ {
			err, o.bytes = in.Copy(o.data, gained[i].sha256), o.bytes+gained[i].size
		}
		if o.revisions++; err == nil {
			err = o.data.Flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// importAccountRecords sends the records of some kinds. The ledger has been verified.
func (r *run) importAccountRecords(ctx context.Context, ledger *ocfl.Object, from, to int) error {
	req, size := &docketv1.ImportAccountRequest{AccountId: r.tally.Account}, 0
	flush := func() error {
		defer func() { req.Records, size = nil, 0 }()
		return r.Retry(ctx, func() error {
			_, err := r.Transfers.ImportAccount(ctx, req)
			return err
		})
	}
	for i := from; i < to; i++ {
		for record, err := range recordsIn(ledger, kinds.Fields().Get(i)) {
			if err == nil && size > 256<<10 {
				err = flush()
			}
			if err != nil {
				return err
			}
			req.Records, size = append(req.Records, record), size+proto.Size(record)
		}
	}
	return flush()
}
