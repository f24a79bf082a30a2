package processing

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/archive"
	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/document/derived"
	"github.com/docket/docket/internal/document/write"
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

// saveResults saves what has been found of some items, each in one version, and settles them. Run again, each save replays.
func (s *jobRun) saveResults(ctx context.Context, items []workItem) error {
	drafts := make([]*write.Draft, len(items))
	isUnreadable := make([]bool, len(items))
	for i, w := range items {
		switch e, err := s.buildEdit(ctx, w); {
		case err != nil:
			drafts[i], isUnreadable[i] = write.NewFailedDraft(err), !s.shouldRetry(ctx, err)
		case e != nil:
			drafts[i] = s.submitter.DraftEdit(s.job.GetActor(), *e)
		default:
			drafts[i] = write.NewFailedDraft(errNothingNew)
		}
	}
	s.submitter.SubmitAll(ctx, drafts...)
	settled := make([]job.ItemResult, len(items))
	var reports []entry.Report
	for i, w := range items {
		saved, err := drafts[i].Result()
		if err == errNothingNew { //nolint:errorlint // it is never wrapped
			err = nil
		}
		var report *entry.Report
		if err == nil {
			settled[i], report, err = s.newSuccessResult(ctx, w, saved)
		}
		if errs.IsRetryable(err) && !isUnreadable[i] {
			return errs.NewUnavailable("the store", errs.From(err).Code())
		}
		if err != nil {
			settled[i], report = s.newFailureResult(w, errs.From(err))
		}
		if report != nil {
			reports = append(reports, *report)
		}
	}
	return s.jobs.SettleItems(ctx, s.job, settled, func(tx *postgres.Tx) { entry.RecordReports(tx, s.job, reports) })
}

var errNothingNew = errs.NewInternal("nothing to save")

// buildEdit returns what there is to save of an item, or nil. A job of one entry always saves, so that its operation id has an outcome.
func (s *jobRun) buildEdit(ctx context.Context, w workItem) (*write.Edit, error) {
	info, order := w.GetEntry(), s.job.Order
	if w.Damage != nil || info.GetOriginal() == nil {
		return nil, cmp.Or(w.Damage, error(derived.ErrOriginalChanged))
	}
	e := archive.NewEdit(s.archive, &archivev1.EntryWrite{Address: info.GetAddress(), OperationId: s.job.GetOperationId(), Declared: order.GetDeclared()})
	e.Change.SourceSha256, e.Change.ClearDeclared = info.GetOriginal().GetSha256(), order.GetClearDeclared()
	var (
		hasChanges bool
		err        error
	)
	if s.job.GetKind() == job.Classify {
		e.Owner = newStepOwner("classify")
		e.Change.Evidence, err = s.examineOriginal(ctx, w)
		hasChanges = !proto.Equal(e.Change.GetEvidence(), info.GetClassification().GetEvidence())
	} else {
		e.Owner, e.Change.Bridged, err = newStepOwner("bridge"), true, checkFormat(info)
		for _, b := range s.listBridges(w) {
			staged := w.Staged[b.Name()]
			e.Change.Renditions.Blobs, e.Change.Files = append(e.Change.Renditions.Blobs, staged.GetBlobs()...), append(e.Change.Files, staged.GetFiles()...)
		}
		hasChanges = slices.ContainsFunc(e.Change.GetFiles(), func(file *storagev1.File) bool { return !hasFile(w, file) })
	}
	if order.GetEntryId() == "" {
		if e.OperationID = write.DeriveOperationID(s.job.GetActor(), &docketv1.Job{OperationId: s.job.GetOperationId(), EntryId: w.EntryID}); !hasChanges {
			return nil, err
		}
	}
	return &e, err
}

func newStepOwner(module string) *repov2.SaveOwner {
	return &repov2.SaveOwner{Owner: &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: module}}}
}

// hasFile reports whether an item's version holds a staged file already.
func hasFile(w workItem, file *storagev1.File) bool {
	return slices.ContainsFunc(w.GetRenditions(), func(r *archivev1.Rendition) bool {
		return archive.FormatKey(r) == file.GetEntry().GetBlobId() && r.GetSha256() == file.GetEntry().GetSha256() &&
			r.GetState() == archivev1.RenditionState_RENDITION_STATE_PRESENT
	})
}

func (s *jobRun) examineOriginal(ctx context.Context, w workItem) (*archivev1.Evidence, error) {
	original := w.GetEntry().GetOriginal()
	s.reportEntry(w, "", sandbox.Progress{})
	windows := &format.Windows{Size: original.GetSizeBytes()}
	read := func(into *[]byte, offset, length int64) error {
		return s.reader.ReadObjectRange(ctx, w.Ref(original), offset, length, func(piece []byte) error {
			*into = append(*into, piece...)
			return nil
		})
	}
	tail := min(windows.Size, format.TailBytes)
	err := read(&windows.Tail, windows.Size-tail, tail)
	if err == nil && tail == windows.Size {
		windows = format.NewWindows(windows.Tail)
	} else if err == nil {
		err = read(&windows.Head, 0, format.HeadBytes)
	}
	if err != nil {
		return nil, err
	}
	return windows.Examine(), nil
}

func (s *jobRun) newSuccessResult(ctx context.Context, w workItem, saved *repov2.SaveDocumentResponse) (job.ItemResult, *entry.Report, error) {
	settled := job.ItemResult{EntryID: w.EntryID, Outcome: &docketv1.EntryOutcome{Version: saved.GetAccession().GetRevision()}}
	if s.job.GetKind() == job.Classify {
		if s.job.GetEntryId() == "" {
			return settled, nil, nil
		}
		versions, err := s.archives.GetVersions(ctx, catalog.RevisionRef{Viewer: catalog.ProcessViewer, Address: saved.GetAccession().GetAddress(), Revision: saved.GetAccession().GetRevision()})
		settled.Outcome.Classification = versions[0].GetEntry().GetClassification()
		return settled, nil, err
	}
	report := &archivev1.Processing{State: archivev1.ProcessingState_PROCESSING_STATE_READY}
	isComplete := len(s.job.Order.GetBridges()) == 0
	if len(s.listBridges(w)) == 0 {
		settled.Skipped = true
		settled.Reason = "none of the job's bridges reads " + format.Name(w.GetEntry().GetClassification().GetFormat())
	}
	for _, b := range s.listBridges(w) {
		staged := w.Staged[b.Name()]
		for _, result := range staged.GetResults() {
			fresh := slices.ContainsFunc(staged.GetFiles(), func(file *storagev1.File) bool {
				name, _, _ := strings.Cut(file.GetEntry().GetBlobId(), "/")
				return name == result.GetBridge() && !hasFile(w, file)
			})
			if result.GetStatus() == produced && (!fresh || saved.GetUnchanged()) {
				result.Status = unchanged
			}
			if result.GetStatus() == failed && settled.Reason == "" {
				settled.Reason = result.GetBridge() + ": " + result.GetReason()
				report.State, report.Reason = archivev1.ProcessingState_PROCESSING_STATE_FAILED, settled.Reason
			}
			report.Results = append(report.Results, result)
			isComplete = isComplete && result.GetStatus() <= unchanged
		}
	}
	settled.Outcome.Results = report.GetResults()
	return settled, &entry.Report{EntryID: w.EntryID, Basis: entry.HashBasis(w.GetEntry()), Processing: report, Complete: isComplete}, nil
}

// newFailureResult settles an item that could not be saved. To have changed, or to be of no known format, is no fault of an entry.
func (s *jobRun) newFailureResult(w workItem, cause *errs.Error) (job.ItemResult, *entry.Report) {
	settled := job.ItemResult{EntryID: w.EntryID, Error: cause.Item, Reason: sanitizeMessage(cause.Error())}
	if cause.Detail != "" {
		s.log.Error("a job failed on an entry", "workflow", s.job.GetWorkflowId(), "cause", cause.Code())
	}
	unknown := w.GetEntry().GetClassification().GetState() == archivev1.ClassificationState_CLASSIFICATION_STATE_UNCLASSIFIED
	reason := cause.Reason()
	if reason == repov2.Reason_ORIGINAL_CHANGED || reason == repov2.Reason_SOURCE_PURGED || (reason == repov2.Reason_NO_FORMAT && unknown) {
		settled.Skipped = true
		return settled, nil
	}
	report := &archivev1.Processing{State: archivev1.ProcessingState_PROCESSING_STATE_FAILED, Reason: settled.Reason}
	return settled, &entry.Report{EntryID: w.EntryID, Basis: entry.HashBasis(w.GetEntry()), Processing: report}
}
