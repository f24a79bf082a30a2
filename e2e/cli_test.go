package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/docket/docket/client"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// command is a run of the docket binary.
type command struct {
	*exec.Cmd
	f              *fixture
	stdout, stderr bytes.Buffer
}

func (f *fixture) command(env []string, args ...string) *command {
	c := &command{Cmd: exec.CommandContext(f.ctx, must(harness.Program("docket")), args...), f: f}
	c.Env, c.Stdout, c.Stderr = harness.Environ(env...), &c.stdout, &c.stderr
	return c
}

func (f *fixture) docket(args ...string) *command {
	return f.command([]string{"DOCKET_ADDR=" + f.config.GRPC.Addr().String(), "DOCKET_TOKEN=" + f.config.Token, "DOCKET_ACCOUNT=" + f.account}, args...)
}

func (c *command) ok() string {
	c.f.t.Helper()
	c.f.NoError(c.Run(), "%s: %s", c.Args[1:], &c.stderr)
	return c.stdout.String()
}

func (c *command) failed() string {
	c.f.t.Helper()
	c.f.Error(c.Run(), "%s: %s", c.Args[1:], &c.stdout)
	return c.stderr.String()
}

func (f *fixture) tree(files map[string]string) string {
	root := f.t.TempDir()
	for name, content := range files {
		f.NoError(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		f.NoError(os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	return root
}

func TestPutGetLogAndRm(t *testing.T) {
	f := shared(t)
	path := filepath.Join(f.tree(map[string]string{"a.txt": "one"}), "a.txt")
	putFirst := func() *command {
		return f.docket("put", path, "--op", "first", "--title", "Tides", "--type", "note", "--expires", "2030-12-31", "--meta", "k=v=w")
	}
	f.Regexp(`^created +a.txt +revision 1 +operation first`, putFirst().ok())
	f.Regexp(`^unchanged a.txt +revision 1\n`, f.docket("put", path).ok())
	f.Regexp(`^updated +a.txt +revision 2`, f.docket("put", path, "--meta", "more=1").ok())
	f.Regexp(`^replayed +a.txt +revision 1`, putFirst().ok())

	f.NoError(os.WriteFile(path, []byte("two"), 0o600))
	f.Contains(putFirst().failed(), "OPERATION_ID_REUSED")
	f.Contains(f.docket("put", path, "--expect", "1").failed(), "current revision is 2")
	f.Contains(f.docket("put", path, "--expect", "0").failed(), "REVISION_CONFLICT")
	f.Contains(f.docket("put", path, "--json").ok(), `"revision":"3","previous_revision":"2"`)
	f.Equal("two", f.docket("get", "a.txt").ok())
	f.Equal("one", f.docket("get", "a.txt", "--revision", "1").ok())
	f.Equal(map[string]string{"k": "v=w"}, f.get("a.txt", 1).GetSearchMetadata().GetMetadata())
	fields := f.get("a.txt", 0).GetSearchMetadata()
	f.Equal([]any{"Tides", "note", map[string]string{"k": "v=w", "more": "1"}}, []any{fields.GetTitle(), fields.GetDocumentType(), fields.GetMetadata()})
	f.Regexp(`(?s)Revision +3.*TYPED_VALID.*original +a.txt +3 B.*"title": "Tides"`, f.docket("show", "a.txt").ok())
	f.Regexp(`(?s)committed as revision 1.*upload/`+f.account+`/first`, f.docket("op", "first").ok())

	f.Regexp(`^deleted +a.txt +revision 4`, f.docket("rm", "a.txt", "--reason", "old", "--op", "rm").ok())
	f.Regexp(`^replayed`, f.docket("rm", "a.txt", "--reason", "old", "--op", "rm").ok())
	f.Contains(f.docket("get", "a.txt").failed(), "tombstone at revision 4")
	f.Contains(f.docket("put", path).failed(), "--revive")
	f.Regexp(`^revived +a.txt +revision 5`, f.docket("put", path, "--revive").ok())
	f.Regexp(`(?s)^REVISION.*\n5 .*\n4 .*deleted: old\n3 `, f.docket("log", "a.txt").ok())
	rows := strings.Split(strings.TrimSpace(f.docket("log", "a.txt", "--json").ok()), "\n")
	f.Len(rows, 5)
	f.True(json.Valid([]byte(rows[4])))
}

func TestFileUnderANewNameHasItsOwnType(t *testing.T) {
	f := shared(t)
	dir := f.tree(map[string]string{"a.html": "1", "b.unknown-kind": "2", "c.pdf": "2"})
	for _, file := range [][2]string{{"a.html", "text/html; charset=utf-8"}, {"b.unknown-kind", ""}, {"c.pdf", "application/pdf"}} {
		f.docket("put", filepath.Join(dir, file[0]), "--id", "d").ok()
		doc := f.get("d", 0)
		f.Equal([]string{file[1], file[1]}, []string{doc.GetBlobBag().GetBlobs()[0].GetMimeType(), doc.GetSearchMetadata().GetSourceMimeType()})
	}
}

func TestInterruptEndsAPutThatWaitsForInput(t *testing.T) {
	f := shared(t)
	waiting := f.docket("put", "-", "--id", "d")
	input := must(waiting.StdinPipe())
	f.NoError(waiting.Start())
	must(input.Write(noise(2 * mib)))
	f.NoError(waiting.Process.Signal(os.Interrupt))
	f.Error(waiting.Wait())
	f.NoError(f.ctx.Err())
	f.holds(0)
}

func TestReadmeExample(t *testing.T) {
	f := shared(t)
	f.account = "dev"
	must(f.Accounts.CreateAccount(f.ctx, &repov2.CreateAccountRequest{AccountId: f.account}))
	f.docket("schema", "push", "../examples/invoice/invoice.proto").ok()
	f.Contains(f.docket("save", "../examples/invoice/saves.json").failed(), "structured_data.total")
	f.holds(1)
}

func TestPutFromAPipeAndAtANode(t *testing.T) {
	f := shared(t)
	data, at := noise(3*mib), []string{"--graph", "g", "--node", "n"}
	piped := f.docket(append(at, "put", "-", "--id", "../../x")...)
	piped.Stdin = bytes.NewReader(data)
	piped.ok()
	f.Contains(f.docket("get", "../../x").failed(), "NOT_FOUND")

	dir := f.tree(map[string]string{"a/b/keep": ""})
	get := f.docket(append(at, "get", "../../x", "-o", "out")...)
	get.Dir = filepath.Join(dir, "a", "b")
	get.ok()
	f.Equal([]string{filepath.Join(get.Dir, "keep"), filepath.Join(get.Dir, "out")}, filesUnder(dir), "an id never becomes a path")
	f.Equal(digest(data), digest(must(os.ReadFile(filepath.Join(get.Dir, "out")))))
	f.Contains(f.docket(append(at, "get", "../../x", "-o", dir)...).failed(), "is a folder")
}

func TestPutOfATree(t *testing.T) {
	f := shared(t)
	files := map[string]string{"empty": "", "sub/한글, \"é\".pdf": "pdf", "sub/large": string(noise(mib)), "gone": "x", "esc\x1b[2J": "x"}
	root := f.tree(files)
	f.NoError(os.Rename(f.tree(map[string]string{"docket-dev.lock": "", "env": "DOCKET_TOKEN=secret"}), filepath.Join(root, "data")))
	f.NoError(os.Symlink(filepath.Join(root, "data", "env"), filepath.Join(root, "link")))
	f.NoError(os.WriteFile(filepath.Join(root, "bad\xc3"), nil, 0o600))

	first := f.docket("put", root)
	f.Contains(first.failed(), "not valid UTF-8")
	f.Contains(first.stdout.String(), "5 stored, 0 unchanged, 2 skipped, 1 failed")
	f.NotContains(first.stdout.String(), "\x1b")
	for name, content := range files {
		f.Equal(digest([]byte(content)), digest(f.download(name)), name)
	}
	for _, secret := range []string{"data", "data/env", "link"} {
		f.Contains(f.docket("put", filepath.Join(root, secret)).failed(), "data folder")
	}

	f.NoError(os.Remove(filepath.Join(root, "bad\xc3")))
	f.NoError(os.WriteFile(filepath.Join(root, "sub/한글, \"é\".pdf"), []byte("PDF"), 0o600))
	f.docket("rm", "gone").ok()
	again := f.docket("put", root)
	f.Contains(again.failed(), "gone was not stored")
	f.Contains(again.stdout.String(), "1 stored, 3 unchanged, 2 skipped, 1 failed")
	f.holds(7)
}

func TestFileThatChangesWhileItIsSentIsNotStored(t *testing.T) {
	f := shared(t)
	path := filepath.Join(f.tree(map[string]string{"log": string(noise(mib))}), "log")
	file := must(os.Open(path))
	defer file.Close()
	_, err := f.PutFile(f.ctx, f.at("log"), file, client.PutOptions{Progress: func(int) { f.NoError(os.Truncate(path, 2*mib)) }})
	f.ErrorContains(err, "changed while")
	f.holds(0)
}

func TestSchemaPushAndSave(t *testing.T) {
	f := shared(t)
	save := func(id string, total int) string {
		return fmt.Sprintf(`{"operation_id": "op-%s", "use_datasource_id": "files", "expected": {"none": true},
			"writes": [{"selector": {"part": "DOCUMENT_PART_CORE"}, "action": "WRITE_ACTION_PUT"}],
			"document": {"doc_id": %[1]q, "ownership": {"account_id": %q, "datasource_id": "files"}, "structured_data": {`+invoice+`, "total": %d}}}`,
			id, f.account, total)
	}
	dir := f.tree(map[string]string{
		"one.json":     save("one", 10),
		"stream.json":  save("a", 1) + "\n" + save("bad", 0) + "\n" + save("b", 1),
		"windows.json": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("[" + save("c", 1) + ",\r\n" + save("d", 1) + "]")),
		"broken.json":  save("e", 1) + "\n{,}",
		"typo.json":    strings.Replace(save("f", 1), "total", "totl", 1),
		"bad.proto":    "syntax = \"proto3\";\nmessage {",
		"set.binpb":    string(acmeSchema()),
	})
	in := func(name string) string { return filepath.Join(dir, name) }
	f.Contains(f.docket("save", in("one.json")).failed(), "docket schema push")
	f.Contains(f.docket("schema", "push", in("bad.proto")).failed(), "bad.proto:2:")
	f.Contains(f.docket("schema", "push", "testdata/acme/v1/invoice.proto").ok(), "acme.v1.Line")
	for _, folder := range []string{".", "testdata", "testdata/acme", "testdata/acme/v1"} {
		f.Contains(f.docket("schema", "push", folder).ok(), "unchanged", "one schema has one digest, however it is named")
	}
	f.Contains(f.docket("schema", "push", in("set.binpb")).ok(), "unchanged")
	f.Regexp(`acme.v1.Invoice +[0-9a-f]{64}`, f.docket("schema", "ls").ok())

	f.Regexp(`^saved +one +revision 1 +operation op-one +TYPED_VALID`, f.docket("save", in("one.json")).ok())
	f.Contains(f.docket("save", in("one.json"), "--json").ok(), `"replayed":true`)
	f.Regexp(`stream.json:4: operation op-bad: VALIDATION_FAILED: structured_data.total: .*\[int64.gt\](?s:.*)1 of 3`, f.docket("save", in("stream.json")).failed())
	f.Contains(f.docket("op", "op-bad", "--json").ok(), `"field_path":"structured_data.total","rule_id":"int64.gt"`)
	f.docket("save", in("windows.json")).ok()
	f.Contains(f.docket("save", in("broken.json")).failed(), "broken.json:4:")
	f.Contains(f.docket("save", in("typo.json")).failed(), `unknown field "totl"`)
	f.holds(6)
}

func TestAccountCommands(t *testing.T) {
	f := shared(t)
	id := f.account + "-2"
	f.Regexp(`(?s)intake: .* on the file stack.*pipeline`, f.docket("account", "create", id, "--name", "Second").ok())
	f.Regexp(id+` .* Second`, f.docket("account", "ls").ok())
	f.Equal("Second", must(f.Accounts.GetAccount(f.ctx, &repov2.GetAccountRequest{AccountId: id})).GetAccount().GetDisplayName())
	f.Contains(f.docket("put", "testdata", "--account", "nobody").failed(), `account "nobody" does not exist`)
}

func TestCommandsSayWhatToDoNext(t *testing.T) {
	f := shared(t)
	address := "DOCKET_ADDR=" + f.config.GRPC.Addr().String()
	f.Contains(f.command(nil, "show", "d").failed(), `run "docket dev"`)
	f.Contains(f.command([]string{address, "DOCKET_TOKEN=wrong", "DOCKET_ACCOUNT=a"}, "show", "d").failed(), "Set DOCKET_TOKEN")
	f.Contains(f.docket("show", "\xff").failed(), "not valid UTF-8")
	f.Contains(f.docket("put", "testdata", "--meta", "k=\xe9").failed(), "--meta")
	f.Contains(f.docket("put", "cli_test.go", "--id", "").failed(), "--id is empty")
	f.NotContains(f.docket("put", "no\x1b[31m\u202efile").failed(), "\x1b")
	f.Contains(f.docket("get").failed(), "usage: docket get ID")
	f.Contains(f.docket("put", "testdata", "--expires", "01/02/2030").failed(), "2030-12-31")

	// The token in .docket/env belongs to the store named there.
	elsewhere := f.command([]string{address}, "show", "d")
	elsewhere.Dir = f.tree(map[string]string{".docket/env": "DOCKET_ADDR=127.0.0.1:1\nDOCKET_TOKEN=" + token + "\nDOCKET_ACCOUNT=a\n"})
	elsewhere.Args = append(elsewhere.Args, "--account", f.account)
	f.Contains(elsewhere.failed(), "there is no token")
}
