// Package app builds the services of a store from its settings. It registers the projections and the kinds of job.
package app

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/docket/docket/internal/account"
	"github.com/docket/docket/internal/archive"
	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/archive/processing"
	"github.com/docket/docket/internal/auth/grant"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/export"
	"github.com/docket/docket/internal/extraction/sandbox"
	"github.com/docket/docket/internal/feed"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/maintenance"
	"github.com/docket/docket/internal/platform/config"
	"github.com/docket/docket/internal/platform/limiter"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/projection"
	"github.com/docket/docket/internal/projection/link"
	"github.com/docket/docket/internal/projection/listing"
	"github.com/docket/docket/internal/projection/rebuild"
	"github.com/docket/docket/internal/purge"
	"github.com/docket/docket/internal/retention"
	"github.com/docket/docket/internal/search"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/backend/cache"
	"github.com/docket/docket/internal/storage/backend/s3"
	"github.com/docket/docket/internal/storage/drive"
	"github.com/docket/docket/internal/storage/object"
	"github.com/docket/docket/internal/validation/concept"
	"github.com/docket/docket/internal/validation/policy"
	"github.com/docket/docket/internal/validation/schema"
)

// Config is what an App is built from.
type Config struct {
	config.Settings
	config.External
	// ConverterProgram is the program that runs as a bridge's process. If empty, it is this one.
	ConverterProgram string
	Log              *slog.Logger
}

// App has the services of one process. Only the code that starts a process uses it: each service gets what it needs
// through its constructor.
type App struct {
	DB      *postgres.DB
	Catalog *catalog.Catalog
	// Cache is nil without Redis.
	Cache   *cache.Redis
	Stacks  *drive.Stacks
	Objects *object.Store
	// ReadBytes and SaveBytes limit the buffers of reads and of writes.
	ReadBytes, SaveBytes *limiter.Limiter

	Accounts *account.Store
	Drives   *drive.Store
	Grants   *grant.Store
	Schemas  *schema.Registry
	Policies *policy.Store

	Lister      *listing.Lister
	Reader      *read.Reader
	Feed        *feed.Feed
	Indexer     *search.Indexer
	Searcher    *search.Searcher
	Projections *projection.Registry
	Rebuilder   *rebuild.Rebuilder
	Rebuilds    *rebuild.Service

	Submitter *write.Submitter
	Committer *write.Committer
	Recoverer *write.Recoverer
	Archives  *archive.Store
	Exporter  *export.Exporter
	Importer  *export.Importer

	Jobs        *job.Store
	Executor    *job.Executor
	ArchiveJobs *processing.Service
	Processor   *processing.Processor
	Retention   *retention.Store
	Purger      *purge.Purger
	Maintainer  *maintenance.Maintainer

	converters *sandbox.Pool
}

// Open connects to Postgres, migrates it, and builds the services. saves and jobs run their workflows.
func Open(ctx context.Context, c Config, saves write.Runner, jobs job.Runner) (*App, error) {
	concepts, err := concept.Mount(cmp.Or(c.ConceptSchemes, c.ConceptSchemePaths), c.MaxConceptExpansion)
	if err != nil {
		return nil, fmt.Errorf("DOCUMENT_PLATFORM_CONCEPT_SCHEMES: %w", err)
	}
	a := &App{ReadBytes: limiter.NewBufferLimiter("Read", c.BudgetBytes), SaveBytes: limiter.NewBufferLimiter("Save", c.BudgetBytes)}
	if err := a.openStorage(ctx, c); err != nil {
		a.closeStorage()
		return nil, err
	}
	a.buildAccounts()
	a.buildReads(c, concepts)
	a.buildWrites(c, concepts, saves)
	a.buildJobs(c, jobs)
	return a, nil
}

func (a *App) openStorage(ctx context.Context, c Config) (err error) {
	if c.RedisURL != "" {
		if a.Cache, err = cache.Open(c.RedisURL, c.RedisMaxBytes, c.RedisLife); err != nil {
			return fmt.Errorf("DOCKET_REDIS_URL: %w", err)
		}
	}
	if a.DB, err = postgres.Open(ctx, c.DatabaseURL, c.Log); err != nil {
		return fmt.Errorf("DOCKET_DATABASE_URL: %w", err)
	}
	a.Stacks, err = drive.OpenStacks(ctx, a.DB, drive.HostConfig{
		Kind: c.BlobStore, InlineThreshold: c.InlineThreshold, Dir: c.ObjectsDir, Cache: a.Cache,
		S3: s3.Config{
			Bucket: c.S3Bucket, Endpoint: c.S3Endpoint, CreateBucket: c.CreateBucket, Timeout: c.S3Timeout,
			Reads: a.ReadBytes, Saves: a.SaveBytes,
		},
	})
	if err != nil {
		return fmt.Errorf("%s: %w", c.DescribeStorage(), err)
	}
	a.Catalog = catalog.New(a.DB)
	a.Objects = object.NewStore(a.Catalog, a.Stacks, 2*c.StallTimeout)
	return nil
}

// DescribeStorage names the host's own stack, with the settings that configure it.
func (c Config) DescribeStorage() string {
	if c.BlobStore == backend.S3 {
		return fmt.Sprintf("the bucket %s (DOCKET_S3_BUCKET, DOCKET_S3_ENDPOINT and AWS_*)", c.S3Bucket)
	}
	return "the file stack (DOCKET_OBJECTS_DIR)"
}

func (a *App) buildAccounts() {
	a.Drives = drive.NewStore(a.DB, a.Stacks)
	a.Accounts = account.NewStore(a.DB, a.Drives)
	a.Grants = grant.NewStore(a.DB)
	a.Schemas = schema.NewRegistry(a.DB)
	a.Policies = policy.NewStore(a.DB)
}

func (a *App) buildReads(c Config, concepts *concept.Mounts) {
	a.Lister = listing.NewLister(a.DB, a.Catalog, concepts)
	a.Reader = read.NewReader(a.DB, a.Catalog, a.Objects, a.Schemas, a.Lister, a.ReadBytes, c.MaxMessageBytes)
	a.Feed = feed.New(a.DB)
	texts := search.NewTextFetcher(a.Catalog, a.Objects, c.Log)
	a.Indexer = search.NewIndexer(a.DB, a.Catalog, a.Feed, texts, c.Log)
	a.Searcher = search.NewSearcher(a.DB, a.Catalog, a.Objects, a.Reader, a.Lister, texts, a.ReadBytes, c.Log)
	a.Exporter = export.NewExporter(a.DB, a.Catalog, a.Objects)
}

func (a *App) buildWrites(c Config, concepts *concept.Mounts, runner write.Runner) {
	a.Projections = projection.NewRegistry(listing.Projection{}, link.Projection{}, entry.Projection{}, a.Indexer)
	a.Rebuilder = rebuild.NewRebuilder(a.DB, a.Catalog, a.Reader, a.Projections, c.Log)
	writes := write.Config{
		Catalog: a.Catalog, Objects: a.Objects, Schemas: a.Schemas, Policies: a.Policies, ApplyEdit: entry.Apply,
		SaveBytes: a.SaveBytes, AllowOpaque: c.AllowOpaque, Log: c.Log,
		Limits: write.Limits{
			Parts: c.MaxParts, Blobs: c.MaxBlobs, Nesting: c.MaxNesting,
			RevisionBytes: c.MaxRevisionBytes, BlobBytes: c.MaxBlobBytes, CELCost: c.MaxCELCost,
		},
	}
	attempts := &write.AttemptCache{}
	a.Submitter = write.NewSubmitter(writes, runner, attempts, c.SaveTimeout)
	a.Committer = write.NewCommitter(writes, a.DB, concepts, a.Projections, link.CountBacklinks, attempts)
	a.Recoverer = write.NewRecoverer(a.Catalog)
	a.Archives = archive.NewStore(a.DB, a.Catalog, a.Submitter, a.Reader, a.Lister, a.Drives, a.SaveBytes, c.MaxMessageBytes)
	a.Importer = export.NewImporter(a.DB, a.Catalog, a.Objects, a.Accounts, a.Schemas, a.Lister, a.Projections, a.SaveBytes)
}

func (a *App) buildJobs(c Config, runner job.Runner) {
	kinds := slices.Concat(processing.JobKinds, maintenance.JobKinds, []job.Kind{purge.JobKind, rebuild.JobKind})
	a.Jobs = job.NewStore(a.DB, runner, kinds...)
	a.Rebuilds = rebuild.NewService(a.Rebuilder, a.Lister, a.Jobs)
	a.converters = sandbox.NewPool(sandbox.Config{
		Program: c.ConverterProgram, Processes: c.BridgeProcesses, Timeout: c.BridgeTimeout, Memory: c.BridgeMemory,
		MaxInflated: c.BridgeMaxInflated, OCRLanguages: c.OCRLanguages,
	})
	a.ArchiveJobs = processing.NewService(a.DB, a.Archives, a.Jobs)
	a.Processor = processing.NewProcessor(a.Catalog, a.Objects, a.Archives, a.Reader, a.Submitter, a.Jobs, a.converters, c.Log)
	a.Retention = retention.NewStore(a.DB, a.Catalog, a.Reader, a.Lister)
	a.Purger = purge.NewPurger(a.DB, a.Catalog, a.Objects, a.Stacks, a.Jobs, a.Retention, a.Policies, a.Projections, c.Log)
	a.Maintainer = maintenance.NewMaintainer(maintenance.Config{
		ScrubInterval: c.ScrubInterval, ScrubRate: c.ScrubRate, ReconcileInterval: c.ReconcileInterval,
		StrayGrace: c.StrayGrace, MoveThreshold: c.MoveThreshold,
	}, a.DB, a.Catalog, a.Objects, a.Stacks, a.Jobs, a.Purger.ReapplyLogs, c.Log)
	a.Executor = job.NewExecutor(a.Jobs, append(a.Maintainer.NewJobHandlers(), a.Purger.NewJobHandler(), a.Rebuilds.NewJobHandler())...)
}

// Close ends the bridges' processes, and closes every connection. No call may be in progress.
func (a *App) Close() {
	a.converters.Close()
	a.Feed.Wait()
	a.closeStorage()
}

func (a *App) closeStorage() {
	if a.Stacks != nil {
		a.Stacks.Close()
	}
	if a.DB != nil {
		a.DB.Close()
	}
	if a.Cache != nil {
		a.Cache.Close()
	}
}
