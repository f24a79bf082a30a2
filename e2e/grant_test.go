package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const withStep = staff + `
  - {principal: step, account_ids: [acme], acl_identities: [{identity: pipeline}]}
`

func (f *fixture) grant(flags ...string) string {
	f.t.Helper()
	return regexp.MustCompile(`^\S{36}`).FindString(f.docket(append([]string{"grant", "add", "step"}, flags...)...).ok())
}

func (f *fixture) grants(revoked bool) []*docketv1.Grant {
	return must(f.Grants.ListGrants(f.ctx, &docketv1.ListGrantsRequest{AccountId: f.account, IncludeRevoked: revoked})).GetGrants()
}

// hop returns a step's create at a node, which takes CORE from the document's first revision at intake.
func (f *fixture) hop(id, node string) *repov2.SaveDocumentRequest {
	req := f.request(&repov2.Document{DocId: id}, 0)
	req.Target = &repov2.SaveDocumentRequest_Address{Address: &repov2.NodeAddress{AccountId: f.account, GraphId: "g", GraphAddressId: node, DocId: id}}
	req.Writes, req.Sources = nil, []*repov2.PartSource{{Selector: core, Address: f.at(id), Revision: 1}}
	return req
}

func TestStepsWriteUnderTheirGrants(t *testing.T) {
	f := tenants(t, withStep, nil)
	step := f.as("step")
	f.save(f.request(f.ruled("d", rules{"pipeline": mayWrite, "readers": mayRead}), 0))
	f.denied(step.try(f.hop("d", "parse")), `the step "parse"`)
	revising := f.grant("--graph", "g", "--node", "parse")
	f.denied(step.try(f.hop("d", "parse")), "create")
	creating := f.grant("--graph", "g", "--node", "parse", "--create")
	f.Equal(creating, f.grant("--graph", "g", "--node", "parse", "--create"))

	first := step.save(f.hop("d", "parse")).GetAccession()
	f.Equal("step "+creating, first.GetCaller()+" "+first.GetWriterGrantId())
	f.denied(step.try(f.hop("d", "chunk")))
	posing := f.hop("d", "chunk")
	posing.Owner = first.GetOwner()
	f.denied(step.try(posing), `node "chunk"`)
	f.denied(step.try(f.request(f.ruled("d", nil), 1)), "datasource")
	anywhere := f.grant("--graph", "g", "--module", "parse", "--create")
	f.Equal(anywhere, step.save(posing).GetAccession().GetWriterGrantId())

	for _, id := range []string{creating, creating, anywhere} {
		f.Contains(f.docket("grant", "revoke", id).ok(), "revoked")
	}
	f.Equal(revising, must(step.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: first.GetAddress()})).GetAccession().GetWriterGrantId())
	f.same(first, must(f.as("reader").Manifest(f.ctx, first.GetAddress(), 1)).GetAccession())
	f.NotEqual(creating, f.grant("--graph", "g", "--node", "parse", "--create"))

	f.Len(step.grants(true), 4)
	f.Empty(f.as("reader").grants(true))
	f.Regexp(`writer +datasource files +create and revise +in force`, f.docket("grant", "ls").ok())
	f.Contains(f.docket("grant", "revoke", f.as("writer").grants(false)[0].GetGrantId()).failed(), "PROTOMOLT_ACCOUNT_BINDINGS")
	f.Contains(f.docket("grant", "revoke", revising, "--account", "other").failed(), "NOT_FOUND")
	f.Contains(f.docket("grant", "add", "step", "--graph", "intake:other", "--node", "n").failed(), "another account")
	for _, change := range []string{`UPDATE grants SET revoked_at = NULL`, `UPDATE grants SET principal = 'x' WHERE revoked_at IS NULL`, `DELETE FROM grants`} {
		f.ErrorContains(second(f.db.Exec(f.ctx, change)), "grants_")
	}
}

func TestWhatChangesWhileASaveIsStagedStopsIt(t *testing.T) {
	f := tenants(t, withStep, nil)
	step, grant := f.as("step"), f.grant("--graph", "g", "--node", "n", "--create")
	staged := func(id string) (*repov2.SaveDocumentRequest, <-chan answer, *barrier) {
		f.save(f.request(f.ruled(id, rules{"pipeline": mayRead}), 0))
		req := f.hop(id, "n")
		req.Document.ParserResults = map[string]*repov2.ParserResult{"p": {Result: f.newlyRegistered()}}
		req.Writes = []*repov2.PartWrite{{Selector: parsed, Action: put}}
		admission := f.block(f.db, "schema_types")
		pending := step.saveLater(f.ctx, req)
		admission.reached()
		return req, pending, admission
	}

	_, pending, admission := staged("closed meanwhile")
	f.save(f.request(f.ruled("closed meanwhile", nil), 1))
	admission.lift()
	f.fails((<-pending).err, codes.FailedPrecondition, repov2.Reason_SOURCE_NOT_FOUND)
	f.Equal(client.Failure(step.try(f.hop("absent", "n"))).String(), client.Failure(step.try(f.hop("closed meanwhile", "n"))).String())

	req, pending, admission := staged("revoked meanwhile")
	f.docket("grant", "revoke", grant).ok()
	admission.lift()
	f.denied((<-pending).err, "revoked")
	f.NotNil(step.outcome(req.GetOperationId()).GetNotRecorded().GetWithdrawn())
	f.holds(3)
	f.noStrayObjects()

	// A revocation waits for a commit that has passed its check, so none lands after it has returned.
	grant = f.grant("--graph", "g", "--node", "n", "--create")
	commits := f.block(f.db, "postings")
	pending = step.saveLater(f.ctx, req)
	commits.reached()
	revoke := f.docket("grant", "revoke", grant)
	f.NoError(revoke.Start())
	f.until("the revocation waits", func() bool {
		return f.count(`pg_locks l JOIN pg_database d ON d.oid = l.database WHERE locktype = 'advisory' AND NOT granted AND datname = current_database()`) == 1
	})
	commits.lift()
	f.NoError((<-pending).err)
	f.NoError(revoke.Wait())
	f.Equal(1, f.count(`revisions JOIN grants USING (grant_id) WHERE committed_at < revoked_at`))
}

func TestConnectorGrantCoversItsOwnDocuments(t *testing.T) {
	f := tenants(t, `
bindings:
  - principal: writer
    account_ids: [acme]
    acl_identities: [{identity: writers}]
    intake_writers: [{account_id: acme, datasource_id: files, connector_id: ours, allow_create: true}]
  - principal: reader
    account_ids: [acme]
    acl_identities: [{identity: writers}]
    intake_writers: [{account_id: acme, datasource_id: files}]
`, nil)
	writer, reviser := f.as("writer"), f.as("reader")
	by := func(connector, id string, expected int64) *repov2.SaveDocumentRequest {
		doc := f.ruled(id, usualRules)
		doc.Ownership.ConnectorId = connector
		return f.request(doc, expected)
	}
	f.denied(writer.try(by("", "mine", 0)), "no connector")
	f.denied(writer.try(by("theirs", "mine", 0)))
	f.denied(reviser.try(by("", "mine", 0)), "create")
	writer.docket("put", filepath.Join(f.tree(map[string]string{"mine": "x"}), "mine"), "--connector", "ours").ok()
	f.denied(writer.try(by("theirs", "mine", 1)))
	reviser.save(by("", "mine", 1))
	writer.docket("rm", "mine").ok()

	f.save(by("theirs", "theirs", 0))
	borrowed := by("theirs", "borrowed", 0)
	borrowed.Target = f.hop("borrowed", "n").GetTarget()
	from := f.save(borrowed).GetAccession().GetAddress()
	borrowed = f.request(&repov2.Document{DocId: "borrowed", Ownership: &repov2.Ownership{AccountId: f.account, ConnectorId: "ours"}}, 0)
	borrowed.Writes, borrowed.Sources = nil, []*repov2.PartSource{{Selector: core, Address: from, Revision: 1}}
	f.fails(writer.try(borrowed), codes.InvalidArgument, repov2.Reason_MALFORMED_REQUEST, "sourced CORE", `"theirs"`)
	f.denied(writer.try(by("ours", "theirs", 1)))
	f.denied(second(writer.Delete(f.ctx, &repov2.DeleteDocumentRequest{Address: f.at("theirs")})))
}

func TestCallersAndGrantsFollowTheFiles(t *testing.T) {
	f := tenants(t, staff, nil)
	writer, stranger := f.as("writer"), f.as("stranger")
	rewrite := func(path, content string) { f.NoError(os.WriteFile(path, []byte(content), 0o600)) }
	first, untouched := writer.grants(false)[0], stranger.grants(false)[0]
	f.Equal("repo-account-bindings", first.GetIssuer())
	f.Equal(first.GetGrantId(), writer.save(f.request(f.ruled("d", usualRules), 0)).GetAccession().GetWriterGrantId())

	upload := func() string {
		return f.body(f.send(writer.post("posted", []byte("x"), "operation_id=op")), http.StatusOK)
	}
	upload()

	failing := f.config
	failing.BindingsFile, failing.CertFile, failing.NoWorker = filepath.Join(f.tree(map[string]string{"none": ""}), "none"), "alone.pem", true
	f.Error(second(host.Start(f.ctx, failing)))
	f.Len(writer.grants(false), 1, "a copy that does not start revokes nothing")

	typed := f.request(f.titled("staged", "T"), 0)
	typed.Document.StructuredData = f.newlyRegistered()
	admission := f.block(f.db, "schema_types")
	pending := writer.saveLater(f.ctx, typed)
	admission.reached()
	rewrite(f.config.BindingsFile, staff[:strings.LastIndex(staff, "    intake_writers")])
	f.until("the grant is revoked", func() bool { return len(writer.grants(false)) == 0 })
	admission.lift()
	f.denied((<-pending).err, "revoked")
	f.True(writer.sees("d", 0))

	rewrite(f.config.BindingsFile, "bindings:\n  - principal: writer\n    acount_ids: [acme]\n")
	f.until("the host says so", func() bool { return strings.HasPrefix(f.readyz(f.config.HTTP.Addr().String()), "degraded\naccess: ") })
	f.True(writer.sees("d", 0))

	rewrite(f.config.BindingsFile, strings.ReplaceAll(staff, "[{identity: writers}]", "[{identity: writers}, {identity: new}]"))
	f.until("it is granted again", func() bool { return len(writer.grants(false)) == 1 })
	f.Contains(upload(), `"replayed":true`, "a retry is the same request, whatever its caller's identities are now")
	f.NotEqual(first.GetGrantId(), writer.grants(false)[0].GetGrantId())
	f.same(untouched, stranger.grants(true)[0])
	f.Equal("ok\n", f.readyz(f.config.HTTP.Addr().String()))
	f.Contains(f.log.String(), "bindings.yaml:3:5")

	rewrite(f.config.PolicyFile, policyOf("stranger"))
	f.until("the token is unknown", func() bool {
		return client.Failure(second(writer.Manifest(f.ctx, f.at("d"), 0))).GetReason() == repov2.Reason_UNAUTHENTICATED
	})
}
