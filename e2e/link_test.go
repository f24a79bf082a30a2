package e2e

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	memoType = `"@type": "type.googleapis.com/acme.v1.Memo"`
	memos    = linking + `
		message Memo {
			DocumentLink replaces = 1 [(link) = {relation: "replaces", target_types: "acme.v1.Memo"}];
			repeated DocumentLink see = 2 [(link).relation = "https://example.com/see", (buf.validate.field).ignore = IGNORE_ALWAYS];
			repeated Memo sections = 3;
			google.protobuf.Any packed = 4;
			map<string, Memo> by_name = 5;
			string text = 6;
			repeated ConceptRef topics = 7 [(tag) = "topics", (tag) = "other", (tag) = "absent"];
			DocumentLink bare = 8;
			string no_link = 9 [(link).relation = "x"];
			DocumentLink shouting = 10 [(link).relation = "NOT A NAME"];
			ConceptRef unbound = 11;
			string no_tag = 12 [(tag) = "topics"];
		}`
)

func (f *fixture) memo(id string, expected int64, fields string) *repov2.SaveDocumentRequest {
	f.t.Helper()
	return f.request(f.doc(id, `{"structured_data": {`+memoType+`, `+fields+`}}`), expected)
}

func (f *fixture) to(id string, revision int64) string {
	return fmt.Sprintf(`{"static_target": {"address": %s, "revision": %d}}`, must(protojson.Marshal(f.at(id))), revision)
}

func (f *fixture) links(id string, revision int64) (links []string) {
	for token := ""; ; {
		page := must(f.Documents.ListLinks(f.ctx, &repov2.ListLinksRequest{Address: f.at(id), Revision: revision, PageSize: 2, PageToken: token}))
		for _, l := range page.GetLinks() {
			links = append(links, fmt.Sprint(strings.TrimPrefix(l.GetFieldPath(), "structured_data."), " ", l.GetOrdinal(), " ", strings.TrimPrefix(l.GetTargetState().String(), "LINK_TARGET_STATE_")))
		}
		if token = page.GetNextPageToken(); token == "" {
			return links
		}
	}
}

func (f *fixture) backlinks(id, relation string) (links []string) {
	for token := ""; ; {
		page := must(f.Documents.ListBacklinks(f.ctx, &repov2.ListBacklinksRequest{Address: f.at(id), Relation: relation, PageSize: 1, PageToken: token}))
		for _, b := range page.GetBacklinks() {
			links = append(links, fmt.Sprintf("%s@%d %s %d pins %d", b.GetSource().GetDocId(), b.GetSourceRevision(), b.GetFieldPath(), b.GetOrdinal(), b.GetPinnedRevision()))
		}
		if token = page.GetNextPageToken(); token == "" {
			return links
		}
	}
}

func (f *fixture) resolve(id string, ordinal int32) (ids []string) {
	for token := ""; ; {
		page := must(f.Documents.ResolveLink(f.ctx, &repov2.ResolveLinkRequest{Address: f.at(id), FieldPath: "structured_data.see", Ordinal: ordinal, PageSize: 1, PageToken: token}))
		if ids, token = append(ids, idsOf(page.GetDocuments())...), page.GetNextPageToken(); token == "" {
			return ids
		}
	}
}

func (f *fixture) remove(id string) {
	must(f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at(id)}))
}

func TestLinksFollowTheirDocument(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(f.compile(memos))
		f.save(f.memo("a", 0, `"text": "a"`))
		f.save(f.request(f.titled("b", "Tides"), 0))
		f.save(f.request(f.titled("c", "Tides"), 0))
		sections := strings.Repeat(`{}, `, 2) + `{"see": [` + f.to("a", 0) + `]}, ` + strings.Repeat(`{}, `, 7) + `{"see": [` + f.to("b", 0) + `]}`
		f.save(f.memo("m", 0, `"replaces": `+f.to("a", 1)+`, "sections": [`+sections+`], "packed": {`+memoType+`, "see": [`+f.to("b", 0)+`]},
			"see": [{"dynamic_target": {"filter": {"title": "Tides"}, "sort": {"descending": true}}}, `+f.to("a", 0)+`]`))
		f.Equal([]string{"c", "b"}, f.resolve("m", 0))
		f.Equal([]string{"a"}, f.resolve("m", 1))
		_, err := f.Documents.ResolveLink(f.ctx, &repov2.ResolveLinkRequest{Address: f.at("m"), FieldPath: "structured_data.see", Ordinal: 2})
		f.fails(err, codes.NotFound, repov2.Reason_NOT_FOUND, "no link 2")

		f.remove("b")
		f.registerBreaking(f.compile(`message Memo { string text = 6; }`))
		f.save(f.request(f.doc("m", `{"parser_results": {"p": {}}}`), 1, parsed))
		all := []string{"replaces 0 RESOLVED", "see 0 UNSPECIFIED", "see 1 RESOLVED", "sections[2].see 0 RESOLVED", "sections[10].see 0 TOMBSTONED", "packed.see 0 TOMBSTONED"}
		f.Equal(all, f.links("m", 0))
		f.Equal([]string{"c"}, f.resolve("m", 0))
		f.Equal([]string{"m@2 structured_data.replaces 0 pins 1", "m@2 structured_data.see 1 pins 0", "m@2 structured_data.sections[2].see 0 pins 0"}, f.backlinks("a", ""))
		f.Len(f.backlinks("a", "replaces"), 1)
		f.Len(f.backlinks("b", ""), 2)
		f.Empty(f.backlinks("c", ""))
		f.Contains(f.docket("links", "m").ok(), "TOMBSTONED")
		f.Contains(f.docket("links", "a", "--back").ok(), "replaces")

		f.remove("m")
		f.Empty(f.backlinks("a", ""))
		f.save(f.request(f.doc("m", `{"parser_results": {"q": {}}}`), 3, parsed))
		f.Len(f.backlinks("a", ""), 3)
		f.save(f.memo("m", 4, `"text": "no links"`))
		f.Empty(f.backlinks("a", ""))
		f.Empty(f.links("m", 0))
		f.Equal(all, f.links("m", 1))

		sourced := f.request(f.doc("m", `{}`), 5)
		sourced.Writes, sourced.Sources = nil, []*repov2.PartSource{{Selector: core, Address: f.at("m"), Revision: 1}}
		f.save(sourced)
		f.Len(f.backlinks("a", ""), 3)
	})
}

func TestRevalidationFindsLinksInTheSameBytes(t *testing.T) {
	f := shared(t)
	f.save(f.request(f.titled("a", "T"), 0))
	f.register(f.compile(memos))
	doc := f.memo("m", 0, `"see": [`+f.to("a", 0)+`]`).GetDocument()
	f.registerBreaking(f.compile(`message Memo {}`))
	f.save(f.request(doc, 0))
	f.Empty(f.backlinks("a", ""))
	f.register(f.compile(memos))
	f.True(f.save(f.request(doc, 1)).GetUnchanged(), "an unchanged value keeps its schema")
	revalidation := f.request(doc, 1)
	revalidation.Revalidate = true
	f.False(f.save(revalidation).GetUnchanged())
	f.Len(f.backlinks("a", ""), 1)
	f.True(f.save(f.request(doc, 2)).GetUnchanged())
}

func TestBadLinksAreRecordedRejections(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(f.compile(memos))
		f.save(f.memo("a", 0, `"text": "a"`))
		f.save(f.request(f.titled("a", "no longer a memo"), 1))
		to := f.to("a", 0)
		for _, c := range [][2]string{
			{"link.option", `"bare": ` + to}, {"link.field_type", `"no_link": "x"`}, {"link_relation", `"shouting": ` + to},
			{"link.map_value", `"by_name": {"k": {"see": [` + to + `]}}`}, {"link.map_value", `"by_name": {"k": {"packed": {` + memoType + `, "see": [` + to + `]}}}`},
			{"required", `"see": [{}]`}, {"string.not_contains", `"see": [` + f.to("\x00a", 0) + `]`},
			{"filter.metadata_conflict", `"see": [{"dynamic_target": {"filter": {"metadata": [{"key": "k", "value": "1"}, {"key": "k"}]}}}]`},
			{"filter.commit_window", `"replaces": {"dynamic_target": {"filter": {"committed_after": "2020-01-01T00:00:00Z", "committed_before": "2020-01-01T00:00:00Z"}}}`},
		} {
			f.rejects(f.memo("m", 0, c[1]), repov2.Reason_VALIDATION_FAILED, c[0])
		}
		f.rejects(f.memo("m", 0, `"replaces": `+to), repov2.Reason_LINK_TARGET_TYPE, "link.target_types")
		f.save(f.memo("m", 0, `"replaces": `+f.to("a", 1)))
		f.remove("a")
		f.save(f.memo("dangling", 0, `"replaces": `+to))
		f.save(f.request(f.doc("m", `{"parser_results": {"p": {"result": {`+memoType+`, "bare": `+f.to("nowhere", 0)+`}}}}`), 1, parsed))
		f.fails(f.try(f.memo("many", 0, `"see": [{"dynamic_target": {}}`+strings.Repeat(`, {"dynamic_target": {}}`, 10_000)+`]`)),
			codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, "10000 links")
	})
}

func TestLinksShowNothingThatAccessHides(t *testing.T) {
	f := tenants(t, staff, nil)
	f.register(f.compile(memos))
	other := *f
	other.account = "other"
	other.save(other.request(other.ruled("open", rules{"public": mayRead}), 0))
	for _, id := range []string{"open", "purged"} {
		f.save(f.request(f.ruled(id, usualRules), 0))
	}
	f.save(f.request(f.titled("secret", "T"), 0))
	f.purge(f.at("purged"))
	writer, told := f.as("writer"), map[string]bool{}
	for _, target := range []string{f.to("missing", 0), f.to("secret", 0), f.to("purged", 0), f.to("open", 2), other.to("open", 0)} {
		told[f.fails(writer.try(f.memo("m", 0, `"replaces": `+target)), codes.FailedPrecondition, repov2.Reason_LINK_TARGET_NOT_FOUND).String()] = true
	}
	f.Len(told, 1)

	shown := f.memo("shown", 0, `"see": [`+f.to("secret", 0)+`, `+f.to("open", 0)+`, {"dynamic_target": {"filter": {"doc_id": "secret"}}}]`)
	shown.Document.Ownership = f.ruled("shown", usualRules).GetOwnership()
	f.save(shown)
	f.save(f.memo("hidden", 0, `"see": [`+f.to("open", 0)+`]`))
	f.Equal([]string{"see 0 UNAVAILABLE", "see 1 RESOLVED", "see 2 UNSPECIFIED"}, writer.links("shown", 0))
	f.Empty(append(writer.resolve("shown", 0), writer.resolve("shown", 2)...))
	f.Equal([]string{"secret"}, f.resolve("shown", 2))
	f.Len(writer.backlinks("open", ""), 1)
	f.Len(f.backlinks("open", ""), 2)

	sourced := f.request(f.doc("shown", `{}`), 3)
	sourced.Writes, sourced.Sources = nil, []*repov2.PartSource{{Selector: core, Address: f.at("shown"), Revision: 1}}
	writer.save(f.request(f.doc("shown", `{"parser_results": {"p": {}}}`), 1, parsed))
	f.save(f.request(f.ruled("shown", usualRules), 2))
	writer.rejects(sourced, repov2.Reason_LINK_TARGET_NOT_FOUND, "link.target")
}

func TestResolveLinkPagesKeepToOneRevision(t *testing.T) {
	f := shared(t)
	f.register(f.compile(memos))
	for id, title := range map[string]string{"a": "Tides", "b": "Tides", "c": "Winds", "d": "Winds"} {
		f.save(f.request(f.titled(id, title), 0))
	}
	f.save(f.memo("m", 0, `"see": [{"dynamic_target": {"filter": {"title": "Tides"}}}]`))
	req := &repov2.ResolveLinkRequest{Address: f.at("m"), FieldPath: "structured_data.see", PageSize: 1}
	firstPage := must(f.Documents.ResolveLink(f.ctx, req))
	f.save(f.memo("m", 1, `"see": [{"dynamic_target": {"filter": {"title": "Winds"}}}]`))
	req.PageToken = firstPage.GetNextPageToken()
	secondPage := must(f.Documents.ResolveLink(f.ctx, req))
	f.Equal([]string{"a", "b"}, idsOf(append(firstPage.GetDocuments(), secondPage.GetDocuments()...)))
	f.Equal([]string{"c", "d"}, f.resolve("m", 0))
}
