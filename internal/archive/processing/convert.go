package processing

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/docket/docket/internal/archive/entry"
	"github.com/docket/docket/internal/document/write"
	"github.com/docket/docket/internal/extraction/sandbox"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/object"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	storagev1 "github.com/docket/docket/proto/docket/storage/v1"
)

const (
	produced  = archivev1.BridgeStatus_BRIDGE_STATUS_PRODUCED
	unchanged = archivev1.BridgeStatus_BRIDGE_STATUS_UNCHANGED
	deferred  = archivev1.BridgeStatus_BRIDGE_STATUS_DEFERRED
	failed    = archivev1.BridgeStatus_BRIDGE_STATUS_FAILED

	maxMessageBytes = 500

	// A conversion that fails by its host's fault is tried this often.
	maxConversionTries   = 3
	conversionRetryDelay = 250 * time.Millisecond
)

// runBridge stages what a bridge makes of an item, unless that has been done.
func (s *jobRun) runBridge(ctx context.Context, w workItem, b sandbox.Bridge) error {
	if w.Staged[b.Name()] != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		staged = &storagev1.Staged{}
		made   []*object.Unstaged
		report sandbox.Report
		err    error
	)
	defer func() { s.submitter.AbandonFiles(ctx, made) }()
	switch {
	case slices.ContainsFunc(w.GetRenditions(), func(r *archivev1.Rendition) bool {
		return slices.Contains(b, r.GetName()) && !r.GetBridged() && r.GetState() == archivev1.RenditionState_RENDITION_STATE_PRESENT
	}):
		report.Failure = "the entry has a rendition of that name that no bridge made; mark it DELETED first"
	case b.Name() != sandbox.OCRText || !w.Staged[sandbox.Text].GetAllText():
		report, err = s.convertWithRetries(ctx, w, b, staged, &made)
	}
	if s.shouldRetry(ctx, err) {
		return err
	} else if err != nil {
		s.log.Error("a bridge failed", "workflow", s.job.GetWorkflowId(), "bridge", b.Name(), "cause", errs.From(err).Code())
		report.Failure = errs.From(err).Error()
	}
	kept := made
	if staged.AllText = report.AllText; report.Failure != "" {
		staged.Blobs, staged.Files, kept = nil, nil, nil
	}
	staged.Results = xslices.Map(b, func(name string) *archivev1.BridgeResult { return newBridgeResult(name, b, report, len(kept)) })
	return s.jobs.StageResult(ctx, s.job, w.Item, b.Name(), staged, kept)
}

func newBridgeResult(name string, b sandbox.Bridge, report sandbox.Report, outputs int) *archivev1.BridgeResult {
	result := &archivev1.BridgeResult{Bridge: name, Status: produced, Reason: sanitizeMessage(report.Failure)}
	switch {
	case report.Deferred:
		result.Status = deferred
	case report.Failure != "":
		result.Status = failed
	case outputs == 0:
		result.Status, result.Reason = unchanged, "no page lacks its text"
	case name == b.Name():
		result.Notes = xslices.Map(report.Notes, sanitizeMessage)
	}
	return result
}

// sanitizeMessage makes a library's message fit to store. It may quote any bytes.
func sanitizeMessage(text string) string {
	return errs.Truncate(strings.ReplaceAll(text, "\x00", "\uFFFD"), maxMessageBytes)
}

// errHostFailure is the error of a report that has a HostFailure.
var errHostFailure error = errs.Literal("the converter's host failed")

// convertWithRetries is convert, tried again after a failure that the file may not have caused.
func (s *jobRun) convertWithRetries(
	ctx context.Context, w workItem, b sandbox.Bridge, staged *storagev1.Staged, made *[]*object.Unstaged,
) (report sandbox.Report, _ error) {
	_, err := backoff.Retry(ctx, func() (_ bool, err error) {
		s.submitter.AbandonFiles(ctx, *made)
		*made, staged.Blobs, staged.Files = nil, nil, nil
		if report, err = s.convert(ctx, w, b, staged, made); err != nil || report.HostFailure == "" {
			return false, backoff.Permanent(err)
		}
		s.log.Warn("a converter failed", "workflow", s.job.GetWorkflowId(), "bridge", b.Name(), "cause", report.HostFailure)
		return false, errHostFailure
	}, backoff.WithMaxTries(maxConversionTries), backoff.WithMaxElapsedTime(0),
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: conversionRetryDelay, Multiplier: 4, MaxInterval: time.Minute}))
	if err = backoff.LastError(err); errors.Is(err, errHostFailure) {
		return report, ctx.Err()
	}
	return report, err
}

func (s *jobRun) convert(ctx context.Context, w workItem, b sandbox.Bridge, staged *storagev1.Staged, made *[]*object.Unstaged) (sandbox.Report, error) {
	original, c := w.GetEntry().GetOriginal(), w.GetEntry().GetClassification()
	task := sandbox.Task{Bridge: b.Name(), Format: c.GetFormat(), MediaType: original.GetMediaType(), Declared: postgres.Encode(c.GetDeclared()), Size: original.GetSizeBytes()}
	s.reportEntry(w, b.Name(), sandbox.Progress{})
	return s.converters.Run(ctx, task, sandbox.Host{
		Read: func(ctx context.Context, offset, length int64, emit func([]byte) error) error {
			return s.reader.ReadObjectRange(ctx, w.Ref(original), offset, length, emit)
		},
		Write: func(limited context.Context, out sandbox.Output, body io.Reader) error {
			file, err := s.submitter.ReceiveFile(limited, s.drive, body)
			if file != nil {
				*made = append(*made, file)
			}
			if err != nil {
				return err
			}
			s.objects.KeepReserved(ctx, file)
			blob := entry.NewBlob(&archivev1.RenditionWrite{
				Key: &archivev1.RenditionKey{Name: out.Name, SubKey: out.SubKey}, MediaType: out.MediaType, SchemaSubject: out.SchemaSubject,
				DerivedFromSha256: original.GetSha256(),
			}, true)
			staged.Blobs, staged.Files = append(staged.Blobs, blob), append(staged.Files, write.NewFile(blob.GetBlobId(), file))
			return nil
		},
		Progress: func(p sandbox.Progress) { s.reportEntry(w, b.Name(), p) },
	})
}
