package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestUndecodableRevisionRowAffectsOnlyItsDocument(t *testing.T) {
	t.Parallel()
	f := own(t, withoutWorker)
	f.startWorker()
	f.holdIndexer()
	for _, id := range []string{"before", "damaged", "later"} {
		f.save(f.request(f.worded(id, "", "", "curlew"), 0))
	}
	f.exec(`
		BEGIN;
		SET LOCAL session_replication_role = replica;
		UPDATE revisions SET contents = '\xff' WHERE document_id = (SELECT document_id FROM documents WHERE doc_id = 'damaged');
		UPDATE search_indexes SET leased_until = '-infinity';
		COMMIT`)

	f.ElementsMatch([]string{"before", "later"}, strings.Fields(f.finds("curlew")))
	f.Equal(int64(1), f.ask("curlew").GetDocumentsPartlyIndexed())
	_, err := f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("damaged")})
	f.fails(err, codes.DataLoss, repov2.Reason_DATA_LOSS, "damaged")

	rebuild := f.docket("rebuild")
	rebuild.failed()
	f.Contains(rebuild.stdout.String(), "2 rebuilt, 1 damaged")
	f.ElementsMatch([]string{"before", "later"}, strings.Fields(f.finds("curlew")))

	f.Equal([]string{"2", "DATA_LOSS", "2"},
		f.bulk(f.request(f.titled("before", "T"), 1), f.request(f.titled("damaged", "T"), 1), f.request(f.titled("later", "T"), 1)))
	export := f.docket("export", filepath.Join(t.TempDir(), "export"))
	f.Contains(export.failed(), `"damaged"`)
	f.Contains(export.stdout.String(), "2 documents")

	f.docket("rm", "damaged").ok()
	f.purge(f.at("damaged"))
	f.Zero(f.ask("curlew").GetDocumentsPartlyIndexed())
}
