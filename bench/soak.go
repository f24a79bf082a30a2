package main

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/client"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

var soakMinutes = flag.Int("minutes", 20, "how long the soak lasts")

// soakLoad is every kind of work, each at a pace of its own. Any failure ends it.
type soakLoad struct {
	*store
	admin *client.Client
	// saved counts the documents of single saves, which are the ones that are read.
	saved, calls atomic.Int64
}

func soak(ctx context.Context, scratch string) error {
	return withStore(ctx, scratch, func(s *store) (err error) {
		l := &soakLoad{store: s}
		if l.admin, err = client.New(client.Config{Address: s.dev.Env["DOCKET_ADDR"], Token: s.dev.Env["DOCKET_PURGE_TOKEN"]}); err != nil {
			return err
		}
		defer l.admin.Close()
		if err := cmp.Or(s.createArchive(ctx), l.saveOne(ctx, 0)); err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		ctx, done := context.WithCancel(ctx)
		defer done()
		for _, work := range []struct {
			every time.Duration
			do    func(ctx context.Context, turn int) error
		}{
			{150 * time.Millisecond, l.saveOne}, {2 * time.Second, l.saveMany}, {5 * time.Second, l.moveFile}, {25 * time.Millisecond, l.read},
			{500 * time.Millisecond, l.list}, {500 * time.Millisecond, l.search}, {time.Second, l.watch}, {5 * time.Second, l.purge}, {5 * time.Second, l.bridge},
		} {
			group.Go(func() error {
				for turn, ticks := 1, time.Tick(work.every); ctx.Err() == nil; turn++ {
					if err := work.do(ctx, turn); err != nil && ctx.Err() == nil {
						return err
					}
					l.calls.Add(1)
					await(ctx, ticks)
				}
				return nil
			})
		}
		group.Go(func() error {
			defer done()
			return l.report(ctx)
		})
		return group.Wait()
	})
}

func await(ctx context.Context, ticks <-chan time.Time) {
	select {
	case <-ctx.Done():
	case <-ticks:
	}
}

func (l *soakLoad) saveOne(ctx context.Context, turn int) error {
	defer l.saved.Add(1)
	return l.save(ctx, inProse(saveOf(numbered(turn), 0, core), turn))
}

func (l *soakLoad) saveMany(ctx context.Context, turn int) error {
	const count, apart = 50, 1_000_000
	return l.stream(ctx, func(yield func(*repov2.SaveDocumentRequest) bool) {
		for n, more := apart+turn*count, true; more && n < apart+(turn+1)*count; n++ {
			more = yield(inProse(saveOf(numbered(n), 0, core), n))
		}
	})
}

func (l *soakLoad) upload(ctx context.Context, id string, size int64) (*repov2.NodeAddress, error) {
	header := fileHeader(id, nil)
	_, err := l.Upload(ctx, header, io.LimitReader(rand.NewChaCha8([32]byte{}), size))
	return header.GetSave().GetAddress(), err
}

// moveFile sends a file by gRPC, and fetches it by HTTP.
func (l *soakLoad) moveFile(ctx context.Context, turn int) error {
	id := fmt.Sprint("file-", turn)
	if _, err := l.upload(ctx, id, 3<<20); err != nil {
		return err
	}
	return l.route(ctx, "download", id, nil, 0, io.Discard)
}

func (l *soakLoad) read(ctx context.Context, _ int) error {
	_, err := l.Documents.GetDocument(ctx, &repov2.GetDocumentRequest{Address: addressOf(int(rand.Int64N(l.saved.Load())))})
	return err
}

func (l *soakLoad) list(ctx context.Context, _ int) error {
	_, err := l.Documents.ListDocuments(ctx, &repov2.ListDocumentsRequest{AccountId: account, PageSize: 100})
	return err
}

func (l *soakLoad) search(ctx context.Context, _ int) error {
	_, err := l.Search(ctx, &docketv1.SearchRequest{AccountId: account, Query: wordOf(100 + rand.Uint64N(5000))})
	return err
}

// watch follows the feed for some events, and then hangs up.
func (l *soakLoad) watch(ctx context.Context, _ int) error {
	left := 500
	for _, err := range l.Watch(ctx, &docketv1.WatchRequest{AccountId: account, FromNow: true}) {
		if left--; err != nil || left == 0 {
			return err
		}
	}
	return nil
}

func (l *soakLoad) purge(ctx context.Context, turn int) error {
	address, err := l.upload(ctx, fmt.Sprint("purged-", turn), 200<<10)
	if err == nil {
		_, err = l.Delete(ctx, &repov2.DeleteDocumentRequest{Address: address, ExpectedRevision: 1})
	}
	if err == nil {
		_, err = l.admin.Purge(ctx, &repov2.PurgeDocumentRequest{Address: address, Reason: "soak"})
	}
	return err
}

func (l *soakLoad) bridge(ctx context.Context, turn int) error {
	address := client.Entry(account, archive, fmt.Sprint(turn, ".md"))
	if _, err := l.UploadRendition(ctx, &archivev1.UploadRenditionHeader{
		Write: &archivev1.EntryWrite{Address: address}, Rendition: &archivev1.RenditionWrite{Filename: address.GetEntryId()},
	}, strings.NewReader("# Title\n\n"+strings.Join(bodyOf(turn), " "))); err != nil {
		return err
	}
	reply, err := l.BridgeEntry(ctx, &archivev1.BridgeEntryRequest{Address: address})
	if err == nil && (len(reply.GetResults()) == 0 || reply.GetResults()[0].GetReason() != "") {
		return fmt.Errorf("an entry was not bridged: %v", reply)
	}
	return err
}

func (l *soakLoad) report(ctx context.Context) error {
	fmt.Println("  minute    calls   docket MiB  its next GC at  goroutines  cores   Postgres MiB  of that private   bridges MiB")
	var spent float64
	for minute, ticks := 1, time.Tick(time.Minute); minute <= *soakMinutes; minute++ {
		if await(ctx, ticks); ctx.Err() != nil {
			return nil
		}
		metric, err := l.metrics(ctx)
		if err != nil {
			return err
		}
		postgres, private := l.memoryOfChildren("postgres")
		bridges, _ := l.memoryOfChildren("bridge-process")
		fmt.Printf("  %6d %8d %12.0f %15.0f %11.0f %6.2f %14d %16d %13d\n", minute, l.calls.Load(), metric["process_resident_memory_bytes"]/(1<<20),
			metric["go_memstats_next_gc_bytes"]/(1<<20), metric["go_goroutines"], (metric["process_cpu_seconds_total"]-spent)/60, postgres>>20, private>>20, bridges>>20)
		spent = metric["process_cpu_seconds_total"]
	}
	return nil
}

// metrics returns the store's samples, by their names with any labels.
func (s *store) metrics(ctx context.Context) (map[string]float64, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.dev.Env["DOCKET_METRICS_URL"], nil)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = exchange(http.DefaultClient, req, &text)
	samples := map[string]float64{}
	for line := range strings.Lines(text.String()) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		samples[name], _ = strconv.ParseFloat(value, 64) // comments count as 0
	}
	return samples, err
}

// memoryOfChildren adds up some of the store's child processes and theirs, and counts what they share once. It knows that on Linux alone.
func (s *store) memoryOfChildren(command string) (resident, private int64) {
	children := func(args ...string) []string {
		pids, _ := exec.Command("pgrep", args...).Output() // it fails if there are none
		return strings.Fields(string(pids))
	}
	pids := children("-P", strconv.Itoa(s.dev.Pid), "-f", command)
	for _, pid := range append(pids, children("-P", strings.Join(pids, ","))...) {
		rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup") // it may have ended
		bytesOf := func(field string) (kib int64) {
			_, rest, _ := strings.Cut(string(rollup), "\n"+field+":")
			_, _ = fmt.Sscan(rest, &kib)
			return kib << 10
		}
		resident, private = resident+bytesOf("Pss"), private+bytesOf("Pss_Anon")
	}
	return resident, private
}
