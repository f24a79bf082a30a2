package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func TestMoveThereAndBack(t *testing.T) {
	f, _ := onS3(t, func(c *host.Config) { c.MoveThreshold = 10 * mib })
	f.createDrive(&repov2.CreateDriveRequest{Name: "disk", Stack: "file"})
	f.createDrive(&repov2.CreateDriveRequest{Name: "db", Stack: "postgres"})
	f.createDrive(&repov2.CreateDriveRequest{Name: "bare", InlineThresholdBytes: new(int64(0))})
	contents := map[string][]byte{"large": noise(24 * mib), "medium": noise(100_000), "small": noise(9), "empty": {}}
	for id, data := range contents {
		f.NoError(f.stream(id, data))
	}
	places := func() string {
		for id, data := range contents {
			f.True(bytes.Equal(data, f.download(id)), id)
		}
		return fmt.Sprint(len(f.keys(f.config.S3Bucket)), len(filesUnder(f.config.ObjectsDir)), f.count(`placements WHERE stack IS NULL`))
	}
	f.Equal("2 0 10", places())
	f.Contains(f.docket("move", "--from", "s3", "--to", "disk", "--dry-run").ok(), "2 objects, 24 MiB")
	f.Contains(f.docket("move", "--from", "s3", "--to", "disk").failed(), "--yes")
	f.fails(second(f.Lifecycle.StartMove(f.ctx, &docketv1.StartMoveRequest{FromStack: "s3", ToDrive: "disk"})), codes.FailedPrecondition, repov2.Reason_ACKNOWLEDGEMENT_NEEDED)
	f.Contains(f.docket("move", "--from", "tape").failed(), `"postgres"`)
	f.Contains(f.docket("move", "--from", "s3", "--to", "none").failed(), "no drive")
	f.Equal("2 0 10", places())

	// The whole move happens in the middle of one read.
	var (
		read bytes.Buffer
		once sync.Once
	)
	must(f.Download(f.ctx, &repov2.ReadBlobRequest{Address: f.at("large")}, writerFunc(func(p []byte) (int, error) {
		once.Do(func() { f.Empty(f.findings("move", "--from", "s3", "--to", "disk", "--yes", "--op", "first")) })
		return read.Write(p)
	}), nil))
	f.True(bytes.Equal(contents["large"], read.Bytes()))
	f.Equal("0 2 10", places())
	f.Empty(f.findings("move", "--from", "file", "--yes"))
	f.reset("move//first")
	f.Equal("2 0 10", places())
	retried := must(f.Lifecycle.StartMove(f.ctx, &docketv1.StartMoveRequest{OperationId: "first", FromStack: "s3", ToDrive: "disk"}))
	f.Equal(docketv1.JobState_JOB_STATE_COMPLETED, retried.GetJob().GetState(), "a retry needs no new acknowledgement")
	f.Empty(f.findings("move", "--from", "s3", "--to", "db", "--yes"))
	f.Equal("0 0 12", places())
	f.Empty(f.findings("move", "--from", "postgres", "--to", "bare", "--yes"))
	f.Equal("12 0 0", places())
	f.Empty(f.findings("fsck") + f.findings("reconcile"))
}

func TestMoveHaltsAndResumes(t *testing.T) {
	f, relay := onS3(t, nil)
	f.createDrive(&repov2.CreateDriveRequest{Name: "disk", Stack: "file"})
	f.save(f.onDrive("disk", "bad", noise(100_000)))
	f.save(f.onDrive("disk", "good", noise(100_001)))
	path := f.pathOf(noise(100_000))
	f.flipOnDisk(noise(100_000), 7)
	run := f.docket("move", "--from", "file", "--op", "m")
	f.Contains(run.failed(), "docket job retry m")
	f.Regexp(`(?s)FAILED: moving object .* SHA-256.*\nbad \(`, f.docket("job", "show", "m").ok())
	f.NoError(os.WriteFile(path, noise(100_000), 0o600))

	// A copy that does not read back is never switched to.
	relay.Meddle(func(x *harness.Exchange) bool {
		if !x.Is(http.MethodGet) || !strings.Contains(x.Request.URL.Path, "/documents/") {
			return false
		}
		reply := x.Record()
		reply.Body.Bytes()[3] ^= 1
		x.WriteHeader(reply.Code)
		_, _ = x.Write(reply.Body.Bytes())
		return true
	})
	f.docket("job", "retry", "m").failed()
	f.FileExists(path)
	relay.Meddle(nil)
	f.Empty(f.findings("job", "retry", "m"))
	f.Empty(filesUnder(f.config.ObjectsDir))
	f.Len(f.keys(f.config.S3Bucket), 2)
	f.Equal(noise(100_000), f.download("bad"))
}

func TestAPurgeDuringAMoveLeavesNoCopy(t *testing.T) {
	f, relay := onS3(t, nil)
	f.createDrive(&repov2.CreateDriveRequest{Name: "disk", Stack: "file"})
	f.save(f.onDrive("disk", "d", secretFile))
	f.remove("d")
	copying, proceed := make(chan bool), make(chan bool)
	relay.Meddle(func(x *harness.Exchange) bool {
		if x.Is(http.MethodPut) && strings.Contains(x.Request.URL.Path, "/documents/") {
			close(copying)
			<-proceed
		}
		return false
	})
	move := must(f.Lifecycle.StartMove(f.ctx, &docketv1.StartMoveRequest{FromStack: "file"})).GetJob()
	<-copying
	req := purgeOf(f.at("d"))
	reply, err := f.admin().Purge(f.ctx, req)
	close(proceed)
	f.NoError(err)
	f.False(reply.GetReceipt().GetComplete(), "a copy is on its way")
	f.drained(req.GetPurgeId())
	f.Empty(f.traces())
	f.Equal(int64(1), f.ended(move).GetSkipped())
}

func TestAMoveThatLosesItsWorkerCountsEveryObject(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.createDrive(&repov2.CreateDriveRequest{Name: "db", Stack: "postgres"})
	f.file("d", secretFile)
	// The object has been switched when its old row is to go, and the job has not counted it yet.
	gate := f.gate(`DELETE ON placements`, `true`)
	move := must(f.Lifecycle.StartMove(f.ctx, &docketv1.StartMoveRequest{FromStack: "file", ToDrive: "db"})).GetJob()
	gate.reached()
	f.host.Stop()
	gate.lift()
	f.Equal(1, f.count(`jobs WHERE succeeded = 0`))
	f.NoError(f.restart(asItWas))
	move = f.ended(move)
	f.Equal([]int64{1, int64(len(secretFile))}, []int64{move.GetSucceeded(), move.GetBytes()})
	f.Equal(secretFile, f.download("d"))
	f.Empty(filesUnder(f.config.ObjectsDir))
}
