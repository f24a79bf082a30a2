// Package processing does the archive's jobs: it classifies and bridges entries, and saves what that gives as anyone else would.
package processing

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/docket/docket/internal/archive"
	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/extraction/sandbox"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// JobKinds are the kinds of job that a Processor works on.
var JobKinds = []job.Kind{
	{Value: job.Bridge, WorkflowType: "ArchiveJob", SingleItemWorkflowType: "BridgeEntry", Unit: "entries", Parallelism: 4, Items: entry.JobItems{}},
	{Value: job.Classify, WorkflowType: "ArchiveJob", SingleItemWorkflowType: "ClassifyEntry", Unit: "entries", Parallelism: 4, Items: entry.JobItems{}},
}

// Service starts the archive's jobs for callers.
type Service struct {
	db       *postgres.DB
	archives *archive.Store
	jobs     *job.Store
}

// NewService returns a service that records its jobs in jobs.
func NewService(db *postgres.DB, archives *archive.Store, jobs *job.Store) *Service {
	return &Service{db: db, archives: archives, jobs: jobs}
}

// StartAutomaticJobs starts a job for each archive that has originals awaiting one.
func (s *Service) StartAutomaticJobs(ctx context.Context) error {
	requests, err := entry.ListAutomaticJobs(ctx, s.db)
	for _, req := range requests {
		_, startErr := s.jobs.Start(ctx, auth.Operator, req)
		err = errors.Join(err, startErr)
	}
	return err
}

// entryRequest asks for a job on one entry.
type entryRequest interface {
	GetAddress() *archivev1.EntryAddress
	GetOperationId() string
}

// startForEntry joins the job of a request, or starts it if the entry is fit for that.
func (s *Service) startForEntry(ctx context.Context, caller *auth.Caller, req entryRequest, kind docketv1.JobKind, order *storagev1.JobOrder,
	checkEntry func(*archivev1.EntryInfo) error,
) (_ *job.Job, replayed bool, _ error) {
	address := req.GetAddress()
	if err := s.archives.AuthorizeRevision(ctx, caller, address); err != nil {
		return nil, false, err
	}
	order.EntryId = address.GetEntryId()
	asked := job.Request{Account: address.GetAccountId(), OperationID: req.GetOperationId(), Kind: kind, Archive: address.GetArchive(), Order: order}
	if earlier, err := s.jobs.Resume(ctx, caller, asked); earlier != nil || err != nil {
		return earlier, true, err
	}
	v, err := s.archives.GetLiveVersion(ctx, caller, address)
	if err != nil {
		return nil, false, err
	}
	if v.GetEntry().GetOriginal() == nil {
		return nil, false, errs.New(repov2.Reason_NO_FORMAT, "entry %q has no original", address.GetEntryId())
	}
	if err := checkEntry(v.GetEntry()); err != nil {
		return nil, false, err
	}
	started, err := s.jobs.Start(ctx, caller, asked)
	return started, false, err
}

func (s *Service) waitForResult(ctx context.Context, started *job.Job) (*job.Job, error) {
	ended, err := s.jobs.WaitUntilEnded(ctx, started)
	if err == nil && ended.GetError() != nil {
		err = &errs.Error{Item: ended.GetError()}
	}
	return ended, err
}

// Classify looks at an entry's original again.
func (s *Service) Classify(ctx context.Context, caller *auth.Caller, req *archivev1.ClassifyEntryRequest) (*archivev1.ClassifyEntryResponse, error) {
	order := &storagev1.JobOrder{Declared: req.GetDeclared(), ClearDeclared: req.GetClearDeclared()}
	j, replayed, err := s.startForEntry(ctx, caller, req, job.Classify, order, func(info *archivev1.EntryInfo) error {
		if err := format.CheckClaim(req.GetDeclared(), cmp.Or(info.GetOriginal().GetFilename(), info.GetAddress().GetEntryId())); err != nil {
			return errs.NewMalformed("declared.%v", err)
		}
		return nil
	})
	if err == nil {
		j, err = s.waitForResult(ctx, j)
	}
	if err != nil {
		return nil, err
	}
	return &archivev1.ClassifyEntryResponse{
		OperationId: j.GetOperationId(), Version: j.GetOutcome().GetVersion(), Replayed: replayed, Classification: j.GetOutcome().GetClassification(),
	}, nil
}

// Bridge derives an entry's renditions.
func (s *Service) Bridge(ctx context.Context, caller *auth.Caller, req *archivev1.BridgeEntryRequest) (*archivev1.BridgeEntryResponse, error) {
	j, replayed, err := s.startForEntry(ctx, caller, req, job.Bridge, &storagev1.JobOrder{Bridges: req.GetBridges()}, func(info *archivev1.EntryInfo) error {
		if err := cmp.Or(checkNames(req.GetBridges()), checkFormat(info)); err != nil {
			return err
		}
		f := info.GetClassification().GetFormat()
		for _, name := range req.GetBridges() {
			if len(sandbox.ListBridges(f, name)) == 0 {
				return errs.New(repov2.Reason_NO_FORMAT, "bridges: the entry is %s, which gives no %q", format.Name(f), name)
			}
		}
		return nil
	})
	if err == nil && (!req.GetNoWait() || j.GetState() != job.Running) {
		j, err = s.waitForResult(ctx, j)
	}
	if err != nil {
		return nil, err
	}
	return &archivev1.BridgeEntryResponse{
		OperationId: j.GetOperationId(), Version: j.GetOutcome().GetVersion(), Replayed: replayed, Running: j.GetState() == job.Running,
		Results: j.GetOutcome().GetResults(), WorkflowUrl: j.GetWorkflowUrl(),
	}, nil
}

func checkNames(names []string) error {
	for _, name := range names {
		if !slices.Contains(sandbox.Names, name) {
			return errs.NewMalformed("bridges: %q is not one of %s", name, strings.Join(sandbox.Names, ", "))
		}
	}
	return nil
}

func checkFormat(info *archivev1.EntryInfo) error {
	switch c := info.GetClassification(); {
	case c.GetState() == archivev1.ClassificationState_CLASSIFICATION_STATE_CONFLICTED:
		return errs.New(repov2.Reason_NO_FORMAT, "the entry is CONFLICTED: it is declared %s, which its bytes rule out (%s: %s)",
			format.Name(c.GetDeclared().GetFormat()), cmp.Or(c.GetEvidence().GetMediaType(), "unknown"), c.GetEvidence().GetBasis())
	case c.GetFormat() == format.Unknown:
		return errs.New(repov2.Reason_NO_FORMAT, "the entry is UNCLASSIFIED: %s", c.GetEvidence().GetBasis())
	}
	return nil
}

// StartForArchive starts a job on every entry of an archive, for the operator.
func (s *Service) StartForArchive(ctx context.Context, req *docketv1.StartArchiveJobRequest) (*job.Job, error) {
	_, err := s.archives.Get(ctx, auth.Operator, req.GetAccountId(), req.GetArchive())
	if err = cmp.Or(err, checkNames(req.GetBridges())); err != nil {
		return nil, err
	}
	return s.jobs.Start(ctx, auth.Operator, job.Request{
		Account: req.GetAccountId(), OperationID: req.GetOperationId(), Kind: req.GetKind(), Archive: req.GetArchive(),
		Order: &storagev1.JobOrder{Bridges: req.GetBridges(), Again: req.GetAgain(), Parallelism: req.GetParallelism()},
	})
}

// GetJob returns a job for a caller that may still read its archive, since its results may quote that.
func (s *Service) GetJob(ctx context.Context, caller *auth.Caller, key catalog.Key) (*job.Job, error) {
	found, err := s.jobs.Get(ctx, caller, key)
	if err == nil && found.GetArchive() != "" {
		_, err = s.archives.Get(ctx, caller, key.Account, found.GetArchive())
	}
	return found, err
}
