package search

import (
	"cmp"
	"container/heap"
	"context"
	"log/slog"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/platform/limiter"
	"github.com/docket/docket/internal/platform/pagination"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection/listing"
	"github.com/docket/docket/internal/search/query"
	"github.com/docket/docket/internal/search/tokenizer"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const defaultHits = 20

// Searcher answers queries from the index.
type Searcher struct {
	db        *postgres.DB
	catalog   *catalog.Catalog
	objects   *object.Store
	reader    *read.Reader
	lister    *listing.Lister
	fetcher   *TextFetcher
	readBytes *limiter.Limiter
	log       *slog.Logger
}

// NewSearcher returns a searcher whose buffers count against readBytes.
func NewSearcher(
	db *postgres.DB, cat *catalog.Catalog, objects *object.Store, reader *read.Reader, lister *listing.Lister,
	fetcher *TextFetcher, readBytes *limiter.Limiter, log *slog.Logger,
) *Searcher {
	return &Searcher{
		db: db, catalog: cat, objects: objects, reader: reader, lister: lister, fetcher: fetcher,
		readBytes: readBytes, log: log,
	}
}

// Search returns a page of what a query finds for a caller. The request must have passed its buf.validate rules.
func (x *Searcher) Search(ctx context.Context, caller *auth.Caller, req *docketv1.SearchRequest) (*docketv1.SearchResponse, error) {
	accountID := req.GetAccountId()
	scope, err := x.lister.NewScope(ctx, caller, &repov2.ListDocumentsRequest{
		AccountId: accountID, GraphId: req.GetGraphId(), GraphAddressId: req.GetGraphAddressId(), DatasourceId: req.GetDatasourceId(), Filter: req.GetFilter(),
	})
	if err != nil {
		return nil, err
	}
	q, err := query.Parse(req.GetQuery())
	if err != nil {
		return nil, err
	}
	req.PageSize = cmp.Or(req.GetPageSize(), defaultHits)
	p, err := pagination.Parse(req, scope.Name+req.GetQuery())
	if err != nil {
		return nil, err
	}
	cipher, err := x.prepare(ctx, accountID, q)
	if err != nil {
		return nil, err
	}
	reply, last := &docketv1.SearchResponse{ConceptEvidence: scope.Evidence}, query.Match{Score: math.MaxFloat32}
	if p.After == "" {
		err = x.countGaps(ctx, accountID, scope, reply)
	} else if score, text, ok := cipher.Decrypt(p.After); ok && score>>32 == 0 {
		last = query.Match{Score: math.Float32frombits(uint32(score)), TextID: text}
	} else {
		err = pagination.ErrToken
	}
	if err != nil {
		return nil, err
	}
	search := &pageSearch{searcher: x, account: accountID, viewer: caller.Viewer, scope: scope, query: q, after: last}
	hits, err := search.findHits(ctx, p.FetchCount())
	if err == nil {
		err = x.addSnippets(ctx, q, hits[:min(len(hits), int(req.GetPageSize()))])
	}
	all := xslices.Map(hits, func(h *hit) *docketv1.SearchHit { return h.SearchHit })
	reply.Hits, reply.NextPageToken = pagination.Trim(p, all, func(row *docketv1.SearchHit) string {
		return cipher.Encrypt(int64(math.Float32bits(row.GetScore())), hits[slices.Index(all, row)].TextID)
	})
	reply.Hits = slices.DeleteFunc(reply.GetHits(), func(row *docketv1.SearchHit) bool { return row.GetDocument() == nil })
	return reply, err
}

// prepare stems a query in the languages that an account's index has, and returns the account's seal.
func (x *Searcher) prepare(ctx context.Context, accountID string, q *query.Query) (pagination.Cipher, error) {
	var (
		key       catalog.ID
		languages []string
	)
	err := x.db.Query(ctx, postgres.Into(&key, &languages), `
		SELECT seal, ARRAY(SELECT DISTINCT unnest(languages) FROM search_segments WHERE account_id = $1) FROM accounts WHERE account_id = $1`, accountID)
	if err != nil || key == (catalog.ID{}) {
		return pagination.Cipher{}, cmp.Or(err, account.NewNotFoundError(accountID))
	}
	return pagination.NewCipher(key), q.Stem(ctx, x.db, languages)
}

// countGaps says how many documents in scope a query cannot see all of.
func (x *Searcher) countGaps(ctx context.Context, account string, scope *listing.Scope, reply *docketv1.SearchResponse) (err error) {
	var partial [][]byte
	if reply.DocumentsWithoutText, err = scope.CountWithoutText(ctx); err == nil {
		err = x.db.QueryByKey(ctx, postgres.Into(&partial),
			`SELECT array_agg(call_number) FROM search_texts WHERE account_id = $1 AND retry_at > '-infinity'`, account)
	}
	if err == nil && len(partial) > 0 {
		reply.DocumentsPartlyIndexed, err = scope.Count(ctx, partial)
	}
	return err
}

// nextTextSQL gives the id of the next text of the account $1.
const nextTextSQL = `coalesce((SELECT next_text FROM search_indexes WHERE account_id = $1), 0)`

// findMatches adds the matches among the texts that have been indexed since it last ran.
// It is one statement, so a merge cannot show it a text twice, or hide one.
func (s *pageSearch) findMatches(ctx context.Context) error {
	terms, languages := s.query.ListTerms()
	firstNew := s.nextText
	err := s.searcher.db.QueryByKey(ctx, func(row pgx.Row) error {
		var first int64
		// A common word's blocks are megabytes, so they are read where the driver has them.
		found, blocks := make([]pgtype.DriverBytes, 0, len(terms)), make(map[tokenizer.Term][]byte, len(terms))
		err := row.Scan(&s.nextText, &first, &found)
		for i, block := range found {
			blocks[terms[i]] = block
		}
		s.query.FindMatches(blocks, func(m query.Match) {
			m.TextID += first
			if m.TextID >= firstNew && s.after.RanksBefore(m) {
				s.matches = append(s.matches, m)
			}
		})
		return err
	}, `
		SELECT `+nextTextSQL+`, first_text, ARRAY(
			SELECT (SELECT CASE WHEN first_term <= q.term THEN postings END FROM search_blocks
				WHERE q.language = ANY(s.languages) AND segment_id = s.segment_id AND last_term >= q.term ORDER BY last_term LIMIT 1)
			FROM unnest($2::bigint[], $3::text[]) q (term, language))
		FROM search_segments s WHERE account_id = $1 AND last_text >= $4`, s.account, terms, languages, firstNew)
	heap.Init(&s.matches)
	return err
}
