package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/search/tokenizer"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func (f *fixture) indexed() {
	f.t.Helper()
	f.until("the index has caught up", func() bool {
		return must(f.host.App.Indexer.GetStatus(f.ctx, f.account)).GetPendingEvents() == 0
	})
}

func (f *fixture) holdIndexer() {
	f.exec(`INSERT INTO search_indexes (account_id, leased_until) VALUES ($1, 'infinity') ON CONFLICT (account_id) DO UPDATE SET leased_until = 'infinity'`, f.account)
}

func (f *fixture) worded(id, language, title, body string) *repov2.Document {
	doc := f.titled(id, title)
	doc.SearchMetadata.Language, doc.SearchMetadata.Body = language, body
	return doc
}

func (f *fixture) ask(query string) *docketv1.SearchResponse {
	f.t.Helper()
	f.indexed()
	reply, err := f.Search(f.ctx, &docketv1.SearchRequest{AccountId: f.account, Query: query})
	f.NoError(err)
	return reply
}

// hits follows every page.
func (f *fixture) hits(req *docketv1.SearchRequest) (ids []string) {
	f.t.Helper()
	req.AccountId, req.PageToken = f.account, ""
	for score := float32(math.MaxFloat32); ; {
		page, err := f.Search(f.ctx, req)
		f.NoError(err)
		for _, hit := range page.GetHits() {
			f.LessOrEqual(hit.GetScore(), score)
			ids, score = append(ids, hit.GetDocument().GetAddress().GetDocId()), hit.GetScore()
		}
		if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
			return ids
		}
		f.Len(page.GetHits(), int(cmp.Or(req.GetPageSize(), 20)), "a page is full")
	}
}

func (f *fixture) finds(query string) string {
	f.t.Helper()
	f.indexed()
	return strings.Join(f.hits(&docketv1.SearchRequest{Query: query}), " ")
}

func marked(hit *docketv1.SearchHit) string {
	text := hit.GetSource() + "|" + hit.GetSectionId() + "|" + hit.GetSectionTitle() + "|"
	for _, piece := range hit.GetFragments() {
		text += fmt.Sprintf(map[bool]string{true: "[%s]", false: "%s"}[piece.GetMatch()], piece.GetText())
	}
	return text
}

func (f *fixture) best(query string) string {
	f.t.Helper()
	hits := f.ask(query).GetHits()
	f.NotEmpty(hits, query)
	return marked(hits[0])
}

func TestSearchRanksAndQuotes(t *testing.T) {
	f := shared(t)
	filler := strings.Repeat("lorem ipsum ", 200)
	f.save(f.request(f.worded("once", "", "", filler+"the notice\n\tperiod, <b>is</b> long "+filler), 0))
	f.save(f.request(f.worded("often", "", "", strings.Repeat("notice ", 5)+filler+"period"), 0))
	f.save(f.request(f.worded("titled", "", "Notice to quit", "A draft. INV-2031"), 0))
	f.Equal("titled often once", f.finds("NOTICE"))
	f.Equal("once", f.finds(`"notice period"`))
	f.Equal("once", f.finds(`“notice period” –draft`))
	f.Equal("often", f.finds(`notice period -"notice period"`))
	f.Equal("often once", f.finds("notice -draft"))
	f.Equal("titled once", f.finds("quit OR long notice"))
	f.Equal("titled", f.finds("inv-2031"))
	f.Empty(f.finds(`"period notice"`) + f.finds(`"quit a"`) + f.finds("2031-inv") + f.finds("notic") + f.finds("'; DROP TABLE --"))
	f.Equal("title|||[Notice] to [quit]", f.best("quit notice"))
	f.Equal("body|||A [draft]. INV-2031", f.best("draft"))
	f.Equal("body|||…ipsum "+filler[:48]+"the [notice period], <b>is</b> long "+filler[:101]+"…", f.best(`"notice period"`))

	refused := func(query string) error {
		return second(f.Search(f.ctx, &docketv1.SearchRequest{AccountId: f.account, Query: query}))
	}
	for _, query := range []string{"-draft", "!!", `""`, "a OR -b", " \x00"} {
		f.fails(refused(query), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "query")
	}
	f.NoError(refused(strings.Repeat("a ", 64)))
	f.fails(refused(strings.Repeat("a ", 65)), codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, "64")
	token := must(f.Search(f.ctx, &docketv1.SearchRequest{AccountId: f.account, Query: "notice", PageSize: 1})).GetNextPageToken()
	f.fails(second(f.Search(f.ctx, &docketv1.SearchRequest{AccountId: f.account, Query: "period", PageToken: token})), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "page_token")
	f.fails(second(f.Search(f.ctx, &docketv1.SearchRequest{AccountId: "nobody's", Query: "a"})), codes.NotFound, repov2.Reason_NOT_FOUND)

	f.Regexp(`^titled .* Notice to quit\n +title: \*\*Notice\*\* to \*\*quit\*\*\n$`, f.docket("search", "notice", "quit").ok())
	f.Equal(3, strings.Count(f.docket("search", "notice", "--json").ok(), `"snippet"`))
	f.Equal(1, strings.Count(f.docket("search", "notice", "--json", "--limit", "1").ok(), "\n"))
	f.Empty(f.docket("search", "notice", "--title", "other").ok() + f.docket("search", "notice", "--datasource", "other").ok())
}

func TestSearchFollowsLanguageAndIgnoresCaseAndAccents(t *testing.T) {
	f := shared(t)
	cases := []struct{ language, body, found, missed string }{
		{"en-GB", "She was running to the stations", `run station "running to the station"`, "runner"},
		{"", "He was jumping", "JUMPING", "jump"},
		{"tlh", "Walking", "walking", "walk"},
		{"German", "Die Häuser an der Straße", "haus HÄUSERN hauser strasse", "hau"},
		{"fra", "Les données générées", "donnée généré GENEREES donnees", "gêne"},
		{"es_MX", "La canción", "cancion canciones", "can"},
		{"ru", "Ёлки и красивый дом", "елка красивая", "краска"},
		{"", "Cafe\u0301 Łódź Søren ﬁnal ＡＢＣ co\u00adoperate İstanbul", "café cafe lodz soren final abc cooperate istanbul", "operate"},
		{"el", "Ο δρόμος", "ΔΡΟΜΟΣ δρομοι", "δρο"},
		{"zh", "我们在北京大学学习", "北京 大学", "京北"},
		{"ja", "データベースの設計 ガイド", "データ ｶﾞｲﾄﾞ 設計", "カイト"},
		{"", "nul\x00byte", "byte", "nulbyte"},
	}
	for i, c := range cases {
		f.save(f.request(f.worded(fmt.Sprint(i), c.language, "", c.body), 0))
	}
	for i, c := range cases {
		for _, query := range regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(c.found, -1) {
			f.Equal(fmt.Sprint(i), f.finds(query), query)
			f.Contains(f.best(query), "[", query)
		}
		f.Empty(f.finds(c.missed), c.missed)
	}
	f.Equal("body|||Die [Häuser] an der Straße", f.best("haus"))
	f.Equal("body|||我们在[北京]大学学习", f.best("北京"))
}

func TestSearchCoversDerivedTextAndCountsWhatHasNone(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	f.putFile("guide.md", "# Care\n\nWater often.\n\n## Winter\n\nKeep the fuchsia from frost.\n\n# Sale\n\nNone.\n")
	f.putEntry(f.setting("scan", "original", pngStart, "ocr-text", "A scanned \xff tulip"))
	f.file("raw", []byte("fuchsia"))
	f.save(f.request(withFiles(f.worded("described", "", "", "text"), &repov2.Blob{BlobId: "original", Data: []byte("x")}), 0))
	f.Equal(int64(2), f.ask("fuchsia").GetDocumentsWithoutText())
	f.Empty(f.finds("fuchsia"))
	listed := f.docket("search", "fuchsia", "--archive", box)
	listed.ok()
	f.Contains(listed.stderr.String(), "1 document in scope with files but no text")

	f.bridge("guide.md")
	f.Regexp(`^text\|1.1\|Winter\|.*Keep the \[fuchsia\] from frost`, f.best("fuchsia"))
	f.Equal("ocr-text|||A scanned \uFFFD [tulip]", f.best("tulip"))
	f.save(f.semantic("raw", 1, "", cutOf("", "😀😀😀😀 one two", inUTF16, 0, 8, 9, 12), nil))
	f.Equal("CHUNKS/segmentation/s|0||one", strings.NewReplacer("[", "", "]", "", " two", "").Replace(f.best("one")))
	f.Equal("CHUNKS/segmentation/s|1||one [two]", f.best("two"))
	f.Zero(f.ask("two").GetDocumentsWithoutText())
	f.save(f.semantic("cut", 0, "ééééé six ten", cutOf("search_metadata.body", "ééééé six ten", inPoints, 0, 9, 10, 13), nil))
	f.Equal("body|0||ééééé [six] ten", f.best("six"))

	texts := f.count(`search_texts WHERE account_id = $1`, f.account)
	f.save(f.semantic("cut", 1, "", nil, vectorsOf(cutOf("search_metadata.body", "ééééé six ten", inPoints, 0, 9, 10, 13))))
	f.Equal("cut", f.finds("six"))
	f.Equal(texts, f.count(`search_texts WHERE account_id = $1`, f.account), "the same text is not indexed again")
	f.putFile("guide.md", "# Other\n")
	f.Empty(f.finds("fuchsia"))
}

func TestAWordOnTheLastPageIsFound(t *testing.T) {
	f := shared(t)
	var text strings.Builder
	for text.WriteString("opening "); text.Len() < 10<<20; {
		fmt.Fprintf(&text, "internationalization%d considerations ", text.Len()%1009)
	}
	text.WriteString("the final curtain")
	f.save(f.request(f.worded("long", "en", "", text.String()), 0))
	hit := f.ask(`"final curtains"`).GetHits()[0]
	f.True(strings.HasSuffix(marked(hit), "the [final curtain]"), marked(hit))
	f.Equal(int64(text.Len()-len("final curtain")), hit.GetOffset())
	f.Equal("long", f.finds("opening curtain"))
	f.Empty(f.finds("opening -curtain"))
	f.Zero(f.ask("opening").GetDocumentsPartlyIndexed())
}

func TestTextPastTheLimitIsCounted(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	text := strings.NewReader("first" + strings.Repeat(" ", 64<<20-len("first within")) + " within beyond")
	f.putFile("e", "x")
	upload := f.docket("archive", "put", box, "-", "--id", "e", "--rendition", "text")
	upload.Stdin = text
	upload.ok()
	f.Equal("e", f.finds("first within"))
	f.Empty(f.finds("beyond"))
	f.Equal(int64(1), f.ask("first").GetDocumentsPartlyIndexed())
}

// The model is the words of each live document. Merges, edits, deletes and purges must never part the index from it.
func TestSearchAgreesWithAScan(t *testing.T) {
	f := tenants(t, staff, nil)
	random, reader := rand.New(rand.NewPCG(8, 0)), f.as("reader")
	word := func() string { return fmt.Sprint("w", random.IntN(1+random.IntN(40))) }
	model, revisions := map[string]*repov2.Document{}, map[string]int64{}
	check := func() {
		f.indexed()
		for range 25 {
			a, b, c := word(), word(), word()
			form, caller := random.IntN(5), []*fixture{f, reader}[random.IntN(2)]
			req := &docketv1.SearchRequest{PageSize: int32(7 + random.IntN(200)), Query: fmt.Sprintf([]string{"%[1]s", "%s %s %s", `"%[1]s %[2]s"`, "%s OR %s -%s", `%s -"%s %s"`}[form], a, b, c)}
			if random.IntN(3) == 0 {
				req.PageSize, req.Filter = 2, &repov2.DocumentFilter{Category: new(fmt.Sprint(random.IntN(60)))}
			}
			var want []string
			for id, doc := range model {
				has := func(words ...string) bool {
					return strings.Contains(doc.GetSearchMetadata().GetBody(), " "+strings.Join(words, " ")+" ")
				}
				if []bool{has(a), has(a) && has(b) && has(c), has(a, b), (has(a) || has(b)) && !has(c), has(a) && !has(b, c)}[form] &&
					(caller == f || len(doc.GetOwnership().GetAccessRules()) > 0) && (req.Filter == nil || req.GetFilter().GetCategory() == doc.GetSearchMetadata().GetCategory()) {
					want = append(want, id)
				}
			}
			f.ElementsMatch(want, caller.hits(req), "%v", req)
		}
	}
	for round := range 12 {
		var saves []any
		for _, n := range random.Perm(400)[:[]int{250, 30, 30, 30}[round%4]] {
			id, body := fmt.Sprint(n), " "
			for range random.IntN(30) {
				body += word() + " "
			}
			doc := f.ruled(id, []rules{nil, nil, usualRules}[random.IntN(3)])
			doc.SearchMetadata = &repov2.SearchMetadata{Body: body, Category: fmt.Sprint(n % 60), Language: []string{"", "en"}[random.IntN(2)]}
			saves, model[id] = append(saves, f.request(doc, revisions[id])), doc
			revisions[id]++
		}
		f.bulk(saves...)
		f.indexed()
		for i, id := range slices.Sorted(maps.Keys(model))[round*5:][:3] {
			if f.remove(id); i == 0 {
				f.purge(f.at(id))
			}
			revisions[id]++
			delete(model, id)
		}
		if round%3 == 2 {
			check()
		}
	}
	f.Positive(f.count(`search_segments WHERE segment_id > 2 * (SELECT count(*) FROM search_segments)`), "most segments have been merged")
	f.Zero(f.count(`search_segments s WHERE (weight, dead_weight) <> (SELECT sum(weight), coalesce(sum(weight) FILTER (WHERE revision IS NULL), 0)
		FROM search_texts WHERE text_id BETWEEN first_text AND last_text)`))

	f.exec(`TRUNCATE search_texts; UPDATE search_blocks SET postings = '\x00'; UPDATE search_segments SET dead_weight = weight`)
	f.Empty(f.finds("w0"))
	f.docket("rebuild").ok()
	check()
}

func TestHiddenDocumentsChangeNothingThatASearchShows(t *testing.T) {
	f := tenants(t, staff, func(c *host.Config) { c.Metrics = must(net.Listen("tcp", "127.0.0.1:0")) })
	reader := f.as("reader")
	save := func(id string, expected int64, given rules, body string) {
		doc := withFiles(f.ruled(id, given), &repov2.Blob{BlobId: "original", Data: []byte("x")})
		doc.SearchMetadata.Body = body
		f.save(f.request(doc, expected))
	}
	save("open", 0, usualRules, "rare common")
	save("open file", 0, usualRules, "")
	before := reader.ask("rare common")
	save("closed", 0, nil, "rare common")
	save("closed file", 0, nil, "")
	f.same(before, reader.ask("rare common"))
	f.Equal("1 2", fmt.Sprint(before.GetDocumentsWithoutText(), f.ask("rare").GetDocumentsWithoutText()))
	f.Empty(f.as("denied").finds("rare"))

	f.createArchive(nil)
	f.putEntry(f.setting("entry", "original", "x", "text", "rare"))
	f.Equal("open", reader.finds("rare"))
	must(f.Archives.UpdateArchive(f.ctx, &archivev1.UpdateArchiveRequest{AccountId: f.account, Archive: box, Access: &archivev1.AccessRules{Rules: f.ruled("d", usualRules).GetOwnership().GetAccessRules()}}))
	f.Equal("entry open", reader.finds("rare"))

	// What is no longer so is not found, however far behind the index is.
	f.holdIndexer()
	save("open", 1, nil, "rare common")
	f.remove("closed")
	f.Equal([]string{"entry"}, reader.hits(&docketv1.SearchRequest{Query: "rare"}))
	f.Equal([]string{"entry", "open"}, f.hits(&docketv1.SearchRequest{Query: "rare"}))
	status := must(f.Searches.GetIndexStatus(f.ctx, &docketv1.GetIndexStatusRequest{AccountId: f.account}))
	f.Equal(int64(2), status.GetPendingEvents())
	f.Positive(status.GetLag().AsDuration())
	scrape := must(http.NewRequestWithContext(f.ctx, http.MethodGet, "http://"+f.config.Metrics.Addr().String()+"/metrics", nil))
	f.Regexp(`\ndocket_search_lag_seconds [0.]*[1-9](?s:.*)\ndocket_search_pending_events 2\n`, f.body(f.send(scrape), http.StatusOK))
}

// postingsOf counts the blocks that have, or are named for, a word of no language.
func (f *fixture) postingsOf(word string) int {
	var v tokenizer.Vocabulary
	term := v.Add("", []byte(word), tokenizer.Word{End: len(word), ASCII: true})
	return f.count(`search_blocks WHERE position(int8send($1) IN postings) > 0 OR $1 IN (first_term, last_term)`, term)
}

func TestAPurgeErasesTheWordsOfEveryRevision(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	neighbour := func(id string) any { return f.request(f.worded(id, "", "", strings.Repeat("stays shared ", 100)), 0) }
	f.bulk(neighbour("a"), f.request(f.worded("d", "", "", "earlier shared"), 0), neighbour("b"))
	f.indexed()
	f.bulk(neighbour("c"), f.request(f.worded("d", "", "", "later shared"), 1))
	f.Equal("d", f.finds("later"))
	f.Positive(f.postingsOf("later"))
	f.purge(f.at("d"))
	f.Zero(f.postingsOf("earlier") + f.postingsOf("later"))
	f.ElementsMatch([]string{"a", "b", "c"}, strings.Fields(f.finds("shared")))
}

func TestAPausedIndexerBringsNothingBack(t *testing.T) {
	f, relay := onS3(t, nil)
	f.createArchive(nil)
	var (
		paused, resume = make(chan struct{}), make(chan struct{})
		once           sync.Once
	)
	// The indexer has read the text by the time that the purge comes.
	relay.Meddle(func(x *harness.Exchange) (answered bool) {
		if x.Is(http.MethodGet) && strings.Contains(x.Request.URL.Path, "/documents/") {
			once.Do(func() {
				reply := x.Record()
				close(paused)
				<-resume
				x.WriteHeader(reply.Code)
				_, _ = x.Write(reply.Body.Bytes())
				answered = true
			})
		}
		return answered
	})
	f.putEntry(f.setting("e", "original", "x", "text", strings.Repeat(secret+" ", 10_000)))
	<-paused
	f.save(f.request(f.worded("other", "", "", "stays"), 0))
	must(f.Mutations.DeleteEntry(f.ctx, &archivev1.DeleteEntryRequest{Address: f.entry("e")}))
	f.purge(document.Entry(f.account, box, "e"))
	close(resume)
	f.Equal("other", f.finds("stays OR "+secret))
	f.Zero(f.postingsOf(secret))
	f.Equal(1, f.count(`search_texts`))
	f.Empty(f.traces())
}

func TestTextOutOfReachHoldsUpNoOtherAndIsIndexedLater(t *testing.T) {
	f, relay := onS3(t, nil)
	f.createArchive(nil)
	refuse := func(x *harness.Exchange) bool {
		if x.Is(http.MethodGet) && strings.Contains(x.Request.URL.Path, "/documents/") {
			x.WriteHeader(http.StatusForbidden)
			return true
		}
		return false
	}
	relay.Meddle(refuse)
	f.putEntry(f.setting("far", "original", "x", "text", strings.Repeat("word ", 20_000)))
	f.save(f.request(f.worded("near", "", "", "word"), 0))
	f.Equal("near", f.finds("word"))
	f.Equal(int64(1), f.ask("word").GetDocumentsPartlyIndexed())
	relay.Meddle(nil)
	f.exec(`UPDATE search_texts SET retry_at = now() WHERE retry_at < 'infinity'`)
	f.until("it is read again", func() bool { return f.finds("word") == "far near" })
	f.Zero(f.ask("word").GetDocumentsPartlyIndexed())
	relay.Meddle(refuse)
	f.Empty(f.ask("word").GetHits()[0].GetSnippet())

	var waits atomic.Int64
	relay.Meddle(func(x *harness.Exchange) bool {
		if x.Is(http.MethodGet) && strings.Contains(x.Request.URL.Path, "/documents/") {
			waits.Add(1)
			<-x.Request.Context().Done()
		}
		return false
	})
	for n := range 20 {
		f.putEntry(f.setting(fmt.Sprint(n), "original", "x", "text", strings.Repeat("hung ", 20_000)))
	}
	f.Equal(int64(20), f.ask("hung").GetDocumentsPartlyIndexed())
	f.LessOrEqual(waits.Load(), int64(8), "a stack that hangs is waited for once")
}
