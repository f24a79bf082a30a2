package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func (f *fixture) events(cursor string) (all []*docketv1.Event) {
	f.t.Helper()
	for event, err := range f.Watch(f.ctx, &docketv1.WatchRequest{AccountId: f.account, Cursor: cursor, NoFollow: true}) {
		f.NoError(err)
		all = append(all, event)
	}
	return all
}

func told(events []*docketv1.Event) (lines []string) {
	for _, e := range events {
		lines = append(lines, fmt.Sprint(strings.TrimPrefix(e.GetKind().String(), "EVENT_KIND_"), " ", e.GetAddress().GetDocId(), " ", e.GetRevision(), " ", e.GetChangedParts()))
	}
	return lines
}

// watching opens a stream of what commits from now on.
func (f *fixture) watching() docketv1.FeedService_WatchClient {
	stream := must(f.Feed.Watch(f.ctx, &docketv1.WatchRequest{AccountId: f.account, FromNow: true}))
	f.Empty(must(stream.Recv()).GetEvents())
	return stream
}

func TestTheFeedTellsOfEachChangeOnce(t *testing.T) {
	f := shared(t)
	f.Empty(f.events(""))
	first := f.request(withFiles(f.titled("d", "T"), &repov2.Blob{BlobId: "original", Data: []byte("x")}), 0)
	saved := f.save(first).GetAccession()
	stream := f.watching()
	f.save(first)
	f.save(f.request(f.titled("d", "T"), 1))
	f.Error(f.try(f.request(f.titled("d", "stale"), 0)))
	f.save(f.semantic("d", 1, "", cutOf("", "text", inBytes, 0, 4), nil))
	f.Equal([]string{"ACCESSION d 2 [CHUNKS/segmentation/s]"}, told(must(stream.Recv()).GetEvents()))
	f.remove("d")
	all := f.events("")
	f.Equal([]string{"ACCESSION d 1 [CORE BLOBS]", "ACCESSION d 2 [CHUNKS/segmentation/s]", "TOMBSTONE d 3 []"}, told(all))
	f.same(&docketv1.Event{
		Cursor: all[0].GetCursor(), Sequence: 1, Kind: docketv1.EventKind_EVENT_KIND_ACCESSION, Address: f.at("d"), Revision: 1, ChangedParts: []string{"CORE", "BLOBS"},
		CommittedAt: saved.GetCommittedAt(), OperationId: first.GetOperationId(), Caller: "operator",
	}, all[0])
	f.purge(f.at("d"))
	f.Equal([]string{"TOMBSTONE d 3 []", "PURGE d 3 []", "PURGE_COMPLETE d 3 []"}, told(f.events(all[1].GetCursor())))

	f.Regexp(`^`+all[0].GetCursor()+` .* accession +d .* revision 1\n`, f.docket("watch", "--no-follow").ok())
	f.Equal(2, strings.Count(f.docket("watch", "--no-follow", "--json", "--from", all[2].GetCursor()).ok(), `"EVENT_KIND_PURGE`))
	f.Contains(f.docket("watch", "--from", "17").failed(), "no such place")
	f.Contains(warm.fixture(t).docket("watch", "--from", all[0].GetCursor()).failed(), "no such place")
}

func TestAConsumerSeesOnlyWhatItMayRead(t *testing.T) {
	f := tenants(t, staff, nil)
	reader := f.as("reader")
	stream := reader.watching()
	f.save(f.request(f.ruled("closed", nil), 0))
	f.save(f.request(f.ruled("open", usualRules), 0))
	seen := must(stream.Recv()).GetEvents()
	f.Equal([]string{"ACCESSION open 1 [CORE]"}, told(seen))
	f.Zero(seen[0].GetSequence())
	f.Empty(f.as("denied").events(""))

	// Those who could read it hear of its purge, and those who can read its successor do not.
	f.purge(f.at("open"))
	f.purge(f.at("closed"))
	f.save(f.request(f.ruled("open", nil), 0))
	f.save(f.request(f.ruled("closed", usualRules), 0))
	f.Equal([]string{"TOMBSTONE open 2 []", "PURGE open 2 []", "PURGE_COMPLETE open 2 []", "ACCESSION closed 3 [CORE]"}, told(reader.events(seen[0].GetCursor())))
	f.Empty(f.as("denied").events(""))

	stream = reader.watching()
	f.NoError(os.WriteFile(f.config.PolicyFile, []byte(policyOf("writer")), 0o600))
	f.until("the token is gone", func() bool { return second(reader.Grants.GetCaller(f.ctx, &docketv1.GetCallerRequest{})) != nil })
	f.save(f.request(f.ruled("later", usualRules), 0))
	f.fails(second(stream.Recv()), codes.Unauthenticated, repov2.Reason_UNAUTHENTICATED)
}

func TestAnEventThatCommitsLateIsNotSkipped(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	late := func(id string) {
		stream, gate := f.watching(), f.gate(`INSERT ON entries`, `position('slow' IN NEW.call_number) > 0`)
		slow := f.saveLater(f.ctx, f.request(f.titled("slow"+id, "T"), 0))
		gate.reached()
		f.save(f.request(f.titled("quick"+id, "T"), 0))
		quick := must(stream.Recv())
		f.Equal([]string{"ACCESSION quick" + id + " 1 [CORE]"}, told(quick.GetEvents()))
		gate.lift()
		f.NoError((<-slow).err)
		f.Equal([]string{"ACCESSION slow" + id + " 1 [CORE]"}, told(f.events(quick.GetCursor())))
	}
	late("1")
	kept, stream := f.events("")[1].GetCursor(), f.watching()
	backup := f.dump()
	f.save(f.request(f.titled("lost", "T"), 0))
	lost := must(stream.Recv()).GetCursor()
	f.NoError(f.restart(func(c *host.Config) { c.DatabaseURL = backup }))
	f.fails(second(stream.Recv()), codes.Unavailable, repov2.Reason_UNAVAILABLE, "resume")
	late("2")
	f.Equal([]string{"ACCESSION quick2 1 [CORE]", "ACCESSION slow2 1 [CORE]"}, told(f.events(kept)))
	f.Contains(f.docket("watch", "--from", lost).failed(), "restored to an earlier time")
}

func TestManyWritersLeaveNoGapForAConsumerThatKeepsResuming(t *testing.T) {
	t.Parallel()
	const writers, documents, revisions = 12, 10, 5
	f := own(t, nil)
	// A second copy numbers and indexes the same events.
	second := openStore(func(c *host.Config) {
		c.DatabaseURL, c.ObjectsDir, c.TemporalNamespace = f.config.DatabaseURL, f.config.ObjectsDir, f.config.TemporalNamespace
	})
	defer second.close()
	var writing sync.WaitGroup
	defer writing.Wait()
	for w := range writers {
		var saves []any
		for n := range documents * revisions {
			saves = append(saves, f.request(f.titled(fmt.Sprint(w, "-", n%documents), fmt.Sprint("revision", n/documents+1)), int64(n/documents)))
		}
		writing.Go(func() {
			if results := f.bulk(saves...); slices.Contains(results, "UNAVAILABLE") {
				t.Errorf("writer %d: %v", w, results)
			}
		})
	}
	cursor, heads := "", map[string]int64{}
	for sequence, turn := int64(0), 0; sequence < writers*documents*revisions; turn++ {
		for event, err := range []*store{f.store, second}[turn%2].Watch(f.ctx, &docketv1.WatchRequest{AccountId: f.account, Cursor: cursor}) {
			f.NoError(err)
			id := event.GetAddress().GetDocId()
			sequence, heads[id], cursor = sequence+1, heads[id]+1, event.GetCursor()
			f.Equal([]int64{sequence, heads[id]}, []int64{event.GetSequence(), event.GetRevision()})
			if sequence%25 == 0 {
				break
			}
		}
	}
	f.Empty(f.events(cursor))
	f.Len(strings.Fields(f.finds("revision5")), writers*documents)
	f.Empty(f.finds("revision4"))
}
