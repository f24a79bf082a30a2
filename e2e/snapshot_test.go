package e2e

import (
	"archive/zip"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// A snapshot is a zip file of a store as some version left it.
const (
	snapshots   = "testdata/snapshots"
	catalogFile = "catalog.sql"
	objectsDir  = "objects"
	memoryFile  = "memory.json"
)

// memory is what the callers of a snapshot's store knew.
type memory struct {
	Account    string
	Transcript transcript
	// Events are those after the cursor.
	Cursor string
	Events []string
	// Staged is a save that had no outcome yet.
	Staged []byte
	// UnfinishedAccount is the account of storeUnfinishedWork, if the snapshot has one.
	UnfinishedAccount string
}

func TestSnapshotsOpen(t *testing.T) {
	t.Parallel()
	if *snapshotName != "" {
		recordSnapshot(t, filepath.Join(snapshots, *snapshotName+".zip"))
	}
	files := must(os.ReadDir(snapshots))
	bareFixture(t).NotEmpty(files)
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			t.Parallel()
			f, known := openSnapshot(t, filepath.Join(snapshots, file.Name()))
			f.indexed()
			f.answersAs(known.Transcript)
			f.Equal(known.Events, told(f.events(known.Cursor)))
			f.Empty(f.findings("fsck"))
			f.goesOnFrom(known)
			if known.UnfinishedAccount != "" {
				f.account = known.UnfinishedAccount
				f.continueUnfinishedWork()
				f.Empty(f.findings("fsck"))
			}
		})
	}
}

// openSnapshot starts a host on what it restores.
func openSnapshot(t *testing.T, path string) (*fixture, memory) {
	snapshot := must(zip.OpenReader(path))
	defer snapshot.Close()
	var known memory
	must(0, json.Unmarshal(must(fs.ReadFile(snapshot, memoryFile)), &known))
	f := own(t, func(c *host.Config) {
		name := newName()
		adminExec(`CREATE DATABASE ` + name)
		c.DatabaseURL = databaseURL(dev, name)
		conn := must(pgx.Connect(t.Context(), c.DatabaseURL))
		defer conn.Close(t.Context())
		must(conn.Exec(t.Context(), string(must(fs.ReadFile(snapshot, catalogFile)))))
		must(0, os.CopyFS(c.ObjectsDir, must(fs.Sub(snapshot, objectsDir))))
	})
	f.account = known.Account
	return f, known
}

// goesOnFrom makes new writes that rest on what the snapshot has stored.
func (f *fixture) goesOnFrom(known memory) {
	staged := &repov2.SaveDocumentRequest{}
	f.NoError(proto.Unmarshal(known.Staged, staged))
	f.True(f.save(staged).GetReplayed(), "the stored plan commits, and no new attempt")
	f.Equal(staged.GetDocument().GetBlobBag().GetBlobs()[0].GetData(), f.download("staged"))

	large := f.download("large")
	f.Equal(large[mib+5:2*mib+5], must(f.readRange("large", mib+5, mib)))
	f.save(f.request(f.titled("large", "a later kestrel"), 1, core))
	f.Equal(digest(large), digest(f.download("large")))
	f.Equal("large", f.finds("kestrel"))
	f.fails(f.try(f.request(f.doc("new", `{"structured_data": {`+invoice+`, "total": 1, "paid": 2}}`), 0)), codes.FailedPrecondition, repov2.Reason_VALIDATION_FAILED)
	f.fails(f.try(f.request(f.titled("new", "forbidden"), 0)), codes.FailedPrecondition, repov2.Reason_POLICY_REFUSED)
	f.fails(f.tryPurge(f.at("held")), codes.FailedPrecondition, repov2.Reason_ON_HOLD)
	f.Equal("lexicon", f.finds("herons"))
	f.purge(f.at("lexicon"))
	f.Empty(f.finds("herons"))
	f.Equal(int64(3), f.save(f.request(f.titled("purged", "T"), 0)).GetAccession().GetRevision())
	f.Equal([]string{"ACCESSION staged 1 [CORE BLOBS]", "ACCESSION large 2 [CORE]"}, told(f.events(known.Cursor))[len(known.Events):][:2])
	f.Empty(f.findings("fsck"))
}
