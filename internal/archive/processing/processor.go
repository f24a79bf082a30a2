package processing

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/docket/docket/internal/archive"
	"github.com/docket/docket/internal/auth"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/document/derived"
	"github.com/docket/docket/internal/document/read"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/extraction/sandbox"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/storage/drive"
	"github.com/docket/docket/internal/storage/object"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

const (
	// A worker saves the results of up to maxBatch entries together, and holds none back for much longer than batchTime.
	maxBatch  = 128
	batchTime = 2 * time.Second
)

// Processor runs the steps of the archive's jobs for workers.
type Processor struct {
	catalog    *catalog.Catalog
	objects    *object.Store
	archives   *archive.Store
	reader     *read.Reader
	submitter  *write.Submitter
	jobs       *job.Store
	converters *sandbox.Pool
	log        *slog.Logger
}

// NewProcessor returns a processor that runs bridges in converters, and saves their results through submitter.
func NewProcessor(
	cat *catalog.Catalog, objects *object.Store, archives *archive.Store, reader *read.Reader,
	submitter *write.Submitter, jobs *job.Store, converters *sandbox.Pool, log *slog.Logger,
) *Processor {
	return &Processor{
		catalog: cat, objects: objects, archives: archives, reader: reader, submitter: submitter, jobs: jobs,
		converters: converters, log: log,
	}
}

// Heartbeat is what a step is doing just now.
type Heartbeat struct {
	Job     job.Progress     `json:"job"`
	EntryID string           `json:"entry,omitempty"`
	Bridge  string           `json:"bridge,omitempty"`
	Within  sandbox.Progress `json:"progress"`
}

// Activity is one attempt of a step of a job.
type Activity struct {
	Job catalog.Key
	// MayRetry has the step return a retryable error. Without it, an entry whose original cannot be read fails.
	MayRetry bool
	Report   func(Heartbeat)
}

// jobRun is one activity's view of a job.
type jobRun struct {
	*Processor
	job      *job.Job
	archive  *archivev1.Archive
	drive    catalog.Drive
	activity Activity
}

// workItem is an item with the version that it works from.
type workItem struct {
	*job.Item
	archive.Version
}

func (p *Processor) newJobRun(ctx context.Context, activity Activity) (*jobRun, error) {
	key := activity.Job
	j, err := p.jobs.Get(ctx, auth.Operator, key)
	if err != nil {
		return nil, err
	}
	definition, err := p.archives.Get(ctx, auth.Operator, key.Account, j.GetArchive())
	if err != nil {
		return nil, err
	}
	target, err := p.catalog.FindDrive(ctx, document.Entry(key.Account, j.GetArchive(), ""), definition.GetDrive())
	if err != nil || target.Prefix == "" {
		return nil, cmp.Or(err, drive.NewNotFoundError(key.Account, definition.GetDrive()))
	}
	return &jobRun{Processor: p, job: j, archive: definition, drive: target, activity: activity}, nil
}

func (s *jobRun) takeItems(ctx context.Context, workerIndex, limit int) ([]workItem, error) {
	items, err := s.jobs.TakeItems(ctx, s.job, workerIndex, limit)
	if err != nil || len(items) == 0 {
		return nil, err
	}
	refs := xslices.Map(items, func(item *job.Item) catalog.RevisionRef {
		return catalog.RevisionRef{Viewer: catalog.ProcessViewer, Address: document.Entry(s.job.GetAccountId(), s.job.GetArchive(), item.EntryID), Revision: item.Revision, Prefetch: true}
	})
	versions, err := s.archives.TryGetVersions(ctx, refs)
	if err != nil {
		return nil, err
	}
	taken := make([]workItem, len(items))
	for i, item := range items {
		taken[i] = workItem{Item: item, Version: versions[i]}
	}
	return taken, nil
}

func (s *jobRun) listBridges(w workItem) []sandbox.Bridge {
	if s.job.GetKind() != job.Bridge || w.GetEntry().GetOriginal() == nil {
		return nil
	}
	return sandbox.ListBridges(w.GetEntry().GetClassification().GetFormat(), s.job.Order.GetBridges()...)
}

// EnqueueItems gives a job its entries.
func (p *Processor) EnqueueItems(ctx context.Context, key catalog.Key) (job.Progress, error) {
	j, err := p.jobs.Get(ctx, auth.Operator, key)
	for done := false; err == nil && !done; {
		done, err = p.jobs.EnqueueItems(ctx, j)
	}
	if err != nil {
		return job.Progress{}, err
	}
	return p.jobs.GetProgress(ctx, key)
}

// withEntry does something with the entry of a job that has only one, unless the job has ended.
func (p *Processor) withEntry(ctx context.Context, activity Activity, do func(*jobRun, workItem) error) error {
	s, err := p.newJobRun(ctx, activity)
	if err == nil && s.job.GetTotal() == 0 {
		_, err = p.jobs.EnqueueItems(ctx, s.job)
	}
	var taken []workItem
	if err == nil {
		taken, err = s.takeItems(ctx, 0, 1)
	}
	if err != nil {
		return err
	}
	if len(taken) == 0 {
		// Unless the job has ended, its entry was purged before it began.
		return p.jobs.End(ctx, s.job, job.Failed, derived.ErrOriginalChanged.Item)
	}
	return do(s, taken[0])
}

// PlanBridges names the bridges that a job of one entry has to run.
func (p *Processor) PlanBridges(ctx context.Context, activity Activity) (names []string, _ error) {
	err := p.withEntry(ctx, activity, func(s *jobRun, w workItem) error {
		names = xslices.Map(s.listBridges(w), sandbox.Bridge.Name)
		return nil
	})
	return names, err
}

// RunBridge runs one of those, and stages what it makes.
func (p *Processor) RunBridge(ctx context.Context, activity Activity, name string) error {
	return p.withEntry(ctx, activity, func(s *jobRun, w workItem) error {
		for _, b := range s.listBridges(w) {
			if b.Name() == name {
				return s.runBridge(ctx, w, b)
			}
		}
		return nil
	})
}

// SaveResults saves what a job of one entry has found, and ends it.
func (p *Processor) SaveResults(ctx context.Context, activity Activity) (job.Progress, error) {
	if err := p.withEntry(ctx, activity, func(s *jobRun, w workItem) error { return s.saveResults(ctx, []workItem{w}) }); err != nil {
		return job.Progress{}, err
	}
	return p.jobs.GetProgress(ctx, activity.Job)
}

// ProcessItems has one worker of a job process entries for about maxDuration, or until the job's controls stop that
// worker. It reports whether it has found none left to take.
func (p *Processor) ProcessItems(ctx context.Context, activity Activity, workerIndex int, maxDuration time.Duration) (isExhausted bool, _ error) {
	for size, start := 1, time.Now(); time.Since(start) < maxDuration; {
		s, err := p.newJobRun(ctx, activity)
		if err != nil {
			return false, err
		}
		progress := s.job.GetProgress()
		activity.Report(Heartbeat{Job: progress})
		if progress.Remaining() == 0 || progress.Paused || workerIndex >= progress.WorkerCount {
			return progress.Remaining() == 0, nil
		}
		quota, err := p.jobs.AcquireQuota(ctx, s.job, size)
		if err != nil {
			return false, err
		}
		if quota == 0 {
			continue
		}
		taken, err := s.takeItems(ctx, workerIndex, quota)
		if err != nil || len(taken) == 0 {
			return true, err
		}
		done, err := s.processBatch(ctx, taken)
		if err != nil {
			return false, err
		}
		// Near the end, each worker takes only its share.
		share := max(1, int(progress.Remaining())/progress.WorkerCount)
		if size = min(4*size, maxBatch, share); done < len(taken) {
			size = done
		}
	}
	return false, nil
}

// reportEntry has the next heartbeat name the entry in progress.
func (s *jobRun) reportEntry(w workItem, bridge string, within sandbox.Progress) {
	s.activity.Report(Heartbeat{Job: s.job.GetProgress(), EntryID: w.EntryID, Bridge: bridge, Within: within})
}

// shouldRetry reports whether the activity should return err, which is from the work on one entry, and run again.
func (s *jobRun) shouldRetry(ctx context.Context, err error) bool {
	return errs.IsRetryable(err) && (s.activity.MayRetry || ctx.Err() != nil)
}

// processBatch settles as many of some items as there is time for, and gives the rest back.
func (s *jobRun) processBatch(ctx context.Context, taken []workItem) (done int, _ error) {
	for start := time.Now(); done < len(taken) && (done == 0 || time.Since(start) < batchTime); done++ {
		for _, b := range s.listBridges(taken[done]) {
			if err := s.runBridge(ctx, taken[done], b); err != nil {
				return 0, err
			}
		}
	}
	if err := s.jobs.ReturnItems(ctx, s.job, xslices.Map(taken[done:], func(w workItem) *job.Item { return w.Item })); err != nil {
		return 0, err
	}
	return done, s.saveResults(ctx, taken[:done])
}
