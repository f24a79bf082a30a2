package retention

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/document/typed"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/projection/listing"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

// revisionsPerQuery is how many revisions of a document are held in memory while rules are evaluated.
const revisionsPerQuery = 64

// EncodeRule returns a hold's scope and filter in canonical form, so that equal rules have equal bytes.
func EncodeRule(req *repov2.ListDocumentsRequest) []byte {
	rule := &repov2.ListDocumentsRequest{
		AccountId: req.GetAccountId(), GraphId: req.GetGraphId(), GraphAddressId: req.GetGraphAddressId(),
		IncludeTombstoned: true,
	}
	if req.GetDatasourceId() != "" {
		intake := document.Intake(req.GetAccountId(), req.GetDatasourceId(), "")
		rule.GraphId, rule.GraphAddressId = intake.GetGraphId(), intake.GetGraphAddressId()
	}
	if proto.Size(req.GetFilter()) == 0 {
		return postgres.Encode(rule)
	}
	rule.Filter = proto.CloneOf(req.GetFilter())
	slices.SortFunc(rule.GetFilter().GetMetadata(), func(a, b *repov2.MetadataMatch) int {
		return cmp.Compare(a.GetKey(), b.GetKey())
	})
	rule.Filter.Metadata = slices.CompactFunc(rule.GetFilter().GetMetadata(), func(a, b *repov2.MetadataMatch) bool {
		return proto.Equal(a, b)
	})
	if concept := rule.GetFilter().GetConcept(); concept != nil && proto.Size(concept.GetExpansion()) == 0 {
		concept.Expansion = nil
	}
	return postgres.Encode(rule)
}

// holdRule is a hold that covers each document with an unpurged revision that a listing would match.
type holdRule struct {
	id      int64
	name    string
	matcher *listing.Matcher
}

// queryRules has the next flush read an account's rules.
func (s *Store) queryRules(tx *postgres.Tx, account string, includeReleased bool, into *[]holdRule) {
	condition := `released_at IS NULL`
	if includeReleased {
		condition = `true`
	}
	tx.Query(func(row pgx.Row) error {
		var (
			rule    holdRule
			request *repov2.ListDocumentsRequest
		)
		err := row.Scan(&rule.id, &rule.name, postgres.Decoded(&request))
		if err != nil {
			return err
		}
		rule.matcher, err = s.lister.NewMatcher(request)
		*into = append(*into, rule)
		return err
	}, `SELECT hold_id, name, rule FROM holds WHERE account_id = $1 AND rule IS NOT NULL AND `+condition, account)
}

// ruleResult is what one rule makes of one document's unpurged revisions, up to throughRevision.
type ruleResult struct {
	throughRevision int64
	covered         bool
	// failure is set if the document counts as covered only because a revision could not be evaluated.
	failure error
}

type ruleResultKey struct {
	ruleID, documentID, purgedThrough int64
}

// ruleEvaluator caches the results of rules for one call. Revisions never change, so a result stays true.
// That lets a purge read stored parts outside its transaction, and check inside it that nothing is left to evaluate.
type ruleEvaluator struct {
	catalog *catalog.Catalog
	reader  *read.Reader
	results map[ruleResultKey]*ruleResult
}

func (s *Store) newRuleEvaluator() *ruleEvaluator {
	return &ruleEvaluator{catalog: s.catalog, reader: s.reader, results: map[ruleResultKey]*ruleResult{}}
}

func (e *ruleEvaluator) getResult(rule holdRule, d *catalog.Document) *ruleResult {
	key := ruleResultKey{ruleID: rule.id, documentID: d.DocumentID, purgedThrough: d.PurgedThrough}
	if e.results[key] == nil {
		e.results[key] = &ruleResult{throughRevision: d.PurgedThrough}
	}
	return e.results[key]
}

// findPending returns the rules that have yet to see some revision of a document.
func (e *ruleEvaluator) findPending(rules []holdRule, d *catalog.Document) []holdRule {
	return slices.DeleteFunc(slices.Clone(rules), func(rule holdRule) bool {
		if !rule.matcher.InScope(d.Address) {
			return true
		}
		result := e.getResult(rule, d)
		return result.covered || result.throughRevision >= d.Revision
	})
}

// evaluate applies rules to the revisions of a document that they have yet to see.
func (e *ruleEvaluator) evaluate(ctx context.Context, rules []holdRule, d *catalog.Document) error {
	cores := &coreCache{reader: e.reader}
	for pending := e.findPending(rules, d); len(pending) > 0; pending = e.findPending(pending, d) {
		after := slices.Min(xslices.Map(pending, func(rule holdRule) int64 { return e.getResult(rule, d).throughRevision }))
		var pins []catalog.RevisionRef
		for number := after + 1; number <= min(d.Revision, after+revisionsPerQuery); number++ {
			pins = append(pins, catalog.RevisionRef{Viewer: catalog.ProcessViewer, Address: d.Address, Revision: number, Prefetch: true})
		}
		revisions, err := e.catalog.TryGetRevisions(ctx, pins)
		if err != nil {
			return err
		}
		for _, revision := range revisions {
			loadCore := func() (*projection.Core, error) { return cores.load(ctx, revision) }
			for _, rule := range pending {
				if err := e.getResult(rule, d).add(rule, revision, loadCore); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// add evaluates the next revision. It fails closed: one that is damaged, or needs a missing concept, is covered.
func (r *ruleResult) add(rule holdRule, revision *catalog.Revision, loadCore func() (*projection.Core, error)) error {
	number := revision.Accession.GetRevision()
	if r.covered || number <= r.throughRevision {
		return nil
	}
	r.throughRevision = number
	if revision.IsPurged() {
		return nil
	}
	matches, err := rule.matcher.Matches(revision, loadCore)
	switch {
	case err == nil:
		r.covered = matches
	case errors.Is(err, object.ErrPurged):
	case errs.IsRetryable(err), errs.HasReason(err, repov2.Reason_INTERNAL):
		return err
	default:
		r.covered, r.failure = true, err
	}
	return nil
}

// coreCache keeps the projection of the last CORE that it read, which the next revision usually carries.
type coreCache struct {
	reader *read.Reader
	// part is nil while the cache is empty.
	part *storagev1.Part
	core *projection.Core
}

func (c *coreCache) load(ctx context.Context, revision *catalog.Revision) (*projection.Core, error) {
	if revision.Damage != nil {
		return nil, revision.Damage
	}
	part := typed.Find(revision.Contents, document.Key{Part: document.Core})
	if part != nil && proto.Equal(part, c.part) {
		return c.core, nil
	}
	opened, err := c.reader.OpenCore(ctx, revision)
	if err != nil {
		return nil, err
	}
	c.part = part
	c.core = projection.NewCore(revision.Accession.GetAddress(), opened.Content, opened.FindMarks())
	return c.core, nil
}
