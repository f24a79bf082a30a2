package e2e

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/document"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func TestHoldsStackAndAreRecorded(t *testing.T) {
	f := shared(t)
	for id, title := range map[string]string{"a": "case", "b": "case", "c": "other"} {
		f.save(f.request(f.titled(id, title), 0))
	}
	f.createArchive(nil)
	f.Contains(f.docket("hold", "add", "a", "--reason", "audit").ok(), "1 placed")
	f.Contains(f.docket("hold", "add", "--title", "case", "--name", "suit", "--reason", "r").ok(), "matches 2 documents now")
	f.Contains(f.docket("hold", "add", "--title", "case", "--name", "suit", "--reason", "r").ok(), "0 placed, and 1 there")
	f.Contains(f.docket("hold", "add", "missing", "--reason", "r").failed(), "not found")
	f.Contains(f.docket("hold", "add", "--reason", "r").failed(), "name a document")
	f.docket("hold", "add", "--archive", box, "--name", "all", "--reason", "r").ok()
	f.putFile("later", "text")
	f.docket("archive", "rm", box, "later").ok()
	f.remove("a")
	f.remove("b")
	f.purge(f.at("c"))

	entry := document.Entry(f.account, box, "later")
	f.fails(f.tryPurge(f.at("a")), codes.FailedPrecondition, repov2.Reason_ON_HOLD, `["default" "suit"]`)
	f.fails(f.tryPurge(entry), codes.FailedPrecondition, repov2.Reason_ON_HOLD, `["all"]`)
	f.Regexp(`(?s)^NAME[^\n]*\nall +the archive [^\n]*\n$`, f.docket("hold", "ls", "later", "--archive", box).ok())
	f.Contains(f.docket("hold", "release", "a").failed(), "no purge administrator")
	admin := f.admin()
	admin.docket("hold", "release", "a").ok()
	f.Contains(admin.docket("hold", "release", "a").failed(), "no hold")
	f.fails(f.tryPurge(f.at("a")), codes.FailedPrecondition, repov2.Reason_ON_HOLD, `["suit"]`)
	f.Contains(admin.docket("hold", "release", "--name", "suit", "--everywhere").ok(), "1 released")
	admin.docket("hold", "release", "--name", "all", "--archive", box).ok()
	f.purge(f.at("a"))
	f.purge(entry)
	f.Empty(f.docket("hold", "ls").ok())
	f.Regexp(`default +a .* by operator .* by purge-admin +audit`, f.docket("hold", "ls", "--released").ok())
}

func TestRetentionOnlyGrows(t *testing.T) {
	f := shared(t)
	for _, id := range []string{"long", "brief", "plain"} {
		f.file(id, []byte("x"))
		f.remove(id)
	}
	year := time.Now().Year()
	f.docket("retain", "long", "--until", fmt.Sprint(year+3, "-06-01")).ok()
	f.Contains(f.docket("retain", "long", "--until", fmt.Sprint(year+2, "-06-01")).failed(), "only be extended")
	f.Contains(f.docket("retain", "long").ok(), fmt.Sprint(year+3))
	f.fails(f.tryPurge(f.at("long")), codes.FailedPrecondition, repov2.Reason_UNDER_RETENTION, fmt.Sprint(year+3))

	until := time.Now().Add(2 * time.Second)
	must(f.Lifecycle.ExtendRetention(f.ctx, &docketv1.ExtendRetentionRequest{AccountId: f.account, Address: f.at("brief"), Until: timestamppb.New(until)}))
	f.until("it may be purged", func() bool { return f.tryPurge(f.at("brief")) == nil })
	f.True(time.Now().After(until))

	f.Contains(f.docket("retain", "--default-days", "30").ok(), "30 days")
	f.Contains(f.docket("retain", "--default-days", "29").failed(), "only be extended")
	f.fails(f.tryPurge(f.at("plain")), codes.FailedPrecondition, repov2.Reason_UNDER_RETENTION, time.Now().UTC().AddDate(0, 0, 30).Format("2006-01"))
}

func TestAPurgeThatRacesAHoldOrARetentionLoses(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"read committed", "repeatable read", "serializable"} {
		t.Run(isolation, func(t *testing.T) {
			t.Parallel()
			own(t, withDatabaseDefault("default_transaction_isolation", isolation)).checkPurgeLosesEachRace()
		})
	}
}

func (f *fixture) checkPurgeLosesEachRace() {
	f.createArchive(nil)
	for i, race := range []struct {
		table  string
		args   []string
		reason repov2.Reason
	}{
		{"holds", []string{"hold", "add", "0", "--reason", "r"}, repov2.Reason_ON_HOLD},
		{"retentions", []string{"retain", "1", "--until", "2999-01-01", "--yes"}, repov2.Reason_UNDER_RETENTION},
		{"holds", []string{"hold", "add", "--since", "2001-01-01", "--reason", "r"}, repov2.Reason_ON_HOLD},
		{"holds", []string{"hold", "add", "--reason", "r"}, repov2.Reason_ON_HOLD},
	} {
		f.putFile(fmt.Sprint(i), "text")
		f.docket("archive", "rm", box, fmt.Sprint(i)).ok()
		stop := f.gate("INSERT ON "+race.table, "true")
		protect, purged, admin := f.docket(append(race.args, "--archive", box)...), make(chan error, 1), f.admin()
		f.NoError(protect.Start())
		stop.reached()
		go func() { purged <- second(admin.Purge(f.ctx, purgeOf(document.Entry(f.account, box, fmt.Sprint(i))))) }()
		f.until("the purge waits too", func() bool {
			return len(purged) > 0 || f.count(`pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) == 2
		})
		stop.lift()
		f.NoError(protect.Wait())
		f.fails(<-purged, codes.FailedPrecondition, race.reason)
		f.exec(`UPDATE holds SET released_at = now(), released_by = 'test' WHERE released_at IS NULL`)
	}
}

func TestPolicyKeepsALinkedDocument(t *testing.T) {
	both(t, func(f *fixture) {
		f.register(f.compile(memos))
		f.setPolicy(`protect_linked: true`)
		f.save(f.memo("target", 0, `"see": []`))
		f.save(f.memo("target", 1, `"see": [`+f.to("target", 0)+`]`))
		for _, id := range []string{"a", "b"} {
			f.save(f.memo(id, 0, `"see": [`+f.to("target", 0)+`, `+f.to("target", 1)+`]`))
		}
		for _, step := range [][2]string{{"2 do", "a"}, {"1 does", "b"}} {
			f.fails(second(f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at("target"), OperationId: "rm"})), codes.FailedPrecondition, repov2.Reason_DOCUMENT_LINKED, step[0])
			f.remove(step[1])
		}
		must(f.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at("target"), OperationId: "rm"}))
	})
}
