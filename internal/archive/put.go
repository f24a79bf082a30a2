package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Put runs writes as if one after another, and returns a reply or an error for each. It validates them itself.
func (a *Store) Put(ctx context.Context, caller *auth.Caller, requests ...*archivev1.PutEntryRequest) ([]*archivev1.PutEntryResponse, []error) {
	archives := map[[2]string]*archivev1.Archive{}
	drafts := xslices.Map(requests, func(req *archivev1.PutEntryRequest) *write.Draft {
		address, err := req.GetWrite().GetAddress(), errs.Validate(req)
		name := [2]string{address.GetAccountId(), address.GetArchive()}
		if err == nil && archives[name] == nil {
			archives[name], err = a.getForWriting(ctx, caller, name[0], name[1])
		}
		var e write.Edit
		if err == nil {
			e, err = newEditWithRenditions(archives[name], req.GetWrite(), req.GetRenditions()...)
		}
		if err != nil {
			return write.NewFailedDraft(err)
		}
		return a.submitter.DraftEdit(caller, e)
	})
	a.submitter.SubmitAll(ctx, drafts...)
	saved, failures := make([]*repov2.SaveDocumentResponse, len(drafts)), make([]error, len(drafts))
	for i, d := range drafts {
		saved[i], failures[i] = d.Result()
	}
	return a.buildReplies(ctx, caller, saved), failures
}

// buildReplies has an element for each save, which is nil for one that failed. The writes have happened, so a manifest that cannot be read is only left out.
func (a *Store) buildReplies(ctx context.Context, caller *auth.Caller, saves []*repov2.SaveDocumentResponse) []*archivev1.PutEntryResponse {
	var (
		refs    []catalog.RevisionRef
		made    []*archivev1.PutEntryResponse
		replies = make([]*archivev1.PutEntryResponse, len(saves))
	)
	for i, saved := range saves {
		if saved == nil {
			continue
		}
		replies[i] = &archivev1.PutEntryResponse{
			OperationId: saved.GetOperationId(), Version: saved.GetAccession().GetRevision(), Replayed: saved.GetReplayed(), Deduplicated: saved.GetUnchanged(),
		}
		refs, made = append(refs, newRevisionRef(caller, saved.GetAccession().GetAddress(), saved.GetAccession().GetRevision())), append(made, replies[i])
	}
	versions, _ := a.GetVersions(ctx, refs...)
	for i, version := range versions {
		made[i].Manifest = version.EntryManifest
	}
	return replies
}

// Upload sets one rendition from a body.
func (a *Store) Upload(ctx context.Context, caller *auth.Caller, header *archivev1.UploadRenditionHeader, body write.Body) (*archivev1.UploadRenditionResponse, error) {
	w := header.GetWrite()
	archive, err := a.getForWriting(ctx, caller, w.GetAddress().GetAccountId(), w.GetAddress().GetArchive())
	if err != nil {
		return nil, err
	}
	if header.GetRendition().GetKey().GetName() == entry.Parsed {
		return a.uploadParsed(ctx, caller, header, body)
	}
	e, err := newEditWithRenditions(archive, w, &archivev1.RenditionContent{Rendition: header.GetRendition()})
	if err != nil {
		return nil, err
	}
	blob := e.Change.GetRenditions().GetBlobs()[0]
	blob.Data, blob.SizeBytes = nil, header.SizeBytes
	saved, err := a.submitter.UploadEdit(ctx, caller, e, body)
	if err != nil {
		return nil, err
	}
	return newUploadReply(a.buildReplies(ctx, caller, []*repov2.SaveDocumentResponse{saved})[0], saved.GetUpload()), nil
}

func newUploadReply(put *archivev1.PutEntryResponse, file *repov2.UploadedFile) *archivev1.UploadRenditionResponse {
	return &archivev1.UploadRenditionResponse{
		OperationId: put.GetOperationId(), Version: put.GetVersion(), Replayed: put.GetReplayed(), Deduplicated: put.GetDeduplicated(),
		Manifest: put.GetManifest(), SizeBytes: file.GetSizeBytes(), Sha256: file.GetSha256(),
	}
}

// uploadParsed holds the body, since admission decodes it.
func (a *Store) uploadParsed(ctx context.Context, caller *auth.Caller, header *archivev1.UploadRenditionHeader, body write.Body) (*archivev1.UploadRenditionResponse, error) {
	size := *cmp.Or(header.SizeBytes, &a.maxMessageBytes)
	if size > a.maxMessageBytes {
		return nil, errs.NewLimitExceeded("size_bytes: %q may have %d (DOCKET_MAX_MESSAGE_BYTES)", entry.Parsed, a.maxMessageBytes)
	}
	release, err := a.saveBytes.Reserve(size)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := body.Accept(); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(body, size+1))
	if err != nil {
		return nil, err
	}
	if got := int64(len(data)); got > size || (header.SizeBytes != nil && got < size) {
		return nil, errs.NewMalformed("size_bytes: %q is stated or allowed to have %d bytes, and the stream has another number", entry.Parsed, size)
	}
	file := &repov2.UploadedFile{SizeBytes: int64(len(data)), Sha256: fmt.Sprintf("%x", sha256.Sum256(data))}
	if stated := body.Trailer().GetChecksum(); stated != "" && !strings.EqualFold(stated, file.GetSha256()) {
		return nil, errs.NewMalformed("sha256: checksum mismatch: expected %s, got %s", stated, file.GetSha256())
	}
	release() // the draft reserves its own
	replies, failures := a.Put(ctx, caller, &archivev1.PutEntryRequest{Write: header.GetWrite(), Renditions: []*archivev1.RenditionContent{{Rendition: header.GetRendition(), Data: data}}})
	return newUploadReply(replies[0], file), failures[0]
}
