package archive

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const frameBytes = 64 << 10

// FormatKey returns a rendition's name with any sub-key, as in "dataset/Sheet1".
func FormatKey(r *archivev1.Rendition) string {
	return entry.FormatBlobID(&archivev1.RenditionKey{Name: r.GetName(), SubKey: r.GetSubKey()})
}

func isPresent(r *archivev1.Rendition) bool {
	return r.GetState() == archivev1.RenditionState_RENDITION_STATE_PRESENT
}

// Find returns the present rendition that a key names. A name with just one sub-key needs none.
func (v Version) Find(key *archivev1.RenditionKey) (*archivev1.Rendition, error) {
	var (
		id           = entry.FormatBlobID(key)
		exact        *archivev1.Rendition
		under, there []*archivev1.Rendition
	)
	for _, r := range v.GetRenditions() {
		if FormatKey(r) == id {
			exact = r
		}
		if isPresent(r) && r.GetName() == id {
			under = append(under, r)
		}
		if isPresent(r) {
			there = append(there, r)
		}
	}
	switch info := v.GetEntry(); {
	case isPresent(exact):
		return exact, nil
	case len(under) == 1:
		return under[0], nil
	case len(under) > 1:
		return nil, errs.NewMalformed("rendition.sub_key: name one of %s", strings.Join(xslices.Map(under, FormatKey), ", "))
	case exact != nil:
		return nil, errs.NewNotFound("the rendition %q of version %d of entry %q is %s", id, info.GetVersion(), info.GetAddress().GetEntryId(),
			strings.TrimSuffix(strings.TrimPrefix(exact.GetState().String(), "RENDITION_STATE_")+": "+exact.GetDeletedReason(), ": "))
	default:
		return nil, errs.NewNotFound("version %d of entry %q has no rendition %q; it has %s", info.GetVersion(), info.GetAddress().GetEntryId(), id,
			cmp.Or(strings.Join(xslices.Map(there, FormatKey), ", "), "none"))
	}
}

// GetEntry returns a version with the bytes of some renditions.
func (a *Store) GetEntry(ctx context.Context, caller *auth.Caller, req *archivev1.GetEntryRequest) (*archivev1.GetEntryResponse, error) {
	v, err := a.GetManifest(ctx, caller, req.GetAddress(), req.GetVersion())
	if err != nil {
		return nil, err
	}
	var chosen []*archivev1.Rendition
	for _, key := range req.GetRenditions() {
		rendition, err := v.Find(key)
		if chosen = append(chosen, rendition); err != nil {
			return nil, err
		}
	}
	if chosen == nil {
		chosen = slices.DeleteFunc(slices.Clone(v.GetRenditions()), func(r *archivev1.Rendition) bool { return !isPresent(r) })
	}
	contents, err := a.reader.ReadObjects(ctx, xslices.Map(chosen, v.Ref))
	reply := &archivev1.GetEntryResponse{Manifest: v.EntryManifest}
	for i, data := range contents {
		reply.Renditions = append(reply.Renditions, &archivev1.RenditionData{Rendition: chosen[i], Data: data})
	}
	return reply, err
}

// StreamRendition sends a rendition, or a part of it, in frames that are valid until send returns.
func (a *Store) StreamRendition(ctx context.Context, caller *auth.Caller, req *archivev1.ReadRenditionRequest, send func(*archivev1.ReadRenditionResponse) error) error {
	v, err := a.getContentVersion(ctx, caller, req.GetAddress(), req.GetVersion())
	if err != nil {
		return err
	}
	rendition, start, end, err := a.findSection(ctx, v, req)
	if err != nil {
		return err
	}
	if req.GetOffset() > end-start {
		return errs.New(repov2.Reason_RANGE_NOT_SATISFIABLE, "offset: it is %d, but there are %d bytes", req.GetOffset(), end-start)
	}
	header := &archivev1.ReadRenditionHeader{Version: v.GetEntry().GetVersion(), Rendition: rendition, Offset: start + req.GetOffset(), Verified: true}
	header.Length = min(end-header.GetOffset(), *cmp.Or(req.Length, &end))
	header.Whole = header.GetLength() == rendition.GetSizeBytes()
	if err := send(&archivev1.ReadRenditionResponse{Frame: &archivev1.ReadRenditionResponse_Header{Header: header}}); err != nil {
		return err
	}
	return a.reader.ReadObjectRange(ctx, v.Ref(rendition), header.GetOffset(), header.GetLength(), func(piece []byte) error {
		for frame := range slices.Chunk(piece, frameBytes) {
			if err := send(&archivev1.ReadRenditionResponse{Frame: &archivev1.ReadRenditionResponse_Data{Data: frame}}); err != nil {
				return err
			}
		}
		return nil
	})
}

// findSection returns the rendition that a read names, and the bytes of it that its section has.
func (a *Store) findSection(ctx context.Context, v Version, req *archivev1.ReadRenditionRequest) (_ *archivev1.Rendition, start, end int64, _ error) {
	if req.GetSectionId() == "" {
		rendition, err := v.Find(req.GetRendition())
		return rendition, 0, rendition.GetSizeBytes(), err
	}
	if name := req.GetRendition().GetName(); name != "" && name != "text" {
		return nil, 0, 0, errs.NewMalformed(`section_id: only "text" has sections`)
	}
	text, missing := v.Find(&archivev1.RenditionKey{Name: "text"})
	stored, err := v.Find(&archivev1.RenditionKey{Name: "outline"})
	if err = cmp.Or(missing, err); err != nil {
		return nil, 0, 0, err
	}
	encoded, err := a.reader.ReadObjects(ctx, xslices.Map([]*archivev1.Rendition{stored}, v.Ref))
	if err != nil {
		return nil, 0, 0, err
	}
	outline := &archivev1.Outline{}
	if proto.Unmarshal(encoded[0], outline) != nil || text.GetBridged() != stored.GetBridged() {
		return nil, 0, 0, errs.NewNotFound(`section_id: the entry's "outline" is not an outline of its "text"`)
	}
	for _, s := range outline.GetSections() {
		if s.GetId() == req.GetSectionId() && 0 <= s.GetStart() && s.GetStart() <= s.GetEnd() && s.GetEnd() <= text.GetSizeBytes() {
			return text, s.GetStart(), s.GetEnd(), nil
		}
	}
	return nil, 0, 0, errs.NewNotFound("section_id: the outline has no section %q", req.GetSectionId())
}
