package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// saveMatter saves a document whose metadata names a matter.
func (f *fixture) saveMatter(id string, expected int64, matter string) {
	doc := f.titled(id, "T")
	doc.SearchMetadata.Metadata = map[string]string{"matter": matter}
	f.save(f.request(doc, expected))
}

func (f *fixture) requireHeld(id string, words ...string) {
	f.t.Helper()
	f.fails(f.tryPurge(f.at(id)), codes.FailedPrecondition, repov2.Reason_ON_HOLD, words...)
}

func TestHoldRuleCoversDeletedEditedAndLaterDocuments(t *testing.T) {
	f := shared(t)
	for _, id := range []string{"live", "deleted before", "edited before", "edited after", "purged before"} {
		f.saveMatter(id, 0, "7")
	}
	f.remove("deleted before")
	f.saveMatter("edited before", 1, "8")
	f.purge(f.at("purged before"))
	f.saveMatter("purged before", 0, "8")
	f.saveMatter("never", 0, "8")
	f.saveMatter("joined", 0, "8")

	f.Contains(f.docket("hold", "add", "--meta", "matter=7", "--name", "suit", "--reason", "case 7").ok(), "matches 2 documents now")
	f.saveMatter("edited after", 1, "8")
	f.saveMatter("later", 0, "7")
	for revision := range int64(70) {
		f.saveMatter("joined", revision+1, fmt.Sprint(73-revision))
	}

	f.remove("never")
	f.Empty(f.docket("hold", "ls", "never").ok())
	f.purge(f.at("never"))
	f.purge(f.at("purged before"))
	covered := []string{"live", "edited before", "edited after", "later", "joined"}
	for _, id := range covered {
		f.remove(id)
	}
	for _, id := range append(covered, "deleted before") {
		f.requireHeld(id, `["suit"]`)
		f.Regexp(`suit +the rule --datasource files --meta matter=7 .* case 7`, f.docket("hold", "ls", id).ok())
	}
	for _, req := range []*repov2.PurgeDocumentRequest{{DryRun: true}, {AllAddresses: true}} {
		proto.Merge(req, purgeOf(f.at("later")))
		f.fails(second(f.admin().Purge(f.ctx, req)), codes.FailedPrecondition, repov2.Reason_ON_HOLD)
	}

	admin := f.admin()
	f.Contains(admin.docket("hold", "release", "later", "--name", "suit").failed(), "released by its own conditions")
	admin.docket("hold", "release", "--meta", "matter=8", "--name", "suit").failed()
	f.Contains(admin.docket("hold", "release", "--meta", "matter=7", "--name", "suit").ok(), "1 released")
	f.purge(f.at("deleted before"))
	f.Contains(f.docket("hold", "ls", "--released").ok(), "--meta matter=7")
}

func TestHoldRuleOnADatasourceCoversOnlyThat(t *testing.T) {
	f := shared(t)
	f.Contains(f.docket("hold", "add", "--datasource", "files", "--reason", "r").ok(), "matches 0 documents now")
	path := filepath.Join(f.tree(map[string]string{"d": "x"}), "d")
	for _, datasource := range []string{"files", "files2"} {
		f.docket("put", path, "--datasource", datasource).ok()
		f.docket("rm", "d", "--datasource", datasource).ok()
	}
	f.requireHeld("d")
	f.purge(client.Intake(f.account, "files2", "d"))

	stranger := warm.fixture(t)
	stranger.file("d", []byte("x"))
	stranger.purge(stranger.at("d"))
}

func TestHoldRuleCoversADocumentThatItCannotRead(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.saveMatter("damaged", 0, "8")
	f.flipInline(int(f.manifest(f.at("damaged"), 1).GetParts()[0].GetSizeBytes()), 0)
	f.remove("damaged")
	f.docket("hold", "add", "--meta", "matter=7", "--reason", "r").ok()
	f.requireHeld("damaged", "cannot be evaluated on revision 1")
}

func TestHoldRuleSurvivesExportAndImport(t *testing.T) {
	f := shared(t)
	f.saveMatter("d", 0, "7")
	f.remove("d")
	f.docket("hold", "add", "--meta", "matter=7", "--reason", "r").ok()
	f.docket("hold", "add", "--all", "--name", "past", "--reason", "r").ok()
	f.admin().docket("hold", "release", "--all", "--name", "past").ok()
	directory := filepath.Join(t.TempDir(), "export")
	f.docket("export", directory).ok()

	restored := f.elsewhere()
	for range 2 {
		restored.docket("import", directory).ok()
		f.Equal(f.portrait(), restored.portrait())
	}
	restored.requireHeld("d", `["default"]`)
}

// With one revision that has content, a rule covers exactly what its listing shows.
func TestHoldRulesAgreeWithListings(t *testing.T) {
	f := shared(t)
	const documentCount = 60
	all := f.populate(documentCount)
	random := rand.New(rand.NewPCG(3, 4))
	listed := map[string][]string{}
	for i := range 40 {
		req := &repov2.ListDocumentsRequest{AccountId: f.account, Filter: &repov2.DocumentFilter{}, IncludeTombstoned: true}
		drawCondition(random, all, req)
		name := fmt.Sprint(i)
		target := &docketv1.HoldTarget{Target: &docketv1.HoldTarget_Matching{Matching: req}}
		placed := must(f.Lifecycle.PlaceHold(f.ctx, &docketv1.PlaceHoldRequest{AccountId: f.account, Name: name, Reason: "r", Target: target}))
		ids := idsOf(f.pages(req))
		f.Len(ids, int(placed.GetCurrentMatches()))
		for _, id := range ids {
			listed[id] = append(listed[id], name)
		}
	}
	for _, document := range all {
		var covering []string
		holds := must(f.Lifecycle.ListHolds(f.ctx, &docketv1.ListHoldsRequest{AccountId: f.account, Address: document.GetAddress()}))
		for _, hold := range holds.GetHolds() {
			covering = append(covering, hold.GetName())
		}
		expected := listed[document.GetAddress().GetDocId()]
		f.Subset(covering, expected)
		if document.GetRevision() == 1 {
			f.ElementsMatch(expected, covering)
		}
	}
}

func TestReleasingARuleLeavesHoldsOnItsDocuments(t *testing.T) {
	f := shared(t)
	f.saveMatter("d", 0, "7")
	f.docket("hold", "add", "d", "--reason", "audit").ok()
	f.docket("hold", "add", "--meta", "matter=7", "--reason", "suit").ok()
	admin := f.admin()
	f.Contains(admin.docket("hold", "release", "--meta", "matter=7").ok(), "1 released")
	admin.docket("hold", "release", "--meta", "matter=7").failed()
	f.Contains(f.docket("hold", "ls", "d").ok(), "audit")
	f.Contains(admin.docket("hold", "release", "--title", "T").ok(), "1 released")
}
