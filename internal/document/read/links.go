package read

import (
	"context"
	"fmt"
	"slices"

	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection/link"
	"github.com/docket/docket/internal/validation/linkcheck"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// OpenCore opens the CORE of a revision that has content, or that lacks it.
func (r *Reader) OpenCore(ctx context.Context, revision *catalog.Revision) (*typed.Part, error) {
	content, err := r.ReadParts(ctx, revision, []*repov2.PartSelector{{Part: document.Core}})
	if err != nil {
		return nil, err
	}
	return typed.Open(ctx, r.schemas, revision.Accession.GetAddress().GetAccountId(), typed.Find(revision.Contents, document.Key{Part: document.Core}).GetEntry(), content)
}

// readLinks reads a revision's links from its CORE, since the catalog has only the current static ones.
func (r *Reader) readLinks(ctx context.Context, caller *auth.Caller, req revisionRequest) (int64, []typed.Link, error) {
	revision, err := r.getContentRevision(ctx, caller, req)
	if err != nil {
		return 0, nil, err
	}
	if typed.Find(revision.Contents, document.Key{Part: document.Core}).GetMarksSha256() == nil {
		return revision.Accession.GetRevision(), nil, nil
	}
	core, err := r.OpenCore(ctx, revision)
	if err != nil {
		return 0, nil, err
	}
	return revision.Accession.GetRevision(), core.FindMarks().Links, nil
}

// addTargetStates returns links with what their targets are for the caller.
func (r *Reader) addTargetStates(ctx context.Context, caller *auth.Caller, from *repov2.NodeAddress, links []typed.Link) (stated []*repov2.Link, _ error) {
	var targets []linkcheck.Target
	err := r.db.Transact(ctx, func(tx *postgres.Tx) error {
		targets = linkcheck.FindTargets(tx, caller.Viewer, from.GetAccountId(), links)
		return nil
	})
	for i, target := range targets {
		links[i].TargetState, stated = target.State, append(stated, links[i].Link)
	}
	return stated, err
}

// ListLinks returns a page of a revision's links.
func (r *Reader) ListLinks(ctx context.Context, caller *auth.Caller, req *repov2.ListLinksRequest) (*repov2.ListLinksResponse, error) {
	p, err := pagination.Parse(req, fmt.Sprint(document.CallNumber(req.GetAddress()), "\x00", req.GetRevision()))
	if err != nil {
		return nil, err
	}
	at, skip := &repov2.GetManifestRequest{Address: req.GetAddress(), Revision: req.GetRevision()}, uint(0)
	if _, err := fmt.Sscan(p.After, &at.Revision, &skip); err != nil && p.After != "" {
		return nil, pagination.ErrToken
	}
	revision, links, err := r.readLinks(ctx, caller, at)
	if err != nil {
		return nil, err
	}
	links = links[min(skip, uint(len(links))):]
	rows, err := r.addTargetStates(ctx, caller, req.GetAddress(), links[:min(len(links), p.FetchCount())])
	reply := &repov2.ListLinksResponse{Revision: revision}
	reply.Links, reply.NextPageToken = pagination.Trim(p, rows, func(last *repov2.Link) string {
		return fmt.Sprint(revision, int(skip)+slices.Index(rows, last)+1)
	})
	return reply, err
}

// ResolveLink returns a page of the documents that a link leads to.
func (r *Reader) ResolveLink(ctx context.Context, caller *auth.Caller, req *repov2.ResolveLinkRequest) (*repov2.ResolveLinkResponse, error) {
	p, err := pagination.Parse(req, fmt.Sprintf("%q %d %q %d",
		document.CallNumber(req.GetAddress()), req.GetRevision(), req.GetFieldPath(), req.GetOrdinal()))
	if err != nil {
		return nil, err
	}
	// A token has the revision that the first page found, and the listing's own token.
	source, listingToken := &repov2.GetManifestRequest{Address: req.GetAddress(), Revision: req.GetRevision()}, ""
	if req.GetPageToken() != "" {
		if _, err := fmt.Sscan(p.After, &source.Revision, &listingToken); err != nil {
			return nil, pagination.ErrToken
		}
	}
	revision, links, err := r.readLinks(ctx, caller, source)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(links, func(l typed.Link) bool {
		return l.GetFieldPath() == req.GetFieldPath() && l.GetOrdinal() == req.GetOrdinal()
	})
	if at < 0 {
		return nil, errs.NewNotFound("revision %d of document %q has no link %d at %q", revision, req.GetAddress().GetDocId(), req.GetOrdinal(), req.GetFieldPath())
	}
	stated, err := r.addTargetStates(ctx, caller, req.GetAddress(), links[at:at+1])
	if err != nil {
		return nil, err
	}
	reply := &repov2.ResolveLinkResponse{Revision: revision, Link: stated[0]}
	switch target := stated[0].GetLink(); {
	case target.GetDynamicTarget() != nil:
		listed, err := r.lister.List(ctx, caller, &repov2.ListDocumentsRequest{
			AccountId: req.GetAddress().GetAccountId(), Filter: target.GetDynamicTarget().GetFilter(), Sort: target.GetDynamicTarget().GetSort(),
			PageSize: req.GetPageSize(), PageToken: listingToken,
		})
		reply.Documents, reply.ConceptEvidence = listed.GetDocuments(), listed.GetConceptEvidence()
		if next := listed.GetNextPageToken(); next != "" {
			reply.NextPageToken = p.NewToken(fmt.Sprint(revision, " ", next))
		}
		return reply, err
	case req.GetPageToken() != "":
		return nil, pagination.ErrToken
	case stated[0].GetTargetState() != repov2.LinkTargetState_LINK_TARGET_STATE_UNAVAILABLE:
		reply.Documents, err = r.lister.GetOne(ctx, caller.Viewer, target.GetStaticTarget().GetAddress())
	}
	return reply, err
}

// ListBacklinks returns a page of the links to a document.
func (r *Reader) ListBacklinks(ctx context.Context, caller *auth.Caller, req *repov2.ListBacklinksRequest) (*repov2.ListBacklinksResponse, error) {
	if _, err := r.getRevision(ctx, caller, &repov2.GetManifestRequest{Address: req.GetAddress()}); err != nil {
		return nil, err
	}
	return link.ListBacklinks(ctx, r.db, caller.Viewer, req)
}
