package feed

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// pollInterval is how often a host with waiting consumers looks for events. LISTEN would not pass a pooler.
const (
	pollInterval = 15 * time.Millisecond
	pollTimeout  = 10 * time.Second
)

var errClosed = errs.New(repov2.Reason_UNAVAILABLE, "this host is stopping; resume from the last cursor")

// waiter is a consumer that has had all of an account's feed.
type waiter struct {
	account string
	after   int64
	woken   chan error
}

// waitForEvent returns once an account has an event past a number. All of a host's waiters share one poll.
func (f *Feed) waitForEvent(ctx context.Context, account string, after int64) error {
	w := &waiter{account, after, make(chan error, 1)}
	f.mutex.Lock()
	if f.waiters == nil {
		f.waiters = map[*waiter]bool{}
		f.polling.Go(f.poll)
	}
	f.waiters[w] = true
	f.mutex.Unlock()
	defer func() {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		delete(f.waiters, w)
	}()
	select {
	case err := <-w.woken:
		return err
	case <-f.closed:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *Feed) poll() {
	for range time.Tick(pollInterval) {
		f.mutex.Lock()
		waiters := slices.Collect(maps.Keys(f.waiters))
		if len(waiters) == 0 {
			f.waiters = nil
		}
		if f.mutex.Unlock(); len(waiters) == 0 {
			return
		}
		heads, err := f.readHeads(xslices.Map(waiters, func(w *waiter) string { return w.account }))
		for _, w := range waiters {
			if err != nil || heads[w.account] > w.after {
				select {
				case w.woken <- err:
				default: // it has been told, and is on its way out
				}
			}
		}
	}
}

func (f *Feed) readHeads(accounts []string) (map[string]int64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), pollTimeout)
	defer cancel()
	heads, err := map[string]int64{}, f.SequenceEvents(ctx)
	if err == nil {
		err = f.db.Query(ctx, func(row pgx.Row) error {
			var (
				account string
				head    int64
			)
			err := row.Scan(&account, &head)
			heads[account] = head
			return err
		}, `SELECT account_id, head FROM feed_heads WHERE account_id = ANY($1::text[])`, accounts)
	}
	if ctx.Err() != nil {
		err = errs.NewUnavailable("the catalog", "a poll of the feed timed out")
	}
	return heads, err
}

// Close sends away the consumers that are waiting, and any that come to wait.
func (f *Feed) Close() { close(f.closed) }

// Wait returns once nothing polls. No consumer may be left.
func (f *Feed) Wait() { f.polling.Wait() }
