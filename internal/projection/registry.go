// Package projection has the registry of the tables that are computed from revisions. It owns no table.
package projection

import (
	"context"
	"fmt"
	"slices"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Projection is a set of tables that can be computed from revisions. It also implements one of Current, History and
// Follower, which says when it is written.
type Projection interface {
	// GetTables returns the tables that it owns.
	GetTables() []string
	// Erase removes all that it has of some locked documents of one account.
	Erase(ctx context.Context, tx *postgres.Tx, accountID string, documents []*catalog.Document) error
}

// Current is a projection of each document's current revision.
type Current interface {
	Projection
	// BeginUpdate queues any reads of the rows of locked documents that have a revision already. After a flush, update
	// writes the rows of new revisions.
	BeginUpdate(tx *postgres.Tx, revised []*repov2.NodeAddress) (update func([]Revision))
	// Replace writes the rows of locked documents, and uses nothing that it has. Each revision has its Core and Rules.
	Replace(tx *postgres.Tx, revisions []Revision)
}

// History is a projection that accumulates over a document's revisions. A rebuild leaves it as it is.
type History interface {
	Projection
	// Append adds the next revision of some locked documents.
	Append(tx *postgres.Tx, revisions []Revision)
}

// Follower is a projection that follows the feed, in transactions of its own.
type Follower interface {
	Projection
	// Rebuild computes the rows of some documents again.
	Rebuild(ctx context.Context, accountID string, addresses []*repov2.NodeAddress) error
}

// Registry is the one list of projections that commits, imports, rebuilds and purges write.
type Registry struct {
	all       []Projection
	current   []Current
	histories []History
	followers []Follower
}

// NewRegistry returns a registry. Every transaction writes the projections in this order, so their locks cannot deadlock.
func NewRegistry(projections ...Projection) *Registry {
	r := &Registry{all: projections}
	for _, projection := range projections {
		switch p := projection.(type) {
		case Current:
			r.current = append(r.current, p)
		case History:
			r.histories = append(r.histories, p)
		case Follower:
			r.followers = append(r.followers, p)
		default:
			panic(fmt.Sprintf("the projection %T implements none of Current, History and Follower", p))
		}
	}
	return r
}

// GetTables returns the tables that Erase covers.
func (r *Registry) GetTables() []string {
	return slices.Concat(xslices.Map(r.all, Projection.GetTables)...)
}

// BeginCommit queues the reads of a commit that has locked its documents, of which revised have a revision already.
// After a flush, and after the catalog has the new revisions, commit writes their rows.
func (r *Registry) BeginCommit(tx *postgres.Tx, revised []*repov2.NodeAddress) (commit func([]Revision)) {
	updates := xslices.Map(r.current, func(p Current) func([]Revision) { return p.BeginUpdate(tx, revised) })
	return func(revisions []Revision) {
		for _, update := range updates {
			update(revisions)
		}
		r.Append(tx, revisions)
	}
}

// Append adds the next revision of some locked documents to each History. An import calls Replace for the last ones.
func (r *Registry) Append(tx *postgres.Tx, revisions []Revision) {
	for _, p := range r.histories {
		p.Append(tx, revisions)
	}
}

// Replace locks the documents of some revisions of one account, and writes each Current anew for those that are
// current and unpurged. It returns the call numbers of the others.
func (r *Registry) Replace(ctx context.Context, tx *postgres.Tx, revisions []Revision) ([]*repov2.NodeAddress, error) {
	documents, err := catalog.LockAndReadDocuments(ctx, tx, xslices.Map(revisions, Revision.GetAddress))
	if err != nil {
		return nil, err
	}
	documentsByID := make(map[int64]*catalog.Document, len(documents))
	for _, d := range documents {
		documentsByID[d.DocumentID] = d
	}
	var (
		current []Revision
		stale   []*repov2.NodeAddress
	)
	for _, revision := range revisions {
		d := documentsByID[revision.DocumentID]
		if d.Revision != revision.Accession.GetRevision() || d.IsEmpty() {
			stale = append(stale, revision.GetAddress())
			continue
		}
		revision.Rules = &catalog.Rules{Readers: d.Readers}
		current = append(current, revision)
	}
	for _, p := range r.current {
		p.Replace(tx, current)
	}
	return stale, nil
}

// RebuildFollowers computes each Follower's rows of some documents again.
func (r *Registry) RebuildFollowers(ctx context.Context, accountID string, addresses []*repov2.NodeAddress) error {
	for _, p := range r.followers {
		if err := p.Rebuild(ctx, accountID, addresses); err != nil {
			return err
		}
	}
	return nil
}

// Erase removes some locked documents of one account from every projection.
func (r *Registry) Erase(ctx context.Context, tx *postgres.Tx, accountID string, documents []*catalog.Document) error {
	for _, p := range r.all {
		if err := p.Erase(ctx, tx, accountID, documents); err != nil {
			return err
		}
	}
	return nil
}
