package e2e

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	random "math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/storage/drive"
	"github.com/docket/docket/internal/validation/protosrc"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	put     = repov2.WriteAction_WRITE_ACTION_PUT
	empty   = repov2.WriteAction_WRITE_ACTION_EMPTY
	deleted = repov2.WriteAction_WRITE_ACTION_DELETED
	mib     = 1 << 20
)

var (
	core   = &repov2.PartSelector{Part: document.Core}
	blobs  = &repov2.PartSelector{Part: document.Blobs}
	parsed = &repov2.PartSelector{Part: document.Parsed}
)

func segmentation(id string) *repov2.PartSelector {
	return &repov2.PartSelector{Part: document.Chunks, SegmentationId: id}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = random.NewChaCha8([32]byte{byte(size), byte(size >> 8), byte(size >> 16)}).Read(data)
	return data
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (f *fixture) at(docID string) *repov2.NodeAddress {
	return client.Intake(f.account, "files", docID)
}

// doc parses a document from JSON.
func (f *fixture) doc(id, json string) *repov2.Document {
	f.t.Helper()
	doc := &repov2.Document{}
	f.NoError(protojson.UnmarshalOptions{Resolver: f.NewestTypes(f.ctx, f.account)}.Unmarshal([]byte(json), doc))
	doc.DocId, doc.Ownership = id, &repov2.Ownership{AccountId: f.account, DatasourceId: "files"}
	return doc
}

func (f *fixture) titled(id, title string) *repov2.Document {
	doc := f.doc(id, `{}`)
	doc.SearchMetadata = &repov2.SearchMetadata{Title: title}
	return doc
}

func withFiles(doc *repov2.Document, files ...*repov2.Blob) *repov2.Document {
	doc.BlobBag = &repov2.BlobBag{Blobs: files}
	return doc
}

// request PUTs the given parts of a document, or all that it has.
func (f *fixture) request(doc *repov2.Document, expected int64, parts ...*repov2.PartSelector) *repov2.SaveDocumentRequest {
	if len(parts) == 0 {
		for _, part := range must(document.Split(doc)) {
			parts = append(parts, part.Selector)
		}
	}
	req := &repov2.SaveDocumentRequest{
		OperationId: rand.Text(), Target: &repov2.SaveDocumentRequest_UseDatasourceId{UseDatasourceId: "files"},
		Expected: client.Expect(expected), Document: doc,
	}
	for _, part := range parts {
		req.Writes = append(req.Writes, &repov2.PartWrite{Selector: part, Action: put})
	}
	return req
}

func (f *fixture) save(req *repov2.SaveDocumentRequest) *repov2.SaveDocumentResponse {
	f.t.Helper()
	saved, err := f.Save(f.ctx, req)
	f.NoError(err)
	return saved
}

func (f *fixture) try(req *repov2.SaveDocumentRequest) error {
	_, err := f.Save(f.ctx, req)
	return err
}

// file stores one raw file as a new document.
func (f *fixture) file(id string, data []byte) {
	f.t.Helper()
	f.save(f.request(withFiles(f.doc(id, `{}`), &repov2.Blob{BlobId: "original", Data: append([]byte{}, data...)}), 0))
}

func (f *fixture) get(id string, revision int64, parts ...*repov2.PartSelector) *repov2.Document {
	f.t.Helper()
	got, err := f.Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at(id), Revision: revision, Parts: parts})
	f.NoError(err)
	streamed, err := f.Read(f.ctx, &repov2.ReadDocumentRequest{Address: f.at(id), Revision: revision, Parts: parts})
	f.NoError(err)
	f.same(got, streamed)
	return got.GetDocument()
}

func (f *fixture) manifest(address *repov2.NodeAddress, revision int64) *repov2.Manifest {
	f.t.Helper()
	manifest, err := f.Manifest(f.ctx, address, revision)
	f.NoError(err)
	return manifest
}

func (f *fixture) outcome(operationID string) *repov2.GetOperationOutcomeResponse {
	f.t.Helper()
	outcome, err := f.Outcome(f.ctx, f.account, operationID)
	f.NoError(err)
	return outcome
}

var acmeSchema = sync.OnceValue(func() []byte {
	return must(proto.Marshal(must(protosrc.Compile(context.Background(), "testdata"))))
})

func (f *fixture) register(set []byte) *docketv1.RegisterSchemaResponse {
	f.t.Helper()
	reply, err := f.Schemas.RegisterSchema(f.ctx, &docketv1.RegisterSchemaRequest{AccountId: f.account, DescriptorSet: set})
	f.NoError(err)
	return reply
}

// registerBreaking registers a schema under which earlier values may decode differently.
func (f *fixture) registerBreaking(set []byte) *docketv1.RegisterSchemaResponse {
	f.t.Helper()
	req := &docketv1.RegisterSchemaRequest{AccountId: f.account, DescriptorSet: set, AllowBreaking: true}
	reply, err := f.Schemas.RegisterSchema(f.ctx, req)
	f.NoError(err)
	return reply
}

// same compares messages by their deterministic encoding.
func (f *fixture) same(want, got proto.Message) {
	f.t.Helper()
	encoder := proto.MarshalOptions{Deterministic: true}
	if string(must(encoder.Marshal(want))) != string(must(encoder.Marshal(got))) {
		f.t.Fatalf("messages differ\nwant: %.2000s\n got: %.2000s", prototext.Format(want), prototext.Format(got))
	}
}

// fails checks an error's code and reason, and that its message has some words.
func (f *fixture) fails(err error, code codes.Code, reason repov2.Reason, words ...string) *repov2.ItemError {
	f.t.Helper()
	f.Error(err)
	failure := client.Failure(err)
	f.Equal(reason.String(), failure.GetReason().String(), "%v", err)
	f.Equal(code, status.Code(err))
	f.Equal(int32(code), failure.GetCode())
	for _, word := range words {
		f.Contains(failure.GetMessage(), word)
	}
	return failure
}

func (f *fixture) exec(sql string, args ...any) {
	f.t.Helper()
	_, err := f.db.Exec(f.ctx, sql, args...)
	f.NoError(err)
}

func (f *fixture) count(from string, args ...any) (n int) {
	f.t.Helper()
	f.NoError(f.db.QueryRow(f.ctx, `SELECT count(*) FROM `+from, args...).Scan(&n))
	return n
}

// holds checks how many revisions and events the account has.
func (f *fixture) holds(revisions int) {
	f.t.Helper()
	f.Equal(revisions, f.count(`revisions JOIN documents USING (document_id) WHERE account_id = $1`, f.account), "revisions")
	f.Equal(revisions, f.count(`(SELECT account_id FROM events UNION ALL SELECT account_id FROM feed) e WHERE account_id = $1`, f.account), "events")
}

// noStrayObjects checks that the account's live objects are exactly its referenced ones.
func (f *fixture) noStrayObjects() {
	f.t.Helper()
	f.Zero(f.count(`objects o JOIN placements p USING (object_id) WHERE account_id = $1
		AND (p.state = 'live') <> EXISTS (SELECT FROM object_references r WHERE r.object_id = o.object_id)`, f.account))
}

func (f *fixture) until(what string, holds func() bool) {
	f.t.Helper()
	for !holds() {
		select {
		case <-f.ctx.Done():
			f.t.Fatalf("gave up waiting until %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// barrier holds back every statement that touches a table.
type barrier struct {
	f     *fixture
	db    *pgxpool.Pool
	tx    pgx.Tx
	table string
}

func (f *fixture) block(db *pgxpool.Pool, table string) *barrier {
	if table == "revisions" || table == "placements" {
		f.indexed() // or the indexer would be the first to reach it
	}
	b := &barrier{f: f, db: db, tx: must(db.Begin(f.ctx)), table: table}
	f.t.Cleanup(b.lift)
	must(b.tx.Exec(f.ctx, `LOCK TABLE `+table))
	return b
}

// gate holds back only the changes of one kind that meet a condition.
func (f *fixture) gate(change, condition string) *barrier {
	f.exec(`CREATE TABLE IF NOT EXISTS gate ();
		CREATE OR REPLACE FUNCTION gated() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM gate; RETURN NULL; END';
		CREATE OR REPLACE TRIGGER gated AFTER ` + change + ` FOR EACH ROW WHEN (` + condition + `) EXECUTE FUNCTION gated()`)
	return f.block(f.db, "gate")
}

func (b *barrier) reached() {
	b.f.t.Helper()
	b.f.until("a statement waits for "+b.table, func() (waiting bool) {
		b.f.NoError(b.db.QueryRow(b.f.ctx, `
			SELECT EXISTS (SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
			WHERE NOT granted AND relation = $1::regclass AND datname = current_database())`, b.table).Scan(&waiting))
		return waiting
	})
}

func (b *barrier) lift() { _ = b.tx.Rollback(context.Background()) }

type answer struct {
	saved *repov2.SaveDocumentResponse
	err   error
}

func (f *fixture) saveLater(ctx context.Context, req *repov2.SaveDocumentRequest) <-chan answer {
	done, req := make(chan answer, 1), proto.CloneOf(req)
	go func() {
		saved, err := f.Documents.SaveDocument(ctx, req)
		done <- answer{saved, err}
	}()
	return done
}

// filesUnder leaves out a stack's own records.
func filesUnder(dir string) []string { return slices.DeleteFunc(everyFileUnder(dir), drive.IsRecord) }

func everyFileUnder(dir string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
