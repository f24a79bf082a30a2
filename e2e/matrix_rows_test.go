package e2e

import (
	"crypto/rand"

	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// stored returns an entry that exists if the document of that id does.
func (m *matrix) stored(id string) *archivev1.EntryAddress {
	if _, err := m.EntryManifest(m.ctx, m.entry(id), 1); err != nil && m.sees(id, 1) {
		req := m.setting(id, "original", "content")
		req.Write.OperationId = "entry-" + id
		must(m.PutEntry(m.ctx, req))
	}
	return m.entry(id)
}

type rpcRow struct {
	want    answers
	request func(id string) proto.Message
}

func (m *matrix) rpcs() map[string]rpcRow {
	const a = "acme"
	fixed := func(req proto.Message) func(string) proto.Message { return func(string) proto.Message { return req } }
	grant := &docketv1.CreateGrantRequest{AccountId: a, Principal: "step", GraphId: "g", ModuleId: "m"}
	listServices := &grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}
	return map[string]rpcRow{
		"DocumentService.SaveDocument": {forWriters, func(id string) proto.Message { return m.request(m.ruled(id, usualRules), 1) }},
		"DocumentService.SaveDocuments": {forWriters, func(id string) proto.Message {
			return &repov2.SaveDocumentsRequest{Save: m.request(m.ruled(id, usualRules), 1)}
		}},
		"DocumentService.ReadDocuments": {forReaders, func(id string) proto.Message {
			return &repov2.ReadDocumentsRequest{Read: &repov2.ReadDocumentRequest{Address: m.at(id)}}
		}},
		"DocumentService.ListDocuments": {forReaders, func(id string) proto.Message {
			return &repov2.ListDocumentsRequest{AccountId: a, Filter: &repov2.DocumentFilter{DocId: &id}}
		}},
		"DocumentService.ListLinks":     {forReaders, func(id string) proto.Message { return &repov2.ListLinksRequest{Address: m.at(id)} }},
		"DocumentService.ListBacklinks": {forReaders, func(id string) proto.Message { return &repov2.ListBacklinksRequest{Address: m.at(id)} }},
		"DocumentService.ResolveLink": {forReaders, func(id string) proto.Message {
			return &repov2.ResolveLinkRequest{Address: m.at(id), FieldPath: "structured_data.see"}
		}},
		"DocumentService.UploadDocument": {forWriters, func(id string) proto.Message {
			header := m.header(id, 1, &repov2.Blob{})
			header.InlineData = []byte("new")
			return &repov2.UploadDocumentRequest{Frame: &repov2.UploadDocumentRequest_Header{Header: header}}
		}},
		"DocumentService.DeleteDocument": {forWriters, func(id string) proto.Message {
			return &repov2.DeleteDocumentRequest{OperationId: rand.Text(), Address: m.at(id), ExpectedRevision: 1}
		}},
		"DocumentService.GetOperationOutcome": {answers{anonymous, anonymous, unbound, hidden, hidden, hidden, served, served},
			func(id string) proto.Message {
				return &repov2.GetOperationOutcomeRequest{AccountId: a, OperationId: id}
			}},
		"DocumentService.GetDocument":   {forReaders, func(id string) proto.Message { return &repov2.GetDocumentRequest{Address: m.at(id)} }},
		"DocumentService.ReadDocument":  {forReaders, func(id string) proto.Message { return &repov2.ReadDocumentRequest{Address: m.at(id), Revision: 1} }},
		"DocumentService.ReadBlob":      {forReaders, func(id string) proto.Message { return &repov2.ReadBlobRequest{Address: m.at(id)} }},
		"DocumentService.GetManifest":   {forReaders, func(id string) proto.Message { return &repov2.GetManifestRequest{Address: m.at(id)} }},
		"DocumentService.ListRevisions": {forReaders, func(id string) proto.Message { return &repov2.ListRevisionsRequest{Address: m.at(id)} }},
		"DocumentService.GetSchemaDescriptor": {forReaders, func(id string) proto.Message {
			return &repov2.GetSchemaDescriptorRequest{Address: m.at(id), DescriptorSha256: m.schema}
		}},

		"AccountService.CreateAccount": {forHost,
			func(id string) proto.Message { return &repov2.CreateAccountRequest{AccountId: id} }},
		"AccountService.GetAccount":      {forBound, fixed(&repov2.GetAccountRequest{AccountId: a})},
		"AccountService.ListAccounts":    {forKnown, fixed(&repov2.ListAccountsRequest{})},
		"AccountService.SetIngestPolicy": {forOperator, fixed(&repov2.SetIngestPolicyRequest{AccountId: a, Policy: &repov2.IngestPolicy{}})},
		"AccountService.GetIngestPolicy": {forGranted, fixed(&repov2.GetIngestPolicyRequest{AccountId: a})},
		"DriveService.CreateDrive":       {forOperator, func(id string) proto.Message { return &repov2.CreateDriveRequest{AccountId: a, Name: id} }},
		"DriveService.GetDrive":          {forBound, fixed(&repov2.GetDriveRequest{AccountId: a, Name: "intake"})},
		"DriveService.ListDrives":        {forBound, fixed(&repov2.ListDrivesRequest{AccountId: a})},

		"SchemaService.RegisterSchema": {forOperator, fixed(&docketv1.RegisterSchemaRequest{AccountId: a, DescriptorSet: m.compile(`message Other {}`)})},
		"SchemaService.GetSchema":      {forGranted, fixed(&docketv1.GetSchemaRequest{AccountId: a, TypeName: "acme.v1.Invoice"})},
		"SchemaService.ListSchemas":    {forGranted, fixed(&docketv1.ListSchemasRequest{AccountId: a})},
		"GrantService.CreateGrant":     {forOperator, fixed(grant)},
		"GrantService.RevokeGrant": {forOperator,
			fixed(&docketv1.RevokeGrantRequest{AccountId: a, GrantId: must(m.Grants.CreateGrant(m.ctx, grant)).GetGrant().GetGrantId()})},
		"GrantService.ListGrants":          {forBound, fixed(&docketv1.ListGrantsRequest{AccountId: a})},
		"GrantService.GetCaller":           {forKnown, fixed(&docketv1.GetCallerRequest{})},
		"JobService.ListPendingOperations": {forOperator, fixed(&docketv1.ListPendingOperationsRequest{AccountId: a})},
		"JobService.ListOperations":        {forOperator, fixed(&docketv1.ListOperationsRequest{AccountId: a})},
		"JobService.RebuildCatalog":        {forOperator, fixed(&docketv1.RebuildCatalogRequest{AccountId: a})},
		"JobService.WithdrawOperation": {forOperator, func(id string) proto.Message {
			return &docketv1.WithdrawOperationRequest{AccountId: a, OperationId: id}
		}},

		"JobService.StartArchiveJob": {forOperator, fixed(&docketv1.StartArchiveJobRequest{AccountId: a, Archive: box, Kind: docketv1.JobKind_JOB_KIND_CLASSIFY})},
		"JobService.ListJobs":        {forOperator, fixed(&docketv1.ListJobsRequest{AccountId: a})},
		"JobService.GetJob":          {forStarter, fixed(&docketv1.GetJobRequest{AccountId: a, OperationId: m.job})},
		"JobService.ListJobFailures": {forStarter, fixed(&docketv1.ListJobFailuresRequest{AccountId: a, OperationId: m.job})},
		"JobService.PauseJob":        {forOperator, fixed(&docketv1.PauseJobRequest{AccountId: a, OperationId: m.job})},
		"JobService.ResumeJob":       {forOperator, fixed(&docketv1.ResumeJobRequest{AccountId: a, OperationId: m.job})},
		"JobService.UpdateJob":       {forOperator, fixed(&docketv1.UpdateJobRequest{AccountId: a, OperationId: m.job})},
		"JobService.CancelJob":       {forOperator, fixed(&docketv1.CancelJobRequest{AccountId: a, OperationId: m.job})},
		"JobService.RetryJob":        {forOperator, fixed(&docketv1.RetryJobRequest{AccountId: a, OperationId: m.job})},

		"DocumentService.PurgeDocument": {forPurgers, func(id string) proto.Message { return purgeOf(m.at(id)) }},
		"LifecycleService.GetPurge":     {forOperator, fixed(&docketv1.GetPurgeRequest{AccountId: a, PurgeId: m.purged})},
		"LifecycleService.ListPurges":   {forOperator, fixed(&docketv1.ListPurgesRequest{AccountId: a})},
		"LifecycleService.PlaceHold": {forOperator, func(id string) proto.Message {
			return &docketv1.PlaceHoldRequest{AccountId: a, Reason: "r", Target: &docketv1.HoldTarget{Target: &docketv1.HoldTarget_Address{Address: m.at(id)}}}
		}},
		"LifecycleService.ReleaseHold":        {forPurgers, fixed(&docketv1.ReleaseHoldRequest{AccountId: a, Everywhere: true})},
		"LifecycleService.ListHolds":          {forOperator, fixed(&docketv1.ListHoldsRequest{AccountId: a})},
		"LifecycleService.ExtendRetention":    {forOperator, fixed(&docketv1.ExtendRetentionRequest{AccountId: a})},
		"LifecycleService.StartFsck":          {forHost, fixed(&docketv1.StartFsckRequest{})},
		"LifecycleService.StartReconcile":     {forHost, fixed(&docketv1.StartReconcileRequest{})},
		"LifecycleService.StartMove":          {forOperator, fixed(&docketv1.StartMoveRequest{AccountId: a, FromStack: "file"})},
		"LifecycleService.AcknowledgeRestore": {forHost, fixed(&docketv1.AcknowledgeRestoreRequest{})},

		"SearchService.Search": {forReaders, func(id string) proto.Message {
			m.indexed()
			return &docketv1.SearchRequest{AccountId: a, Query: "t", Filter: &repov2.DocumentFilter{DocId: &id}}
		}},
		"SearchService.GetIndexStatus":  {forOperator, fixed(&docketv1.GetIndexStatusRequest{AccountId: a})},
		"FeedService.Watch":             {forBound, fixed(&docketv1.WatchRequest{AccountId: a, NoFollow: true, FromNow: true})},
		"TransferService.ExportAccount": {forOperator, fixed(&docketv1.ExportAccountRequest{AccountId: a})},
		"TransferService.ExportDocuments": {forHost, func(id string) proto.Message {
			return &docketv1.ExportDocumentsRequest{Ranges: []*docketv1.RevisionRange{{Address: m.at(id), Through: 1}}}
		}},
		"TransferService.CompareDocuments": {forHost, fixed(&docketv1.CompareDocumentsRequest{})},
		"TransferService.ImportAccount":    {forHost, fixed(&docketv1.ImportAccountRequest{AccountId: a})},
		"TransferService.ImportDocuments":  {answers{anonymous, anonymous, adminOnly, adminOnly, adminOnly, adminOnly, adminOnly, "MALFORMED_REQUEST"}, fixed(&docketv1.ImportDocumentsRequest{})},

		"ArchiveService.CreateArchive": {forOperator, func(id string) proto.Message {
			return &archivev1.CreateArchiveRequest{Archive: &archivev1.Archive{AccountId: a, Name: id}}
		}},
		"ArchiveService.UpdateArchive":   {forOperator, fixed(&archivev1.UpdateArchiveRequest{AccountId: a, Archive: box})},
		"ArchiveService.GetArchive":      {forArchive, fixed(&archivev1.GetArchiveRequest{AccountId: a, Archive: box})},
		"ArchiveService.ListArchives":    {forBound, fixed(&archivev1.ListArchivesRequest{AccountId: a})},
		"ArchiveService.GetArchiveStats": {forArchive, fixed(&archivev1.GetArchiveStatsRequest{AccountId: a, Archive: box})},
		"ArchiveService.ListEntries":     {forArchive, fixed(&archivev1.ListEntriesRequest{AccountId: a, Archive: box})},
		"ArchiveService.GetEntry":        {forReaders, func(id string) proto.Message { return &archivev1.GetEntryRequest{Address: m.stored(id)} }},
		"ArchiveService.ReadRendition":   {forReaders, func(id string) proto.Message { return &archivev1.ReadRenditionRequest{Address: m.stored(id)} }},
		"ArchiveService.ListVersions":    {forReaders, func(id string) proto.Message { return &archivev1.ListVersionsRequest{Address: m.stored(id)} }},
		"ArchiveService.GetEntryManifest": {forReaders, func(id string) proto.Message {
			return &archivev1.GetEntryManifestRequest{Address: m.stored(id), Version: 1}
		}},
		"ArchiveService.PutEntry":   {forAdders, func(string) proto.Message { return m.setting(rand.Text(), "original", "new") }},
		"ArchiveService.PutEntries": {forKnown, fixed(&archivev1.PutEntriesRequest{})},
		"ArchiveService.UploadRendition": {forAdders, func(string) proto.Message {
			header := &archivev1.UploadRenditionHeader{Write: &archivev1.EntryWrite{Address: m.entry(rand.Text())}}
			return &archivev1.UploadRenditionRequest{Frame: &archivev1.UploadRenditionRequest_Header{Header: header}}
		}},
		"ArchiveService.ClassifyEntry":       {forEditors, func(id string) proto.Message { return &archivev1.ClassifyEntryRequest{Address: m.stored(id)} }},
		"ArchiveService.BridgeEntry":         {forEditors, func(id string) proto.Message { return &archivev1.BridgeEntryRequest{Address: m.stored(id)} }},
		"ArchiveMutationService.DeleteEntry": {forEditors, func(id string) proto.Message { return &archivev1.DeleteEntryRequest{Address: m.stored(id)} }},
		"ArchiveMutationService.DeleteRendition": {forNobody, func(string) proto.Message {
			return &archivev1.DeleteRenditionRequest{Address: m.entry("bad"), Rendition: &archivev1.RenditionKey{}, OperationId: rand.Text()}
		}},
		"ArchiveMutationService.PruneVersions": {forNobody, func(string) proto.Message {
			return &archivev1.PruneVersionsRequest{Address: m.entry("bad"), OperationId: rand.Text()}
		}},
		"ArchiveMutationService.GetArchiveMutation": {answers{anonymous, anonymous, unbound, hidden, hidden, hidden, served, served}, func(id string) proto.Message {
			return &archivev1.GetArchiveMutationRequest{AccountId: a, OperationId: "entry-" + m.stored(id).GetEntryId()}
		}},

		"ServerReflection.ServerReflectionInfo": {forKnown, fixed(listServices)},
		"Health.Check":                          {forAll, fixed(&emptypb.Empty{})},
		"Health.List":                           {forAll, fixed(&emptypb.Empty{})},
		"Health.Watch":                          {forAll, fixed(&emptypb.Empty{})},
	}
}
