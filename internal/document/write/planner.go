package write

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/limiter"
	"github.com/docket/docket/internal/storage/object"
	"github.com/docket/docket/internal/validation/policy"
	"github.com/docket/docket/internal/validation/schema"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// EditFunc returns the CORE and BLOBS that edit makes of those in base, which is nil for a new document.
type EditFunc func(edit *storagev1.Edit, address *repov2.NodeAddress, base *repov2.Document) (*repov2.Document, error)

// Config has what both a Submitter and a Committer need to plan a write.
type Config struct {
	Catalog   *catalog.Catalog
	Objects   *object.Store
	Schemas   *schema.Registry
	Policies  *policy.Store
	ApplyEdit EditFunc
	// SaveBytes limits the buffers of all writes.
	SaveBytes *limiter.Limiter
	Limits    Limits
	// AllowOpaque lets saves ask for opaque mode.
	AllowOpaque bool
	Log         *slog.Logger
}

// planner checks a draft against the catalog, and computes what it changes. A Committer plans an overtaken edit again.
type planner struct {
	catalog     *catalog.Catalog
	objects     *object.Store
	schemas     *schema.Registry
	policies    *policy.Store
	editFunc    EditFunc
	saveBytes   *limiter.Limiter
	limits      Limits
	allowOpaque bool
	log         *slog.Logger
}

func newPlanner(config Config) *planner {
	return &planner{
		catalog: config.Catalog, objects: config.Objects, schemas: config.Schemas, policies: config.Policies,
		editFunc: config.ApplyEdit, saveBytes: config.SaveBytes, limits: config.Limits, allowOpaque: config.AllowOpaque,
		log: config.Log,
	}
}

func (p *planner) reserveMore(d *Draft, size int64) error {
	more, err := p.saveBytes.Reserve(size)
	if err == nil {
		d.addRelease(more)
	}
	return err
}

// releaseDrafts frees what drafts still hold: their budget, and the bytes that no attempt took.
func (p *planner) releaseDrafts(ctx context.Context, drafts []*Draft) {
	var left []*object.Unstaged
	for _, d := range drafts {
		d.release()
		left = slices.AppendSeq(left, maps.Values(d.unstaged))
		clear(d.unstaged)
	}
	p.abandon(ctx, left)
}

// abandon gives up those of some objects that have not been staged, even after its context has ended.
func (p *planner) abandon(ctx context.Context, objects []*object.Unstaged) {
	ctx, cancel := detachContext(ctx)
	defer cancel()
	if err := p.objects.Abandon(ctx, objects); err != nil {
		p.log.Warn("unused bytes stay until their lease runs out", "cause", errs.From(err).Code())
	}
}

func detachContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), detachTimeout)
}
