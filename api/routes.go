package api

import (
	"io/fs"
	"net/http"

	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/internal/archive"
	"github.com/docket/docket/internal/auth/signin"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/platform/config"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// Routes maps NewHTTPServer patterns to their handlers.
type Routes = map[string]http.Handler

// fileRoutes upload and download raw files.
type fileRoutes struct {
	server    *transport.Server
	submitter *write.Submitter
	reader    *read.Reader
	archives  *archive.Store
}

// NewFileRoutes returns the routes that upload and download raw files.
func NewFileRoutes(server *transport.Server, submitter *write.Submitter, reader *read.Reader, archives *archive.Store) Routes {
	files := &fileRoutes{server: server, submitter: submitter, reader: reader, archives: archives}
	return Routes{
		"POST /v1/documents:upload":  server.HandleAuthenticated(transport.Uploads, files.upload),
		"GET /v1/documents:download": server.HandleAuthenticated(transport.Downloads, files.download),
		"POST /v1/archive:upload":    server.HandleAuthenticated(transport.Uploads, files.uploadRendition),
	}
}

// consoleRoutes serve the console's pages, and sign browsers in.
type consoleRoutes struct {
	server    *transport.Server
	pageFiles fs.FS
	files     *fileRoutes
	// links and sessions are nil on a host without that way to sign in.
	links    *signin.Links
	sessions *signin.Sessions
}

// NewConsoleRoutes returns the routes of the console in pageFiles, with the gateway through which it calls services.
// links and sessions may be nil.
func NewConsoleRoutes(
	server *transport.Server, pageFiles fs.FS, services []transport.Service, reader *read.Reader, links *signin.Links, sessions *signin.Sessions,
) Routes {
	s := &consoleRoutes{
		server: server, pageFiles: pageFiles, files: &fileRoutes{server: server, reader: reader}, links: links, sessions: sessions,
	}
	return Routes{
		"GET " + ConsolePath:                  s.newPageHandler(),
		"GET " + ConsolePath + "/":            s.newPageHandler(),
		"GET /console/session":                server.HandlePublic(s.session),
		"POST /console/session/link":          server.HandlePublic(s.requireLinks(s.redeemLink)),
		"POST /console/session/ticket":        server.HandlePublic(s.requireLinks(s.issueTicket)),
		"GET /console/session/download":       server.Handle(transport.Downloads, s.requireLinks(s.downloadWithTicket)),
		"GET /console/session/login":          s.requireProvider(login),
		"GET " + config.CallbackPath:          s.requireProvider(s.finishSignIn),
		"POST /console/session/logout":        server.HandlePublic(s.logout),
		"POST " + transport.GatewayPath + "/": server.NewGateway(services, gatewayProcedures),
	}
}

// gatewayProcedures are all that a browser may call.
var gatewayProcedures = []string{
	repov2.DocumentService_GetDocument_FullMethodName, repov2.DocumentService_ReadDocument_FullMethodName,
	repov2.DocumentService_ReadBlob_FullMethodName, repov2.DocumentService_GetManifest_FullMethodName,
	repov2.DocumentService_GetSchemaDescriptor_FullMethodName, repov2.DocumentService_ListRevisions_FullMethodName,
	repov2.DocumentService_GetOperationOutcome_FullMethodName, repov2.DocumentService_DeleteDocument_FullMethodName,
	repov2.DocumentService_ListDocuments_FullMethodName, repov2.DocumentService_ListLinks_FullMethodName,
	repov2.DocumentService_ResolveLink_FullMethodName, repov2.DocumentService_ListBacklinks_FullMethodName,
	repov2.DriveService_ListDrives_FullMethodName,
	archivev1.ArchiveService_GetArchive_FullMethodName, archivev1.ArchiveService_ListArchives_FullMethodName,
	archivev1.ArchiveService_GetArchiveStats_FullMethodName, archivev1.ArchiveService_GetEntryManifest_FullMethodName,
	archivev1.ArchiveService_ReadRendition_FullMethodName, archivev1.ArchiveService_ListEntries_FullMethodName,
	archivev1.ArchiveService_ListVersions_FullMethodName,
	repov2.AccountService_ListAccounts_FullMethodName, docketv1.LifecycleService_ListHolds_FullMethodName,
	docketv1.SearchService_Search_FullMethodName,
	docketv1.JobService_ListJobs_FullMethodName, docketv1.JobService_GetJob_FullMethodName, docketv1.JobService_ListJobFailures_FullMethodName,
}
