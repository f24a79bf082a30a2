package host

import (
	"fmt"
	"maps"

	"github.com/docket/docket/api"
	"github.com/docket/docket/api/transport"
	"github.com/docket/docket/console"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/postgres"
)

// frontEnd is what a host serves to callers.
type frontEnd struct {
	server    *transport.Server
	directory *auth.Directory
	services  []transport.Service
	routes    api.Routes
}

// newFrontEnd reads the access files and the console's, and builds the services and routes of the host's profile.
func (h *Host) newFrontEnd(c Config) (*frontEnd, error) {
	directory, err := auth.OpenDirectory(auth.Files{Policy: c.PolicyFile, Bindings: c.BindingsFile})
	if err != nil {
		return nil, err
	}
	authenticators := h.newAuthenticators(c)
	callers, err := auth.NewResolver(c.Token, directory, authenticators)
	if err != nil {
		return nil, err
	}
	pageFiles, err := console.Open(c.ConsoleDir)
	if err != nil {
		return nil, fmt.Errorf("DOCUMENT_PLATFORM_CONSOLE_DIR: %w", err)
	}
	config := transport.Config{MaxMessageBytes: c.MaxMessageBytes, StallTimeout: c.StallTimeout, MarkWrite: postgres.MarkWrite}
	server, a := transport.NewServer(config, h.gate, h.monitor, callers), h.App
	f := &frontEnd{server: server, directory: directory, services: []transport.Service{
		api.NewArchiveService(a.Accounts, a.Archives, a.ArchiveJobs, c.Bounded),
		api.NewArchiveMutationService(a.Archives),
		api.NewAccountService(a.Accounts, a.Policies, a.Grants),
		api.NewSchemaService(a.Accounts, a.Schemas, a.Grants),
		api.NewGrantService(a.Accounts, a.Grants),
	}}
	if c.Bounded {
		return f, nil
	}
	f.services = append(f.services,
		api.NewDocumentService(server, a.Accounts, a.Submitter, a.Reader, a.Lister, a.Purger),
		api.NewDriveService(a.Accounts, a.Drives),
		api.NewJobService(a.Accounts, a.Jobs, a.ArchiveJobs, a.Submitter, a.Rebuilds),
		api.NewLifecycleService(a.Accounts, a.Purger, a.Retention, a.Maintainer),
		api.NewSearchService(a.Accounts, a.Searcher, a.Indexer),
		api.NewFeedService(server, a.Accounts, a.Feed),
		api.NewTransferService(a.Accounts, a.Exporter, a.Importer))
	f.routes = api.NewFileRoutes(server, a.Submitter, a.Reader, a.Archives)
	maps.Copy(f.routes, api.NewConsoleRoutes(server, pageFiles, f.services, a.Reader, authenticators.Links, authenticators.Sessions))
	return f, nil
}
