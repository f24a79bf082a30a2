package client

import (
	"cmp"
	"context"
	"io"
	"os"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/document"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// EntryOptions are the choices of PutEntryFile. An archive has its own drive and no connector.
type EntryOptions struct {
	PutOptions
	// Rendition is by default the original.
	Rendition *archivev1.RenditionKey
	MediaType string
	Declared  *archivev1.FormatFact
}

// PutEntryFile stores an open file as a rendition of an entry, as PutFile does for a document.
func (c *Client) PutEntryFile(ctx context.Context, address *archivev1.EntryAddress, file *os.File, options EntryOptions) (*archivev1.PutEntryResponse, error) {
	body, err := openSource(file, options.Progress)
	if err != nil {
		return nil, err
	}
	w := &archivev1.EntryWrite{Address: address, OperationId: options.OperationID, ExpectedVersion: options.Expect, Declared: options.Declared, Fields: options.fields()}
	about := &archivev1.RenditionWrite{Key: options.Rendition, MediaType: options.MediaType}
	if cmp.Or(options.Rendition.GetName(), document.Original) == document.Original {
		about.Filename = body.describe().GetFilename()
	}
	w.RefuseDeleted = !options.Revive && options.Expect == nil
	for before := (*archivev1.EntryManifest)(nil); ; {
		current, err := c.EntryManifest(ctx, address, 0)
		failure := Failure(err)
		deleted := failure.GetReason() == repov2.Reason_DOCUMENT_DELETED
		if err != nil && !deleted && failure.GetReason() != repov2.Reason_NOT_FOUND {
			return nil, err
		}
		old := renditionIn(current, about)
		sameBytes, err := body.hasBytesOf(old)
		if err != nil {
			return nil, err
		}
		options.reportPlan(deleted, old.GetState() == archivev1.RenditionState_RENDITION_STATE_PRESENT, sameBytes)
		// A retry must be the very request that was first made, so one with an id of its own pins nothing by itself.
		if options.Expect != nil || options.OperationID != "" {
			return c.sendEntry(ctx, w, about, body, nil)
		}
		if deleted && !options.Revive {
			return nil, errorOf(failure)
		}
		if sameBytes && hasDescription(current, w, about) {
			return &archivev1.PutEntryResponse{Version: current.GetEntry().GetVersion(), Deduplicated: true, Manifest: current}, nil
		}
		w.ExpectedVersion = new(max(current.GetEntry().GetVersion(), failure.GetCurrentRevision()))
		if before != nil && !proto.Equal(renditionIn(before, about), renditionIn(current, about)) {
			w.ExpectedVersion = &before.GetEntry().Version // someone else has written it, which the store will say
			current = nil
		}
		w.OperationId = ""
		put, err := c.sendEntry(ctx, w, about, body, options.Saver)
		// A bridge that lands meanwhile is no conflict.
		if Failure(err).GetReason() != repov2.Reason_REVISION_CONFLICT || current == nil || !body.regular() {
			return put, err
		}
		if _, err := body.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		before = current
	}
}

func (o EntryOptions) fields() *archivev1.EntryFields {
	fields := &archivev1.EntryFields{ExpiryDate: o.Expiry, Metadata: o.Metadata}
	if o.Title != "" {
		fields.Title = &o.Title
	}
	if o.DocumentType != "" {
		fields.DocumentType = &o.DocumentType
	}
	return fields
}

func renditionIn(manifest *archivev1.EntryManifest, about *archivev1.RenditionWrite) *archivev1.Rendition {
	for _, r := range manifest.GetRenditions() {
		if r.GetName() == cmp.Or(about.GetKey().GetName(), document.Original) && r.GetSubKey() == about.GetKey().GetSubKey() {
			return r
		}
	}
	return nil
}

// hasBytesOf reports whether the file has the bytes of a rendition, which may be nil. A pipe never has.
func (s *source) hasBytesOf(rendition *archivev1.Rendition) (bool, error) {
	present := rendition.GetState() == archivev1.RenditionState_RENDITION_STATE_PRESENT
	if !present || !s.regular() || rendition.GetSizeBytes() != s.info.Size() {
		return false, nil
	}
	sum, err := s.sha256()
	return sum == rendition.GetSha256(), err
}

// hasDescription reports whether a version has all that a write would give it, apart from the bytes.
func hasDescription(current *archivev1.EntryManifest, w *archivev1.EntryWrite, about *archivev1.RenditionWrite) bool {
	old, info := renditionIn(current, about), current.GetEntry()
	// Text that is sent again for a newer original becomes that original's text.
	if document.IsTextRendition(old.GetName()) && old.GetWritten().GetRevision() < info.GetOriginal().GetWritten().GetRevision() {
		return false
	}
	fields := proto.CloneOf(info.GetFields())
	proto.Merge(fields, w.GetFields())
	fields.ExpiryDate = cmp.Or(w.GetFields().GetExpiryDate(), info.GetFields().GetExpiryDate())
	return proto.Equal(fields, info.GetFields()) && old.GetFilename() == about.GetFilename() &&
		old.GetMediaType() == cmp.Or(about.GetMediaType(), old.GetMediaType()) &&
		(w.GetDeclared() == nil || proto.Equal(w.GetDeclared(), info.GetClassification().GetDeclared()))
}

func (c *Client) sendEntry(ctx context.Context, w *archivev1.EntryWrite, about *archivev1.RenditionWrite, body *source, saver *Saver) (*archivev1.PutEntryResponse, error) {
	if !body.regular() || body.info.Size() > SmallFile {
		up, err := c.UploadRendition(ctx, &archivev1.UploadRenditionHeader{Write: w, Rendition: about, SizeBytes: body.describe().SizeBytes}, body)
		if Failure(err).GetReason() != repov2.Reason_NOT_IN_PROFILE || !body.regular() || body.info.Size() > boundedBytes {
			return &archivev1.PutEntryResponse{
				OperationId: up.GetOperationId(), Version: up.GetVersion(), Replayed: up.GetReplayed(), Deduplicated: up.GetDeduplicated(), Manifest: up.GetManifest(),
			}, err
		}
		saver = nil
	}
	data, err := body.all()
	if err != nil {
		return nil, err
	}
	req := &archivev1.PutEntryRequest{Write: w, Renditions: []*archivev1.RenditionContent{{Rendition: about, Data: data}}}
	if saver == nil {
		return c.PutEntry(ctx, req)
	}
	return saver.PutEntry(ctx, req)
}

// boundedBytes is the most that a host takes which has no streams.
const boundedBytes = 64 << 20

// entryLine is the writes of entries that wait for a saver's next call.
type entryLine struct {
	mutex   sync.Mutex
	calls   int
	waiting []*entryWrite
}

type entryWrite struct {
	req    *archivev1.PutEntryRequest
	result *archivev1.PutEntryResult
	done   chan struct{}
}

// PutEntry is Client.PutEntry, where the writes that are waiting share a call and a workflow. They run in no order.
func (s *Saver) PutEntry(ctx context.Context, req *archivev1.PutEntryRequest) (*archivev1.PutEntryResponse, error) {
	const callsAtOnce = 2
	req.Write = cmp.Or(req.GetWrite(), &archivev1.EntryWrite{})
	nameOperation(&req.Write.OperationId)
	mine, line := &entryWrite{req: req, done: make(chan struct{})}, &s.entries
	line.mutex.Lock()
	if line.waiting = append(line.waiting, mine); line.calls < callsAtOnce {
		line.calls++
		go s.putEntries()
	}
	line.mutex.Unlock()
	select {
	case <-ctx.Done():
		return nil, operationError(req.GetWrite().GetOperationId(), ctx.Err())
	case <-mine.done:
	}
	// What the shared call did not settle is made alone, under the same id.
	if err := errorOf(mine.result.GetError()); mine.result != nil && !retryable(err) {
		return mine.result.GetPut(), operationError(req.GetWrite().GetOperationId(), err)
	}
	return s.client.PutEntry(ctx, req)
}

func (s *Saver) putEntries() {
	for writes := s.entries.next(); len(writes) > 0; writes = s.entries.next() {
		all := &archivev1.PutEntriesRequest{}
		for _, w := range writes {
			all.Entries = append(all.Entries, w.req)
		}
		reply, _ := s.client.Archives.PutEntries(s.ctx, all) // each write then meets the cause by itself
		for i, w := range writes {
			if i < len(reply.GetResults()) {
				w.result = reply.GetResults()[i]
			}
			close(w.done)
		}
	}
}

// next returns the writes for one call, or none, which ends its caller's turn.
func (l *entryLine) next() []*entryWrite {
	const mostWrites, mostBytes = 256, 8 << 20
	l.mutex.Lock()
	defer l.mutex.Unlock()
	count := 0
	for size := 0; count < min(len(l.waiting), mostWrites) && size < mostBytes; count++ {
		size += proto.Size(l.waiting[count].req)
	}
	writes := l.waiting[:count:count]
	if l.waiting = l.waiting[count:]; count == 0 {
		l.calls--
	}
	return writes
}
