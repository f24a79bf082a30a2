package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc/codes"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// restart stops the host, and starts it with changed settings. Unless that fails, those are the fixture's from then on.
func (f *fixture) restart(adjust func(*host.Config)) error {
	f.host.Stop()
	config := f.config
	config.GRPC, config.HTTP = must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	adjust(&config)
	started, err := host.Start(f.ctx, config)
	if err != nil {
		return errors.Join(err, config.GRPC.Close(), config.HTTP.Close())
	}
	_ = f.Close()
	f.db.Close()
	f.host, f.config, f.db = started, config, must(pgxpool.New(context.Background(), config.DatabaseURL))
	f.Client = must(client.New(client.Config{Address: config.GRPC.Addr().String(), Token: token, Tries: 1}))
	return nil
}

func asItWas(*host.Config) {}

func TestAWrongOrEmptyStoreIsRefused(t *testing.T) {
	f, _ := onS3(t, nil)
	f.file("d", secretFile)
	other := own(t, func(c *host.Config) {
		c.BlobStore, c.S3Bucket, c.S3Endpoint, c.CreateBucket = "s3", harness.NewBucketName(), f.config.S3Endpoint, true
	})
	shared := harness.NewBucketName()
	f.NoError(versity.MakeBucket(f.ctx, shared))
	for _, prefix := range []string{"a", "b"} {
		f.createDrive(&repov2.CreateDriveRequest{Name: prefix, Bucket: shared, Prefix: prefix})
	}
	for _, bucket := range []string{shared, f.config.S3Bucket} {
		f.fails(second(other.tryDrive(&repov2.CreateDriveRequest{Name: "b", Bucket: bucket, Prefix: "b"})), codes.FailedPrecondition, repov2.Reason_DRIVE_UNUSABLE, "another database")
	}
	other.createDrive(&repov2.CreateDriveRequest{Name: "c", Bucket: shared, Prefix: "c"})
	f.ErrorContains(f.restart(func(c *host.Config) { c.S3Bucket = harness.NewBucketName() }), "keeps its objects in the bucket "+f.config.S3Bucket)
	f.ErrorContains(other.restart(func(c *host.Config) { c.S3Bucket = f.config.S3Bucket }), "belongs to another database")

	marker := inBucket(f.config.S3Bucket, "_docket/bindings")
	f.NoError(f.restart(asItWas))
	f.NoError(os.Rename(marker, marker+".away"))
	f.Contains(f.readyz(f.config.HTTP.Addr().String()), "cannot be used as it is set up")
	f.Contains(f.docket("get", "d").failed(), "until its settings are mended")
	f.ErrorContains(f.restart(asItWas), "lacks this database's marker")
	f.NoError(os.Rename(marker+".away", marker))

	onFiles := func(c *host.Config) { c.BlobStore = "file" }
	f.NoError(errors.Join(f.restart(onFiles), other.restart(onFiles)))
	f.ErrorContains(f.restart(func(c *host.Config) { c.ObjectsDir = t.TempDir() }), "empty or the wrong one")
	f.ErrorContains(f.restart(func(c *host.Config) { c.ObjectsDir = other.config.ObjectsDir }), "belongs to another database")
	f.NoError(f.restart(asItWas))
	f.Equal(secretFile, f.download("d"))
}

// findings runs a command that starts a job, and returns what that has found.
func (f *fixture) findings(args ...string) string {
	f.t.Helper()
	run := f.docket(args...)
	err := run.Run()
	f.Contains(run.stdout.String(), "COMPLETED", "%s", &run.stderr)
	_, found, _ := strings.Cut(run.stdout.String(), "REASON\n")
	f.Equal(found == "", err == nil)
	return found
}

func TestReconciliation(t *testing.T) {
	f, relay := onS3(t, func(c *host.Config) { c.StrayGrace = time.Hour })
	bucket := f.config.S3Bucket
	f.file("lost", noise(100_000))
	lost := f.keys(bucket)[0]
	for n := range 3 {
		f.file(fmt.Sprint(n), secretFile)
	}
	f.Empty(f.findings("reconcile"))
	stray, unfinished := filepath.Dir(lost)+"/"+uuid.NewString(), filepath.Dir(lost)+"/"+uuid.NewString()
	for _, key := range []string{stray, "notes.txt"} {
		f.NoError(os.WriteFile(inBucket(bucket, key), []byte("x"), 0o600))
	}
	f.NoError(versity.BeginUpload(f.ctx, bucket, unfinished))
	f.NoError(os.Remove(inBucket(bucket, lost)))

	for range 2 {
		f.Regexp(`^lost \(intake.* lacks the key `+lost+"\n$", f.findings("reconcile", "--remove-strays"), "the grace period is not over")
	}
	f.Len(f.keys(bucket), 5)
	f.purge(f.at("lost"))
	f.exec(`UPDATE strays SET first_seen = now() - interval '2 hours'`)

	// The server's pages are short, and the token is missing or leads nowhere new.
	for _, token := range []string{"", "<NextContinuationToken>0</NextContinuationToken>"} {
		relay.Meddle(func(x *harness.Exchange) bool {
			if !x.Is(http.MethodGet, "list-type", "prefix=") {
				return false
			}
			_, _ = io.WriteString(x, "<ListBucketResult><IsTruncated>true</IsTruncated>"+token+"</ListBucketResult>")
			return true
		})
		f.Regexp("^stack s3-.* its inventory failed.*incomplete[^\n]*\n$", f.findings("reconcile", "--remove-strays"))
		f.Len(f.keys(bucket), 5)
	}
	relay.Meddle(nil)

	late := filepath.Dir(lost) + "/" + uuid.NewString()
	f.NoError(os.WriteFile(inBucket(bucket, late), []byte("x"), 0o600))
	f.NoError(f.restart(func(c *host.Config) { c.StrayGrace = 0 }))
	f.ElementsMatch([]string{stray, "notes.txt"}, regexp.MustCompile(`\S+/\S+|notes.txt`).FindAllString(f.findings("reconcile"), -1))
	f.Regexp("^key notes.txt [^\n]*\n$", f.findings("reconcile", "--remove-strays"), "it is not named as an object is")
	f.Len(f.keys(bucket), 4)
	f.Empty(f.findings("fsck"))
}

func TestReconciliationPagesAndSparesASlowUpload(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.StrayGrace, c.InlineThreshold = 0, 0 })
	doc := withFiles(f.doc("many", `{}`))
	for n := range 1100 {
		doc.BlobBag.Blobs = append(doc.BlobBag.Blobs, &repov2.Blob{BlobId: fmt.Sprint(n), Data: fmt.Append(nil, n)})
	}
	f.save(f.request(doc, 0))
	files := filesUnder(f.config.ObjectsDir)
	body, sender := io.Pipe()
	uploaded := make(chan error, 1)
	go func() { uploaded <- second(f.Upload(f.ctx, f.header("slow", 0, &repov2.Blob{}), body)) }()
	must(sender.Write(noise(2 * mib)))
	f.until("its bytes reach the stack", func() bool { return len(filesUnder(f.config.ObjectsDir)) > len(files) })
	for range 2 {
		f.Empty(f.findings("reconcile", "--remove-strays"))
	}
	f.NoError(errors.Join(sender.Close(), <-uploaded))
	f.Equal(digest(noise(2*mib)), digest(f.download("slow")))
	for _, file := range files {
		f.NoError(os.Remove(file))
	}
	f.Equal(len(files), strings.Count(f.findings("reconcile"), "lacks the key"))
}

func TestARestoredDatabaseDeletesNothingAndPurgesAgain(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.StrayGrace = 0 })
	f.save(f.request(withFiles(f.titled("purged", secret), &repov2.Blob{BlobId: "x", Data: secretFile}), 0))
	// This one is in a stack that has seen no deletion since the backup.
	bucket := harness.NewBucketName()
	f.NoError(versity.MakeBucket(f.ctx, bucket))
	f.createDrive(&repov2.CreateDriveRequest{Name: "own", Bucket: bucket, Endpoint: versity.Endpoint})
	f.save(f.onDrive("own", "older", noise(200_000)))
	backup, live := newName(), f.config.TemporalNamespace
	f.NoError(f.restart(func(*host.Config) {
		f.db.Close()
		adminExec(`CREATE DATABASE ` + backup + ` TEMPLATE ` + live)
	}))
	f.file("newer", noise(300_000))
	id := f.purge(f.at("purged")).GetPurgeId()
	f.history("purge/" + f.account + "/" + id)
	record := everyFileUnder(filepath.Join(f.config.ObjectsDir, "_docket", "purges"))[0]
	logged := must(os.ReadFile(record))

	f.NoError(f.restart(func(c *host.Config) { c.DatabaseURL = databaseURL(dev, backup) }))
	f.fails(second(f.Manifest(f.ctx, f.at("purged"), 1)), codes.NotFound, repov2.Reason_NOT_FOUND)
	f.Contains(f.receipt(id).GetReason(), "after a restore")
	f.Contains(f.readyz(f.config.HTTP.Addr().String()), "restore: this database is older")
	// So it would be with a save that was staged at the backup, and committed after.
	f.exec(`UPDATE placements SET state = 'doomed' WHERE stack IS NOT NULL`)
	f.ErrorContains(f.startRecovery(rand.Text()).Get(f.ctx, nil), "behind its stack")
	f.Empty(f.traces())
	f.Empty(f.findings("reconcile", "--remove-strays"))
	f.Empty(f.findings("reconcile", "--remove-strays"))
	f.Len(filesUnder(f.config.ObjectsDir), 1)
	f.Len(f.keys(bucket), 1)
	f.False(f.receipt(id).GetComplete())

	f.Contains(f.docket("reconcile", "--accept-restore").ok(), ": file")
	f.recover()
	f.drained(id)
	f.Empty(f.keys(bucket))
	f.Equal(logged, must(os.ReadFile(record)), "the log is as the newer database wrote it")
	f.NotContains(f.readyz(f.config.HTTP.Addr().String()), "restore")
}

func TestFsckAndTheScrubNameTheDocuments(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.ScrubInterval, c.ScrubRate = time.Hour, 2*mib })
	f.register(acmeSchema())
	for id, size := range map[string]int{"flipped": 3 * mib, "gone": 100_000, "inline": 777, "sound": 200_000, "purged": 300_000} {
		f.file(id, noise(size))
	}
	req, _ := f.copyOf("flipped")
	f.save(req)
	f.purge(f.at("purged"))
	f.Empty(f.findings("fsck"))
	f.flipOnDisk(noise(3*mib), 3*mib-1)
	f.flipInline(777, 5)
	f.NoError(os.Remove(f.pathOf(noise(100_000))))
	f.exec(`ALTER TABLE schemas DISABLE TRIGGER ALL; UPDATE schemas SET descriptor_set = 'x'`)
	names := func(found string) []string { return regexp.MustCompile(`(?m)^\w+`).FindAllString(found, -1) }
	want := []string{"flipped", "flipped", "gone", "inline", "schema"}
	f.ElementsMatch(want, names(f.findings("fsck")))
	must(f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: "other"}))
	f.Empty(f.findings("fsck", "--account", "other"))

	automatic := func() (kinds []string, last *docketv1.Job) {
		f.recover()
		for _, j := range must(f.Jobs.ListJobs(f.ctx, &docketv1.ListJobsRequest{AccountId: f.account})).GetJobs() {
			if j.GetAutomatic() {
				kinds, last = append(kinds, strings.Split(j.GetOperationId(), "-")[0]), j
			}
		}
		return kinds, last
	}
	kinds, _ := automatic()
	f.Empty(kinds)
	f.exec(`UPDATE accounts SET created_at = now() - interval '2 days'`)
	automatic()
	kinds, scrub := automatic()
	f.Equal([]string{"reconcile", "scrub"}, kinds)
	scrub = f.ended(scrub)
	f.ElementsMatch(want, names(strings.SplitN(f.docket("job", "show", scrub.GetOperationId()).ok(), "REASON\n", 2)[1]))
	f.Greater(scrub.GetEndedAt().AsTime().Sub(scrub.GetStartedAt().AsTime()), 500*time.Millisecond, "over 2 MiB are sound, and the first is free")
}
