package e2e

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// devFixture is the account "dev" of a `docket dev` that the test owns.
type devFixture struct {
	*fixture
	*harness.Dev
	// home is the folder that holds .docket.
	home string
}

func newDev(t *testing.T, settings ...string) *devFixture {
	d := &devFixture{fixture: bareFixture(t), home: t.TempDir()}
	d.account = "dev"
	d.start(settings...)
	return d
}

func (d *devFixture) data() string { return filepath.Join(d.home, ".docket") }

func (d *devFixture) start(settings ...string) {
	running, err := harness.StartDev(d.ctx, d.data(), settings...)
	d.NoError(err)
	s := &store{Client: must(running.Client()), db: must(pgxpool.New(d.ctx, running.Env["DOCKET_DATABASE_URL"]))}
	d.Dev, d.store = running, s
	d.t.Cleanup(func() {
		_ = s.Close()
		s.db.Close()
		_ = running.Stop(syscall.SIGINT)
	})
}

// run runs a client command that finds the store by .docket/env alone.
func (d *devFixture) run(args ...string) *command {
	c := d.command(nil, args...)
	c.Dir = d.home
	return c
}

func (d *devFixture) page(path string) string {
	return d.body(d.send(must(http.NewRequestWithContext(d.ctx, http.MethodGet, path, nil))), http.StatusOK)
}

func TestDevFromStartToStop(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	visitor := d.browser()
	var session string
	for range 2 {
		links := len(signInLinks(d.Dev))
		d.Contains(d.body(visitor.visit(signInLinks(d.Dev)[links-1]), http.StatusOK), "<html")
		_, code, _ := strings.Cut(signInLinks(d.Dev)[links-1], "#code=")
		session = d.body(visitor.postTo(d.Env["DOCKET_HTTP_URL"]+"/console/session/link", linkCodeHeader, code), http.StatusOK)
		d.until("the next link is printed", func() bool { return len(signInLinks(d.Dev)) > links })
	}
	sessionURL := d.Env["DOCKET_HTTP_URL"] + "/console/session"
	d.Contains(d.body(visitor.getFrom(sessionURL, linkSessionHeader, session), http.StatusOK), "operator")
	d.body(visitor.getFrom(sessionURL, "Authorization", "Bearer wrong"), http.StatusServiceUnavailable)
	d.until("the default log level shows the failure", func() bool {
		return strings.Contains(d.Output.String(), `level=WARN msg="authentication failed" count=1`)
	})
	d.Equal(os.FileMode(0o600), must(os.Stat(filepath.Join(d.data(), "env"))).Mode())
	for _, name := range []string{"DOCKET_ADDR", "DOCKET_HTTP_URL", "DOCKET_TEMPORAL_UI_URL"} {
		d.Contains(d.Output.String(), d.Env[name])
	}
	d.NotContains(d.Output.String(), d.Env["DOCKET_TOKEN"])

	tree := must(filepath.Abs(cmp.Or(os.Getenv("DOCKET_SAMPLES"), "../proto")))
	files := filesUnder(tree)
	d.Greater(len(files), 10)
	d.Contains(d.run("put", tree).ok(), fmt.Sprintf("%d stored, 0 unchanged, 0 skipped, 0 failed", len(files)))

	d.run("put", files[0], "--id", "single", "--op", "seen in the UI").ok()
	ui := d.Env["DOCKET_TEMPORAL_UI_URL"]
	workflow := "/namespaces/docket/workflows/" + url.PathEscape("upload/dev/seen in the UI")
	d.Contains(d.run("op", "seen in the UI").ok(), ui+workflow)
	d.Contains(d.page(ui+workflow), "<html")
	d.until("the UI lists the workflow", func() bool {
		return strings.Contains(d.page(ui+"/api/v1/namespaces/docket/workflows"), "seen in the UI")
	})
	var payloads []byte
	for _, match := range regexp.MustCompile(`"data": ?"([^"]+)"`).FindAllStringSubmatch(d.page(ui+"/api/v1"+workflow+"/history?waitNewEvent=true"), -1) {
		payloads = append(payloads, must(base64.StdEncoding.DecodeString(match[1]))...)
	}
	d.Regexp(`"ActivityType":"Admit".*"ActivityType":"Commit"`, string(payloads))

	free := []string{"dev", "--grpc", ":0", "--http", ":0", "--temporal-ui", ":0"}
	d.Contains(d.run(free...).failed(), fmt.Sprintf("another docket dev (process %d) is already running", d.Pid))
	for _, flag := range []string{"--grpc", "--http", "--temporal-ui"} {
		d.Regexp(d.Env["DOCKET_ADDR"]+" is already in use.*"+flag, d.run(append(free, "--data", "second", flag, d.Env["DOCKET_ADDR"])...).failed())
	}
	d.Contains(d.run(append(free, "--data", "second", "--http", "0.0.0.0:0")...).failed(), "not a loopback address")
	d.Contains(d.run(append(free, "--data", d.tree(map[string]string{"env": "mine"}))...).failed(), "would be overwritten")
	for _, setting := range []string{"PROTOMOLT_API_TOKEN= ", "DOCUMENT_PLATFORM_BLOB_STORE=redis", "DOCUMENT_PLATFORM_READ_BUDGET_BYTES=1GB"} {
		d.Contains(d.command([]string{setting}, append(free, "--data", t.TempDir())...).failed(), strings.Split(setting, "=")[0])
	}

	before := d.Env
	d.Error(d.Stop(syscall.SIGKILL))
	d.start()
	d.Equal(before["DOCKET_TOKEN"], d.Env["DOCKET_TOKEN"])
	for _, path := range files {
		d.True(bytes.Equal(must(os.ReadFile(path)), []byte(d.run("get", must(filepath.Rel(tree, path))).ok())), path)
	}

	d.NoError(d.Stop(syscall.SIGINT), "%s", d.Output)
	d.NoFileExists(filepath.Join(d.data(), "env"))
	for _, env := range []map[string]string{before, d.Env} {
		for _, name := range []string{"DOCKET_ADDR", "DOCKET_HTTP_URL", "DOCKET_DATABASE_URL", "DOCKET_TEMPORAL_ADDR", "DOCKET_TEMPORAL_UI_URL"} {
			_, err := net.Dial("tcp", regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(env[name]))
			d.ErrorIs(err, syscall.ECONNREFUSED, name)
		}
	}
}

func TestKillAtEachStepOfASave(t *testing.T) {
	t.Parallel()
	settings := []string{"DOCKET_RECOVERY_INTERVAL=1s", "DOCKET_STALL_TIMEOUT=6s"}
	d := newDev(t, settings...)
	data := noise(2 * mib)
	workflows := func() {
		db := must(pgxpool.New(d.ctx, databaseURL(d.Dev, "temporal")))
		t.Cleanup(db.Close)
		d.block(db, "executions")
	}
	reaches := func(state, id string) {
		d.until(id+" is "+state, func() bool { return d.count(`operations WHERE doc_id = $1 AND state = $2`, id, state) == 1 })
	}
	// Each step holds the save at one point with a table lock, and returns once it is there.
	for i, step := range []struct {
		name string
		hold func(id string, finish func())
	}{
		{"streaming", func(string, func()) {
			d.until("a key is reserved", func() bool { return d.count(`placements WHERE state = 'reserved'`) == 1 })
		}},
		{"staging", func(_ string, finish func()) { b := d.block(d.db, "objects"); finish(); b.reached() }},
		{"starting", func(id string, finish func()) { workflows(); finish(); reaches("staged", id) }},
		{"admitting", func(_ string, finish func()) { b := d.block(d.db, "schema_types"); finish(); b.reached() }},
		{"committing", func(_ string, finish func()) { b := d.block(d.db, "postings"); finish(); b.reached() }},
		{"committed", func(id string, finish func()) {
			b := d.block(d.db, "postings")
			finish()
			b.reached()
			workflows()
			b.lift()
			reaches("committed", id)
		}},
	} {
		header := d.header(step.name, 0, &repov2.Blob{})
		header.Save.Document.StructuredData = d.newlyRegistered()
		operation := header.GetSave().GetOperationId()
		first := d.open(d.ctx, header).data(data)
		step.hold(step.name, func() { d.NoError(first.CloseSend()) })
		before := d.outcome(operation).GetCommitted().GetAccession()
		d.Error(d.Stop(syscall.SIGKILL))

		d.start(settings...)
		d.LessOrEqual(d.count(`revisions`), i+1, step.name)
		retried, err := d.Upload(d.ctx, header, bytes.NewReader(data))
		d.NoError(err, step.name)
		d.Equal(int64(1), retried.GetAccession().GetRevision())
		if step.name == "committed" {
			d.True(retried.GetReplayed())
			d.same(before, retried.GetAccession())
			workflow := d.Env["DOCKET_TEMPORAL_UI_URL"] + "/api/v1/namespaces/docket/workflows/" + url.PathEscape("upload/dev/"+operation)
			d.until("the workflow has run again", func() bool { return strings.Contains(d.page(workflow), "STATUS_COMPLETED") })
		}
		d.True(bytes.Equal(data, d.download(step.name)))
		d.holds(i + 1)
	}
	d.until("recovery has cleared up", func() bool { return d.count(`placements WHERE state <> 'live'`) == 0 })
	d.Len(filesUnder(filepath.Join(d.data(), "objects")), 6)
	d.Zero(d.count(`operations WHERE state = 'staged'`))
	d.noStrayObjects()
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestLargeBodyStreamsInBoundedMemory(t *testing.T) {
	t.Parallel()
	const size = 768 * mib
	d := newDev(t)
	growth, err := d.MemoryGrowth(func() error {
		put, get := d.run("put", "-", "--id", "large"), d.run("get", "large", "-o", os.DevNull)
		put.Stdin = io.LimitReader(zeros{}, size)
		return cmp.Or(put.Run(), get.Run())
	})
	d.NoError(err)
	d.Equal(int64(size), d.manifest(d.at("large"), 0).GetBlobs()[0].GetSizeBytes())
	d.Less(growth, int64(size/4))
}
