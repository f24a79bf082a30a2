package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func unknownBytes(data []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, 999, protowire.BytesType), data)
}

func (f *fixture) tryDrive(req *repov2.CreateDriveRequest) (*repov2.Drive, error) {
	req.AccountId = f.account
	reply, err := f.Drives.CreateDrive(f.ctx, req)
	return reply.GetDrive(), err
}

func (f *fixture) createDrive(req *repov2.CreateDriveRequest) *repov2.Drive {
	f.t.Helper()
	drive, err := f.tryDrive(req)
	f.NoError(err)
	return drive
}

// onDrive returns a save of one raw file.
func (f *fixture) onDrive(drive, id string, data []byte) *repov2.SaveDocumentRequest {
	req := f.request(withFiles(f.doc(id, `{}`), &repov2.Blob{BlobId: "original", Data: data}), 0)
	req.Drive = drive
	return req
}

// placed returns the stack and key of the account's object of some size.
func (f *fixture) placed(size int) (place string) {
	f.t.Helper()
	f.NoError(f.db.QueryRow(f.ctx, `
		SELECT coalesce(stack || ' ' || key, 'inline') FROM objects JOIN placements USING (object_id) WHERE account_id = $1 AND size = $2`,
		f.account, size).Scan(&place))
	return place
}

func TestDrivesDecideWhereBytesGo(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	f.createDrive(&repov2.CreateDriveRequest{Name: "roomy", InlineThresholdBytes: proto.Int64(200_000), Prefix: "a/b/"})
	f.createDrive(&repov2.CreateDriveRequest{Name: "never inline", Stack: "file", InlineThresholdBytes: proto.Int64(0), Prefix: "all"})
	f.createDrive(&repov2.CreateDriveRequest{Name: "rows", Stack: "postgres"})
	for _, save := range []struct {
		drive string
		size  int
		place string
	}{
		{"", 65_536, "^inline"}, {"", 65_537, "^file "}, {"roomy", 200_000, "^inline"}, {"roomy", 200_001, "^file a/b/documents/"},
		{"never inline", 0, "^file all/"}, {"never inline", 1, "^file all/"}, {"rows", 3*mib + 1, "^inline"},
	} {
		for door, send := range []func(id string, data []byte){
			func(id string, data []byte) { f.save(f.onDrive(save.drive, id, data)) },
			func(id string, data []byte) {
				f.body(f.send(f.post(id, data, "drive="+url.QueryEscape(save.drive))), http.StatusOK)
			},
			func(id string, data []byte) {
				header := f.header(id, 0, &repov2.Blob{})
				header.Save.Drive = save.drive
				must(f.open(f.ctx, header).data(data).finish())
			},
		} {
			id, data := fmt.Sprint(save.size, " by ", door), noise(save.size)
			send(id, data)
			f.True(bytes.Equal(data, f.download(id)), id)
			f.get(id, 0)
		}
		f.Equal(3, f.count(`objects JOIN placements USING (object_id) WHERE size = $1 AND coalesce(stack || ' ' || key, 'inline') ~ $2`, save.size, save.place), save)
	}
	f.fails(f.try(f.onDrive("absent", "d", noise(1))), codes.NotFound, repov2.Reason_NOT_FOUND, `"absent"`)
}

func TestNewestDriveOfATypeIsItsDefault(t *testing.T) {
	f := shared(t)
	f.file("old", noise(100_001))
	intake := f.createDrive(&repov2.CreateDriveRequest{Name: "landing", DriveType: repov2.DriveType_DRIVE_TYPE_INTAKE, Prefix: "landing"})
	hops := f.createDrive(&repov2.CreateDriveRequest{Name: "hops", DriveType: repov2.DriveType_DRIVE_TYPE_PIPELINE, Prefix: "hops"})
	custom := f.createDrive(&repov2.CreateDriveRequest{Name: "other"})
	f.False(custom.GetIsDefault())
	f.Equal(repov2.DriveType_DRIVE_TYPE_CUSTOM, custom.GetDriveType())

	f.file("new", noise(100_002))
	file := filepath.Join(f.tree(map[string]string{"a": string(noise(100_003))}), "a")
	f.docket("put", file, "--graph", "g", "--node", "n").ok()
	f.Regexp("^file landing/", f.placed(100_002))
	f.Regexp("^file hops/", f.placed(100_003))
	f.Equal(digest(noise(100_001)), digest(f.download("old")))
	account := must(f.Accounts.GetAccount(f.ctx, &repov2.GetAccountRequest{AccountId: f.account})).GetAccount()
	f.same(&repov2.Account{Drives: []*repov2.Drive{intake, hops}}, &repov2.Account{Drives: account.GetDrives()})

	var names []string
	for page := (&repov2.ListDrivesResponse{}); len(names) == 0 || page.GetNextPageToken() != ""; {
		page = must(f.Drives.ListDrives(f.ctx, &repov2.ListDrivesRequest{AccountId: f.account, PageSize: 2, PageToken: page.GetNextPageToken()}))
		for _, drive := range page.GetDrives() {
			names = append(names, fmt.Sprint(drive.GetName(), " ", drive.GetIsDefault()))
		}
	}
	f.Equal([]string{"hops true", "intake false", "landing true", "other false", "pipeline false"}, names)
	f.same(custom, must(f.Drives.GetDrive(f.ctx, &repov2.GetDriveRequest{DriveId: custom.GetDriveId()})).GetDrive())
}

func TestPostgresDriveRefusesWhatIsTooLarge(t *testing.T) {
	t.Parallel()
	f := own(t, func(c *host.Config) { c.BlobStore, c.ObjectsDir = "postgres", "" })
	const limit = 64 * mib
	data := noise(limit + 1)
	f.NoError(f.stream("largest", data[:limit]))
	f.Equal(data[limit-9:limit], must(f.readRange("largest", limit-9, 9)))

	stated := f.open(f.ctx, f.header("d", 0, &repov2.Blob{SizeBytes: proto.Int64(limit + 1)}))
	f.fails(stated.err, codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, "67108864", "Postgres")
	f.fails(f.stream("d", data), codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, "67108864")
	f.createDrive(&repov2.CreateDriveRequest{Name: "tiny", Stack: "postgres", InlineThresholdBytes: proto.Int64(1000)})
	f.fails(f.try(f.onDrive("tiny", "d", data[:1001])), codes.InvalidArgument, repov2.Reason_LIMIT_EXCEEDED, "1000")
	f.fails(second(f.tryDrive(&repov2.CreateDriveRequest{Name: "files", Stack: "file"})), codes.FailedPrecondition, repov2.Reason_DRIVE_UNUSABLE, "DOCKET_OBJECTS_DIR")
	f.holds(1)
}

func TestBytesPastTheStatedSizeAreNotStored(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	for _, stated := range []int64{10, 100_000} {
		_, err := f.open(f.ctx, f.header("d", 0, &repov2.Blob{SizeBytes: &stated})).data(noise(2 * mib)).finish()
		f.fails(err, codes.FailedPrecondition, repov2.Reason_UPLOAD_MISMATCH, "2097152")
	}
	files := filesUnder(f.config.ObjectsDir)
	f.Len(files, 1)
	f.Len(must(os.ReadFile(files[0])), 100_000)
	f.Zero(f.count(`objects`))
}

func TestBadDrivesAreRefusedByName(t *testing.T) {
	f := shared(t)
	closed := "http://" + harness.Loopback(must(harness.Ports(1))[0])
	for word, req := range map[string]*repov2.CreateDriveRequest{
		"stack":            {Stack: "redis"},
		"bucket":           {Bucket: "s3://b", Endpoint: closed},
		"DOCKET_S3_BUCKET": {Stack: "s3", Endpoint: closed},
		"prefix":           {Prefix: "a/../../b"},
		"slashes":          {Prefix: "/etc"},
		"endpoint":         {Bucket: "b", Endpoint: "http://key:SECRET@127.0.0.1"},
		"credentials_ref":  {Bucket: "b", Endpoint: closed, CredentialsRef: "key:SECRET"},
		"for the s3 stack": {Stack: "file", Bucket: "b"},
		"cannot be 0":      {Stack: "postgres", InlineThresholdBytes: proto.Int64(0)},
		"inline_threshold": {InlineThresholdBytes: proto.Int64(1 << 30)},
	} {
		req.Name = "d"
		failure := f.fails(second(f.tryDrive(req)), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, word)
		f.NotContains(failure.String(), "SECRET")
	}
	f.fails(second(f.tryDrive(&repov2.CreateDriveRequest{Name: "intake"})), codes.AlreadyExists, repov2.Reason_DRIVE_EXISTS)
	f.fails(second(f.tryDrive(&repov2.CreateDriveRequest{Name: "d", Bucket: "absent", Endpoint: versity.Endpoint})),
		codes.FailedPrecondition, repov2.Reason_DRIVE_UNUSABLE, "the bucket does not exist")
	f.fails(second(f.tryDrive(&repov2.CreateDriveRequest{Name: "d", Bucket: "b", Endpoint: closed})), codes.Unavailable, repov2.Reason_UNAVAILABLE, "refused")
	f.fails(second(f.Drives.CreateDrive(f.ctx, &repov2.CreateDriveRequest{AccountId: "absent", Name: "d"})), codes.NotFound, repov2.Reason_NOT_FOUND)
	f.fails(second(f.Drives.ListDrives(f.ctx, &repov2.ListDrivesRequest{AccountId: "absent"})), codes.NotFound, repov2.Reason_NOT_FOUND)
	f.fails(second(f.Drives.GetDrive(f.ctx, &repov2.GetDriveRequest{DriveId: uuid.NewString()})), codes.NotFound, repov2.Reason_NOT_FOUND)
	f.fails(second(f.Drives.GetDrive(f.ctx, &repov2.GetDriveRequest{Name: "intake"})), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST)
	f.Equal(2, f.count(`drives WHERE account_id = $1`, f.account))
}

func TestTwoBucketsWithTheirOwnKeys(t *testing.T) {
	const red, blue, renewed = "red-SECRET", "blue-SECRET", "renewed-SECRET"
	t.Setenv("BLUE_ACCESS_KEY_ID", "blue")
	t.Setenv("BLUE_SECRET_ACCESS_KEY", blue)
	f := own(t, func(c *host.Config) { c.S3Endpoint = versity.Endpoint })
	setProfile := func(secret string) {
		profile := "[red]\r\naws_access_key_id = red\r\naws_secret_access_key = " + secret + "\r\n"
		f.NoError(os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte(profile), 0o600))
	}
	setProfile(red)
	for user, secret := range map[string]string{"red": red, "blue": blue} {
		f.NoError(versity.Admin("create-user", "--access", user, "--secret", secret, "--role", "user"))
		f.NoError(versity.Admin("create-bucket", "--bucket", user+"-bucket", "--owner", user))
	}
	f.Contains(f.docket("drive", "create", "crossed", "--bucket", "red-bucket", "--credentials-ref", "env:BLUE").failed(), "refuses the credentials")
	f.Contains(f.docket("drive", "create", "unset", "--bucket", "red-bucket", "--credentials-ref", "env:GREEN").failed(), "GREEN_ACCESS_KEY_ID")
	f.Contains(f.docket("drive", "create", "odd", "--inline-threshold", "lots").failed(), "--inline-threshold")
	f.Contains(f.docket("drive", "create", "odd", "--type", "cold").failed(), "--type")
	f.docket("drive", "create", "red", "--bucket", "red-bucket", "--credentials-ref", "profile:red", "--prefix", "r").ok()
	f.docket("drive", "create", "blue", "--bucket", "blue-bucket", "--credentials-ref", "env:BLUE", "--inline-threshold", "1KiB").ok()
	f.Regexp(`(?s)blue +custom +s3-\w+ +1.0 KiB +blue-bucket\nintake +intake \(default\) +file +64 KiB`, f.docket("drive", "ls").ok())
	f.Regexp(`(?s)Bucket +red-bucket.*Prefix +r\n.*Credentials +profile:red`, f.docket("drive", "show", "red").ok())

	files := map[string]string{"red": string(noise(6 * mib)), "blue": string(noise(2000))}
	root := f.tree(files)
	for name, content := range files {
		f.docket("put", filepath.Join(root, name), "--drive", name).ok()
		keys := f.keys(name + "-bucket")
		f.Len(keys, 1)
		f.Equal(digest([]byte(content)), digest(must(os.ReadFile(inBucket(name+"-bucket", keys[0])))))
		f.Equal(digest([]byte(content)), digest(f.download(name)))
	}

	f.NoError(versity.Admin("update-user", "--access", "red", "--secret", renewed))
	f.fails(second(f.readRange("red", 0, 1)), codes.Unavailable, repov2.Reason_UNAVAILABLE)
	f.Regexp(`^degraded\nstack s3-\w+: it [^\n]*\n$`, f.readyz(f.config.HTTP.Addr().String()))
	f.Len(f.download("blue"), 2000)
	setProfile(renewed)
	f.Len(f.download("red"), 6*mib)

	f.Equal([]string{"stacks"}, f.tablesWith("profile:red"))
	f.Empty(f.tablesWith("SECRET"))
	f.NotContains(f.log.String(), "SECRET")
}
