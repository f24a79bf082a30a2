package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/docket/docket/client"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// race sends requests at once, and counts how they end.
func (f *fixture) race(requests ...*repov2.SaveDocumentRequest) map[string]int {
	var answers []<-chan answer
	for _, req := range requests {
		answers = append(answers, f.saveLater(f.ctx, req))
	}
	ends := map[string]int{}
	for _, pending := range answers {
		switch a := <-pending; {
		case a.err != nil:
			ends[client.Failure(a.err).GetReason().String()]++
		case a.saved.GetReplayed():
			ends["replayed"]++
		default:
			ends["committed"]++
		}
	}
	return ends
}

func TestRacingSaves(t *testing.T) {
	both(t, func(f *fixture) {
		const rounds, callers = 5, 6
		for round := range rounds {
			var identical, oneID, oneDocument []*repov2.SaveDocumentRequest
			same := f.request(withFiles(f.titled(fmt.Sprint("same", round), "T"), &repov2.Blob{BlobId: "x", Data: noise(70_000)}), 0)
			for caller := range callers {
				differing := f.request(f.titled(fmt.Sprint("id", round), fmt.Sprint(caller)), 0)
				differing.OperationId = fmt.Sprint("op", round)
				identical, oneID = append(identical, same), append(oneID, differing)
				oneDocument = append(oneDocument, f.request(f.titled("contested", fmt.Sprint(round, caller)), int64(round)))
			}
			f.Equal(map[string]int{"committed": 1, "replayed": callers - 1}, f.race(identical...))
			f.Equal(map[string]int{"committed": 1, "OPERATION_ID_REUSED": callers - 1}, f.race(oneID...))
			f.Equal(map[string]int{"committed": 1, "REVISION_CONFLICT": callers - 1}, f.race(oneDocument...))
		}
		f.holds(3 * rounds)
		f.noStrayObjects()
	})
}

func TestFirstCallerCancellingDoesNotFailTheSecond(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.register(acmeSchema())
	data := noise(200_000)
	req := f.request(withFiles(f.doc("d", `{"structured_data": {`+invoice+`, "total": 1}}`), &repov2.Blob{BlobId: "x", Data: data}), 0)
	admission := f.block(f.db, "schema_types")
	ctx, cancel := context.WithCancel(f.ctx)
	first := f.saveLater(ctx, req)
	admission.reached()
	second := f.saveLater(f.ctx, req)
	cancel()
	f.Error((<-first).err)
	f.until("the second caller is the next attempt", func() bool { return f.count(`operations WHERE attempt_number = 2`) == 1 })
	admission.lift()

	got := <-second
	f.NoError(got.err)
	f.False(got.saved.GetReplayed())
	f.Positive(f.recover().Reaped)
	f.Equal(digest(data), digest(f.download("d")))
	f.holds(1)
}
