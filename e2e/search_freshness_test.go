package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// findNow searches without waiting for the indexer.
func (f *fixture) findNow(query string) string {
	f.t.Helper()
	return strings.Join(f.hits(&docketv1.SearchRequest{Query: query}), " ")
}

func TestOftenSavedDocumentIsAlwaysFound(t *testing.T) {
	f := shared(t)
	f.save(f.request(f.worded("busy", "en", "Kestrel", "draft0"), 0))
	f.indexed()
	saved := make(chan error, 1)
	go func() {
		var err error
		for revision := int64(1); revision <= 60 && err == nil; revision++ {
			err = f.try(f.request(f.worded("busy", "en", "Kestrel", fmt.Sprint("draft", revision)), revision))
		}
		saved <- err
	}()
	for len(saved) == 0 {
		f.Equal("busy", f.findNow("kestrel"))
	}
	f.NoError(<-saved)
	f.Equal("busy", f.finds("draft60"))
}

func TestSearchChecksTheCurrentTextWhileTheIndexLags(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.save(f.request(f.worded("d", "en", "", "the heron waits in winter"), 0))
	f.indexed()
	f.holdIndexer()
	f.save(f.request(f.worded("d", "en", "", "all summer long, two herons wait"), 1))

	reply := must(f.Search(f.ctx, &docketv1.SearchRequest{AccountId: f.account, Query: "heron"}))
	f.Len(reply.GetHits(), 1)
	f.Equal(int64(2), reply.GetHits()[0].GetDocument().GetRevision())
	f.Equal("body|||all summer long, two [herons] wait", marked(reply.GetHits()[0]))
	f.Equal("d", f.findNow(`"heron waits"`))
	f.Equal("d", f.findNow(`winter OR heron`))
	f.Empty(f.findNow("winter"))
	f.Empty(f.findNow("heron -summer"))
}

func TestChunksOfAReplacedFileAreNoHit(t *testing.T) {
	f := shared(t)
	saveFiles := func(expected int64, files ...*repov2.Blob) {
		f.save(f.request(withFiles(f.doc("d", `{}`), files...), expected, blobs))
	}
	saveChunks := func(expected int64, text string) {
		f.save(f.semantic("d", expected, "", cutOf("", text, inBytes, 0, len(text)), nil))
	}
	f.file("d", []byte("first"))
	saveChunks(1, "obsolete")
	f.Equal("d", f.finds("obsolete"))

	saveFiles(2, &repov2.Blob{BlobId: "original"}, &repov2.Blob{BlobId: "attachment", Data: []byte("more")})
	f.Equal("d", f.finds("obsolete"), "the file that the text came from is still there")

	saveFiles(3, &repov2.Blob{BlobId: "original", Data: []byte("second")}, &repov2.Blob{BlobId: "attachment"})
	f.Empty(f.findNow("obsolete"))
	f.Empty(f.finds("obsolete"))
	f.Equal(int64(1), f.ask("obsolete").GetDocumentsWithoutText())

	saveChunks(4, "obsolete")
	f.Equal("d", f.finds("obsolete"), "the new file has turned out to have the same text")
}

func TestOwnTextOfAReplacedOriginalIsNoHit(t *testing.T) {
	f := shared(t)
	f.createArchive(nil)
	f.putEntry(f.setting("e", "original", pngStart+"first", "text", "obsolete"))
	f.Equal("e", f.finds("obsolete"))
	f.putEntry(f.setting("e", "thumbnail", "x"))
	f.Equal("e", f.finds("obsolete"))

	f.putFile("e", pngStart+"second")
	f.Empty(f.findNow("obsolete"))
	f.Empty(f.finds("obsolete"))

	path := filepath.Join(f.tree(map[string]string{"text": "obsolete"}), "text")
	f.docket("archive", "put", box, path, "--id", "e", "--rendition", "text").ok()
	f.Equal("e", f.finds("obsolete"))
}

func TestIndexKeepsWordsWhoseObjectIsUnavailable(t *testing.T) {
	f, relay := onS3(t, nil)
	f.createArchive(nil)
	f.putEntry(f.setting("e", "original", "x", "text", strings.Repeat("plover ", 20_000)))
	f.Equal("e", f.finds("plover"))
	relay.Meddle(func(x *harness.Exchange) bool {
		refused := x.Is(http.MethodGet) && strings.Contains(x.Request.URL.Path, "/documents/")
		if refused {
			x.WriteHeader(http.StatusForbidden)
		}
		return refused
	})
	f.docket("set", "e", "--archive", box, "--title", "retitled").ok()
	f.Equal("e", f.finds("plover"))

	relay.Meddle(nil)
	f.exec(`UPDATE search_texts SET retry_at = now() WHERE retry_at < 'infinity'`)
	f.until("the new title is indexed", func() bool { return f.finds("retitled plover") == "e" })
}

func TestIndexIsRebuiltForAnotherPostgresVersion(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.save(f.request(f.worded("d", "en", "", "running"), 0))
	f.indexed()
	f.host.Stop()
	f.exec(`UPDATE search_indexes SET stemmer_version = 14`)
	oldTexts := f.count(`search_texts WHERE text_id = 0 AND revision IS NOT NULL`)
	f.Equal(1, oldTexts)
	f.NoError(f.restart(asItWas))
	f.until("the text is indexed again", func() bool {
		return f.count(`search_texts WHERE text_id > 0 AND revision IS NOT NULL`) == 1
	})
	f.Equal("d", f.finds("runs"))
	f.Zero(f.count(`search_indexes WHERE stemmer_version = 14`))
}
