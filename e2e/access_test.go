package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func (f *fixture) denied(err error, words ...string) {
	f.t.Helper()
	f.False(f.fails(err, codes.PermissionDenied, repov2.Reason_WRITE_DENIED, words...).GetRecorded())
}

func TestCurrentRulesGovernEveryRevision(t *testing.T) {
	for name, adjust := range map[string]func(*host.Config){"warm": nil, "cold": withoutWorker} {
		t.Run(name, func(t *testing.T) {
			f := tenants(t, staff, adjust)
			if f.config.NoWorker {
				f.startWorker()
			}
			callers := map[string]*fixture{}
			for _, name := range []string{"stranger", "denied", "reader", "writer"} {
				callers[name] = f.as(name)
			}
			revision := int64(0)
			seenBy := func(names string) {
				f.t.Helper()
				revision++
				for name, caller := range callers {
					for _, number := range []int64{0, 1, revision} {
						f.Equal(strings.Contains(names, name), caller.sees("d", number), "%s at revision %d of %d", name, number, revision)
					}
				}
			}
			f.save(f.request(f.ruled("d", nil), revision))
			seenBy("")
			f.save(f.request(f.ruled("d", rules{"Public": mayRead}), revision))
			seenBy("stranger denied reader writer")
			f.save(f.request(f.ruled("d", rules{"public": mayWrite, "writers": mayNot}), revision))
			seenBy("stranger reader")
			f.save(f.request(f.ruled("d", rules{"readers": mayWrite, "public": mayNot}), revision))
			seenBy("")
			f.save(f.request(f.ruled("d", usualRules), revision))
			seenBy("reader writer")

			// A save that leaves CORE alone, a tombstone, and a revival keep them.
			f.save(f.request(withFiles(f.doc("d", `{}`), &repov2.Blob{BlobId: "x", Data: []byte("x")}), revision, blobs))
			seenBy("reader writer")
			must(callers["writer"].Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at("d")}))
			seenBy("reader writer")
			_, err := callers["stranger"].Get(f.ctx, &repov2.GetDocumentRequest{Address: f.at("d")})
			f.fails(err, codes.NotFound, repov2.Reason_NOT_FOUND)
			callers["stranger"].denied(callers["stranger"].try(f.request(f.ruled("d", rules{"public": mayRead}), 0)), "access rules")
			callers["writer"].save(f.request(withFiles(f.doc("d", `{}`), &repov2.Blob{BlobId: "x", Data: []byte("y")}), revision, blobs))
			seenBy("reader writer")

			// They come with a sourced CORE, and go with an emptied one.
			back := f.request(f.doc("d", `{}`), revision)
			back.Writes, back.Sources = nil, []*repov2.PartSource{{Selector: core, Address: f.at("d"), Revision: 3}}
			f.save(back)
			seenBy("stranger reader")
			emptied := f.request(f.doc("d", `{}`), revision)
			emptied.Writes[0].Action = empty
			f.save(emptied)
			seenBy("")
		})
	}
}

func TestReadingIsNotWriting(t *testing.T) {
	f := tenants(t, staff, nil)
	f.save(f.request(f.ruled("d", rules{"public": mayRead}), 0))
	writer := f.as("writer")
	for _, expected := range []int64{0, 1, 7} {
		f.denied(writer.try(f.request(f.ruled("d", usualRules), expected)), "access rules")
	}
	elsewhere := f.request(f.titled("d", "T"), 0)
	elsewhere.Target, elsewhere.Document.Ownership.DatasourceId = &repov2.SaveDocumentRequest_UseDatasourceId{UseDatasourceId: "mail"}, "mail"
	f.denied(writer.try(elsewhere), `"mail"`)
	f.holds(1)
	f.Equal(1, f.count(`operations`), "a refusal writes nothing")

	// A refused body is never asked for.
	conn := f.rawUpload("d", tokenOf("reader"), 10*mib, "Expect: 100-continue\r\n")
	f.Equal(http.StatusForbidden, must(http.ReadResponse(bufio.NewReader(conn), nil)).StatusCode)
	reader := f.as("reader")
	f.Contains(f.body(f.send(reader.post("new", noise(10*mib))), http.StatusForbidden), "WRITE_DENIED")
	f.Contains(f.body(f.send(f.as("outsider").post("new", noise(10*mib))), http.StatusForbidden), "ACCOUNT_NOT_BOUND")
	f.denied(reader.open(f.ctx, f.header("new", 0, &repov2.Blob{})).err)
	f.Empty(filesUnder(f.config.ObjectsDir))
}

func TestOutcomesAndReplaysAreAuthorized(t *testing.T) {
	f := tenants(t, staff, nil)
	writer, stranger := f.as("writer"), f.as("stranger")
	unknown := func(caller *fixture, id string) {
		f.t.Helper()
		f.same(&repov2.GetOperationOutcomeResponse{
			OperationId: id, Outcome: &repov2.GetOperationOutcomeResponse_NotRecorded{NotRecorded: &repov2.NotRecorded{}},
		}, caller.outcome(id))
	}

	// Over gRPC the rules are those that were sent. Their sender is not left in doubt about its own save.
	closed := f.request(f.ruled("closed", nil), 0)
	writer.save(closed)
	f.False(writer.sees("closed", 0))
	f.True(writer.save(closed).GetReplayed())
	f.NotNil(writer.outcome(closed.GetOperationId()).GetCommitted())
	unknown(stranger, closed.GetOperationId())
	f.fails(stranger.try(closed), codes.AlreadyExists, repov2.Reason_OPERATION_ID_REUSED)

	header := f.header("d", 0, &repov2.Blob{Checksum: digest([]byte("x"))})
	header.Save.Document.Ownership = f.ruled("d", usualRules).GetOwnership()
	must(writer.open(f.ctx, header).data([]byte("x")).finish())
	f.NotNil(writer.open(f.ctx, header).first.GetReplayed())
	f.fails(stranger.open(f.ctx, header).err, codes.AlreadyExists, repov2.Reason_OPERATION_ID_REUSED)

	// A rejection quotes what was sent, so it is its sender's alone.
	rejected := f.request(f.ruled("d", usualRules), 1)
	rejected.Document.StructuredData = &anypb.Any{TypeUrl: "type.googleapis.com/secret.Type"}
	f.fails(f.try(rejected), codes.FailedPrecondition, repov2.Reason_SCHEMA_MISSING)
	unknown(writer, rejected.GetOperationId())
	rejected.OperationId = "the writer's"
	f.fails(writer.try(rejected), codes.FailedPrecondition, repov2.Reason_SCHEMA_MISSING)
	f.NotNil(writer.outcome(rejected.GetOperationId()).GetRejected())

	f.save(f.request(f.ruled("d", rules{"readers": mayRead}), 1))
	f.denied(writer.open(f.ctx, header).err)
	f.denied(writer.try(rejected))
	f.denied(second(writer.Outcome(f.ctx, f.account, header.GetSave().GetOperationId())))
}

func TestUploadsOpenWhatTheyCreateToTheirCaller(t *testing.T) {
	f := tenants(t, staff, nil)
	writer, stranger, reader := f.as("writer"), f.as("stranger"), f.as("reader")
	for range 2 {
		f.body(f.send(writer.post("posted", []byte("one"), "operation_id=op")), http.StatusOK)
	}
	f.Regexp(`READ +writers\nWRITE +writers\n$`, writer.docket("access", "posted").ok())
	f.False(stranger.sees("posted", 0))

	root := f.tree(map[string]string{"small": "one", "large": string(noise(mib))})
	stranger.docket("put", root).ok()
	f.Equal("one", stranger.docket("get", "small").ok())
	f.Contains(stranger.docket("access", "large").ok(), "principal:stranger")
	f.Contains(writer.docket("get", "small").failed(), "NOT_FOUND")
	f.Contains(writer.docket("put", filepath.Join(root, "small")).failed(), "WRITE_DENIED")
	f.docket("put", filepath.Join(root, "small"), "--id", "the operator's").ok()
	f.Contains(f.docket("access", "the operator's").ok(), "only the operator")

	// A new revision keeps the rules, and adds none for its writer.
	f.Regexp(`revision 2(?s:.*)READ +READERS\nWRITE +writers\nDENY +x`,
		stranger.docket("access", "small", "--read", "READERS", "--write", "writers", "--deny", "x").ok())
	f.Contains(stranger.docket("access", "small", "--read", "readers").ok(), "unchanged")
	f.body(f.send(f.as("denied").post("small", []byte("two"), "expected_revision=2")), http.StatusOK)
	f.NotContains(reader.docket("access", "small").ok(), "example.com")
	f.Equal("two", reader.docket("get", "small").ok())
	f.Regexp(`Caller +denied, under grant [0-9a-f-]{36}`, reader.docket("show", "small").ok())
	f.Contains(reader.docket("access", "small", "--write", "readers").failed(), "WRITE_DENIED")
	f.Contains(writer.docket("access", "small", "--remove", "nobody").failed(), "no rule names")
	f.Contains(writer.docket("access", "small", "--read", "y", "--deny", "Y").failed(), "two things")
	writer.docket("access", "small", "--remove", "readers", "--read", "principal:stranger").ok()
	f.False(reader.sees("small", 1))
	f.Contains(stranger.docket("rm", "small").failed(), "WRITE_DENIED")
	writer.docket("rm", "small").ok()
	f.Contains(writer.docket("access", "small", "--json").ok(), `{"identity":"writers","access":"ACCESS_WRITE"}`)

	// A deleted document's revisions can still be closed to someone, here by a principal's name.
	f.True(f.as("denied").sees("small", 1))
	writer.docket("access", "small", "--deny", "principal:denied").ok()
	f.False(f.as("denied").sees("small", 1))
	f.True(f.manifest(f.at("small"), 0).GetAccession().GetTombstone())
}

func TestScopedCallersSeeOnlyTheirAccounts(t *testing.T) {
	f := tenants(t, staff, nil)
	drive := f.createDrive(&repov2.CreateDriveRequest{Name: "d", Prefix: "MARKER"})
	writer, outsider := f.as("writer"), f.as("outsider")
	listed := must(writer.Accounts.ListAccounts(f.ctx, &repov2.ListAccountsRequest{PageSize: 1}))
	f.Equal("acme 1 ", fmt.Sprint(listed.GetAccounts()[0].GetAccountId(), " ", listed.GetTotalCount(), " ", listed.GetNextPageToken()))
	f.Zero(must(f.as("unbound").Accounts.ListAccounts(f.ctx, &repov2.ListAccountsRequest{})).GetTotalCount())
	for _, account := range []string{"other", "absent"} {
		_, err := writer.Accounts.GetAccount(f.ctx, &repov2.GetAccountRequest{AccountId: account})
		f.fails(err, codes.PermissionDenied, repov2.Reason_ACCOUNT_NOT_BOUND, account)
	}

	byID := func(caller *fixture, id string) string {
		reply, err := caller.Drives.GetDrive(f.ctx, &repov2.GetDriveRequest{DriveId: id})
		return strings.ReplaceAll(fmt.Sprint(reply, client.Failure(err)), id, "ID")
	}
	f.Equal(byID(outsider, uuid.NewString()), byID(outsider, drive.GetDriveId()))
	f.Contains(byID(f, drive.GetDriveId()), "MARKER")
	f.Contains(byID(writer, drive.GetDriveId()), "DRIVE_TYPE_CUSTOM")
	f.NotContains(byID(writer, drive.GetDriveId())+writer.docket("drive", "ls", "--json").ok()+listed.String(), "prefix")
	f.Regexp(`(?s)Principal +writer\nAccount +acme.*Identity +writers\nWrites +datasource files in acme`, writer.docket("whoami").ok())
}
