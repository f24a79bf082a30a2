package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"google.golang.org/grpc"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/internal/ocfl"
	"github.com/docket/docket/internal/platform/frames"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Export brings a folder up to date with an account. With verify, or after an interruption, it reads all that the folder has, and replaces what is damaged.
func Export(ctx context.Context, c *client.Client, account, dir string, verify bool, progress func(Summary)) (Summary, error) {
	r := &run{Client: c, progress: progress, tally: Summary{Account: account}}
	// A caller that may not export leaves no folder behind.
	err := c.Retry(ctx, func() error {
		_, err := c.Transfers.CompareDocuments(ctx, &docketv1.CompareDocumentsRequest{})
		if err == nil {
			_, err = c.Accounts.GetAccount(ctx, &repov2.GetAccountRequest{AccountId: account})
		}
		return err
	})
	if err != nil {
		return r.tally, err
	}
	if r.root, err = ocfl.Create(dir, readme); err != nil {
		return r.tally, err
	}
	defer r.root.Close()
	verify = verify || r.root.Interrupted
	// The ledger comes first, so that what has been purged goes even if the rest fails. It comes last too, so that it covers every revision.
	ledger := func() error { return c.Retry(ctx, func() error { return r.exportAccountRecords(ctx) }) }
	if err := r.root.Begin(); err != nil {
		return r.tally, err
	}
	if err = ledger(); errors.Is(err, errElsewhere) && !r.root.Interrupted {
		return r.tally, cmp.Or(r.root.Finish(!r.root.Incomplete), err)
	}
	if err == nil {
		err = inBatches(ctx, r, c.List(ctx, &repov2.ListDocumentsRequest{AccountId: account, IncludeTombstoned: true}),
			func(row *repov2.ListedDocument) string { return strconv.Quote(row.GetAddress().GetDocId()) },
			func(ctx context.Context, rows []*repov2.ListedDocument) error {
				return r.exportDocuments(ctx, rows, verify)
			})
	}
	if err == nil {
		err = ledger()
	}
	if err == nil {
		err = r.root.Finish(r.failure() == nil)
	}
	return r.tally, cmp.Or(err, r.failure())
}

// outbound is a document that the folder lacks some revisions of.
type outbound struct {
	history
	address *repov2.NodeAddress
	through int64
	damaged bool
}

// exportDocuments adds to each document's object the revisions that it lacks.
func (r *run) exportDocuments(ctx context.Context, rows []*repov2.ListedDocument, verify bool) error {
	var (
		marks  []*docketv1.RevisionMark
		ranges []*docketv1.RevisionRange
		behind = map[string]outbound{}
	)
	for _, row := range rows {
		id := formatObjectID(row.GetAddress())
		h, err := readHistory(r.root.GetDirectory(id))
		if err == nil && h.last > row.GetRevision() {
			return fmt.Errorf("the export has revision %d, and the store only %d; it has been restored to an earlier time, so export it to another folder", h.last, row.GetRevision())
		}
		if h.last > 0 {
			marks = append(marks, h.mark(row.GetAddress(), h.last))
		}
		if err == nil && verify && h.last > 0 {
			err = h.Verify()
		}
		if err != nil {
			h = history{}
		}
		if h.last < row.GetRevision() {
			ranges = append(ranges, &docketv1.RevisionRange{Address: row.GetAddress(), After: h.last, Through: row.GetRevision()})
			behind[id] = outbound{h, row.GetAddress(), row.GetRevision(), err != nil}
		}
	}
	if _, err := r.Transfers.CompareDocuments(ctx, &docketv1.CompareDocumentsRequest{Marks: marks}); err != nil || len(ranges) == 0 {
		return err
	}
	return r.receive(ctx, ranges, behind)
}

// receive commits each document once it has the last revision of its range.
func (r *run) receive(ctx context.Context, ranges []*docketv1.RevisionRange, behind map[string]outbound) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.Transfers.ExportDocuments(ctx, &docketv1.ExportDocumentsRequest{Ranges: ranges}, grpc.ForceCodecV2(frames.Codec))
	if err != nil {
		return err
	}
	var (
		frame    = &docketv1.ExportDocumentsResponse{}
		receiver = &frames.Receiver{Message: frame}
		body     = &frames.Body{Next: func() ([]byte, error) {
			err := stream.RecvMsg(receiver)
			return frame.GetData(), err
		}}
		draft *ocfl.Draft
		added Summary
	)
	abandon := func() {
		if draft != nil {
			draft.Abandon()
		}
	}
	defer receiver.Close()
	defer abandon()
	for {
		if err := stream.RecvMsg(receiver); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		parcel := frame.GetParcel()
		accession := parcel.GetRevision().GetAccession()
		id := formatObjectID(accession.GetAddress())
		out := behind[id]
		if draft == nil || draft.ID != id {
			// A revision that does not follow the folder's last is the first since a purge.
			if abandon(); accession.GetRevision() != out.last+1 {
				out.Object = nil
			}
			draft, added = r.root.Draft(id, out.Object), Summary{}
		}
		size, err := addVersion(draft, parcel, body)
		if added.Revisions, added.Bytes = added.Revisions+1, added.Bytes+size; err != nil {
			return err
		}
		if accession.GetRevision() < out.through {
			continue
		}
		if err := draft.Commit(); err != nil {
			return err
		}
		draft = nil
		r.count(func(t *Summary) {
			if t.Revisions, t.Bytes = t.Revisions+added.Revisions, t.Bytes+added.Bytes; out.damaged {
				t.Replaced++
			}
		})
	}
}

// addVersion writes a parcel, and says how many bytes came with it. It hashes them again here.
func addVersion(draft *ocfl.Draft, parcel *docketv1.Parcel, body io.Reader) (size int64, _ error) {
	record, files := parcel.GetRevision(), map[string][]file{}
	all := listFiles(record)
	for _, f := range all {
		files[f.object] = append(files[f.object], f)
	}
	written := map[string]bool{}
	for _, id := range parcel.GetObjectIds() {
		f := files[string(id)][0]
		if size += f.size; draft.Manifest[f.sha256] != nil {
			if _, err := io.CopyN(io.Discard, body, f.size); err != nil {
				return 0, err
			}
			continue
		}
		digest, err := draft.Add(f.path, io.LimitReader(body, f.size))
		if written[f.path] = true; err != nil || digest != f.sha256 {
			return 0, cmp.Or(err, errors.New("the bytes received are incomplete or fail their SHA-256"))
		}
	}
	for _, f := range all {
		if !written[f.path] && !draft.Keep(f.path, f.sha256) {
			return 0, fmt.Errorf("the store did not send %s", f.path)
		}
	}
	encoded, err := encode(record, true)
	if err == nil {
		_, err = draft.Add(recordName, bytes.NewReader(encoded))
	}
	a := record.GetAccession()
	draft.EndVersion(a.GetCommittedAt().AsTime(), a.GetCaller(), fmt.Sprintf(messageFormat, a.GetRevision()))
	return size, err
}
