package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"google.golang.org/grpc/codes"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// postgres runs one of the server's programs, and returns what it prints.
func (f *fixture) postgres(program string, args ...string) []byte {
	var (
		folder     string
		complaints bytes.Buffer
	)
	f.NoError(f.db.QueryRow(f.ctx, `SELECT setting FROM pg_config WHERE name = 'BINDIR'`).Scan(&folder))
	cmd := exec.CommandContext(f.ctx, filepath.Join(folder, program), args...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	f.NoError(err, "%s", &complaints)
	return out
}

// dump backs the catalog up, restores that to a new database, and returns its URL.
func (f *fixture) dump() string {
	name, file := newName(), filepath.Join(f.t.TempDir(), "catalog.dump")
	f.postgres("pg_dump", "--format", "custom", "--file", file, f.config.DatabaseURL)
	adminExec(`CREATE DATABASE ` + name)
	f.postgres("pg_restore", "--no-owner", "--single-transaction", "--dbname", databaseURL(dev, name), file)
	return databaseURL(dev, name)
}

// copyKeys copies the store's own records, or all else, to a bucket of the same name on another server.
func (f *fixture) copyKeys(to *harness.S3, records bool) {
	bucket := &f.config.S3Bucket
	keys, _, err := versity.Keys(f.ctx, *bucket)
	f.NoError(err)
	for _, key := range keys {
		if strings.HasPrefix(key, "_docket/") != records {
			continue
		}
		got, err := versity.Client.GetObject(f.ctx, &s3.GetObjectInput{Bucket: bucket, Key: &key})
		if _, gone := errors.AsType[*types.NoSuchKey](err); gone {
			continue
		}
		f.NoError(err)
		content, err := io.ReadAll(got.Body)
		f.NoError(errors.Join(err, got.Body.Close()))
		must(to.Client.PutObject(f.ctx, &s3.PutObjectInput{Bucket: bucket, Key: &key, Body: bytes.NewReader(content)}))
	}
}

// scribe saves one document after another, each with a file for the stack.
type scribe struct {
	*fixture
	saved atomic.Int64
}

func (s *scribe) nth(n int64) *repov2.SaveDocumentRequest {
	req := s.request(withFiles(s.titled(fmt.Sprint("d", n), fmt.Sprint("ledger", n)), &repov2.Blob{BlobId: "x", Data: noise(70_000 + int(n))}), 0)
	req.OperationId = fmt.Sprint("op", n)
	return req
}

// during runs a step of the backup while saves go on.
func (s *scribe) during(step func()) {
	const most = 20
	var (
		writing sync.WaitGroup
		over    atomic.Bool
		err     error
	)
	first := s.saved.Load()
	writing.Go(func() {
		for i := 0; i < most && !over.Load() && err == nil; i++ {
			err = s.try(s.nth(s.saved.Load()))
			s.saved.Add(1)
		}
	})
	s.until("saves are under way", func() bool { return s.saved.Load() > first })
	step()
	over.Store(true)
	writing.Wait()
	s.NoError(err)
}

// This carries out the procedure of docs/storage.md, for a store that loses Postgres, S3 and Temporal together.
func TestBackUpARunningStoreAndRestoreItElsewhere(t *testing.T) {
	f, _ := onS3(t, nil)
	spareDir := filepath.Join(t.TempDir(), "s3")
	spare := must(harness.StartVersity(f.ctx, spareDir))
	t.Cleanup(spare.Close)
	f.NoError(spare.MakeBucket(f.ctx, f.config.S3Bucket))
	for _, id := range []string{"never copied", "copied"} {
		f.save(f.request(withFiles(f.titled(id, secret), &repov2.Blob{BlobId: "x", Data: secretFile}), 0))
	}
	f.indexed()

	var (
		s        = &scribe{fixture: f}
		database string
		before   []*docketv1.Event
	)
	s.during(func() { before, database = f.events(""), f.dump() })
	purges := []string{f.purge(f.at("never copied")).GetPurgeId()}
	s.during(func() { f.copyKeys(spare, false) })
	purges = append(purges, f.purge(f.at("copied")).GetPurgeId())
	s.during(func() { f.copyKeys(spare, true) })
	all := f.events("")

	f.NoError(f.restart(func(c *host.Config) {
		c.DatabaseURL, c.S3Endpoint, c.TemporalNamespace, c.CreateBucket = database, spare.Endpoint, newName(), false
	}))
	f.temporal.Close()
	f.temporal = temporalClient(f.config.TemporalAddress, f.config.TemporalNamespace)
	for _, id := range []string{"never copied", "copied"} {
		f.fails(second(f.Manifest(f.ctx, f.at(id), 1)), codes.NotFound, repov2.Reason_NOT_FOUND)
	}
	f.Contains(f.readyz(f.config.HTTP.Addr().String()), "restore: this database is older")
	f.Empty(f.findings("fsck"))
	f.docket("reconcile", "--accept-restore").ok()
	f.recover()
	for _, id := range purges {
		f.drained(id)
	}
	f.NotContains(f.readyz(f.config.HTTP.Addr().String()), "restore")
	f.Empty(f.tablesWith(secret))
	for _, path := range everyFileUnder(spareDir) {
		f.False(bytes.Contains(must(os.ReadFile(path)), []byte(secret)), path)
	}

	// What was acknowledged before the dump is there, and whatever was lost commits when it is sent again.
	kept := int64(len(before) - 2)
	for n := range s.saved.Load() {
		replayed := f.save(s.nth(n)).GetReplayed()
		f.True(replayed || n >= kept, "save %d is lost", n)
		f.False(replayed && n == s.saved.Load()-1, "the last save came after the dump")
		f.Equal(digest(noise(70_000+int(n))), digest(f.download(fmt.Sprint("d", n))))
		f.Equal(fmt.Sprint("d", n), f.finds(fmt.Sprint("ledger", n)))
	}
	f.Empty(f.finds(secret))
	f.Empty(f.findings("fsck"))

	restored := f.events("")
	for i, event := range before {
		f.Equal(event.GetCursor(), restored[i].GetCursor())
	}
	f.Equal(told(restored[len(before):]), told(f.events(before[len(before)-1].GetCursor())))
	f.ElementsMatch(told(all), told(restored))
	late := must(f.Feed.Watch(f.ctx, &docketv1.WatchRequest{AccountId: f.account, Cursor: all[len(all)-1].GetCursor()}))
	f.fails(second(late.Recv()), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "restored")
}
