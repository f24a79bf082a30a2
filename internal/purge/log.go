package purge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/job"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/platform/xslices"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/object"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

const (
	logDirectory   = "purges"
	maxRecordBytes = 64 << 20
)

// formatLogName returns the name of a purge in a stack's log.
func formatLogName(r *repov2.PurgeReceipt) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(r.GetAccountId()+"\x00"+r.GetPurgeId())))
}

// writeLogRecord writes a purge's keys to the host's stack, where they outlive the database. One that is behind may be a copy, and writes nothing.
func (p *Purger) writeLogRecord(ctx context.Context, r *repov2.PurgeReceipt) error {
	own := p.stacks.GetOwnName()
	if own == backend.Postgres {
		return nil
	}
	if err := p.objects.AdvancePass(ctx, own); err != nil {
		return err
	}
	record := postgres.Encode(&repov2.PurgeReceipt{AccountId: r.GetAccountId(), PurgeId: r.GetPurgeId(), Caller: r.GetCaller(), PurgedAt: r.GetPurgedAt(), Documents: r.GetDocuments()})
	s, prefix, err := p.stacks.GetRecordPrefix(ctx, own, logDirectory)
	if err != nil {
		return object.WrapStackError(ctx, own, err)
	}
	// A sound record stands, since a restored database may know less than it says.
	key := prefix + formatLogName(r)
	logged, err := readRecord(ctx, s, key)
	if err == nil && logged == nil {
		err = s.Delete(ctx, key)
	}
	if logged == nil && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		err = s.Put(ctx, key, bytes.NewReader(record), int64(len(record)))
	}
	return object.WrapStackError(ctx, own, err)
}

// ReapplyLogs gives a database that has been restored the purges that the stacks have logged since. Only the host's own must answer.
func (p *Purger) ReapplyLogs(ctx context.Context) error {
	return p.forEachStack(ctx, func(name string) error { return p.reapplyFrom(ctx, name) })
}

// forEachStack only logs the failure of a stack other than the host's, which may be gone for good.
func (p *Purger) forEachStack(ctx context.Context, do func(name string) error) error {
	bound, err := p.stacks.ListBound(ctx)
	for _, name := range bound {
		if failure := object.WrapStackError(ctx, name, do(name)); name == p.stacks.GetOwnName() {
			err = failure
		} else if failure != nil {
			p.log.Error("a stack was left out after a restore", "cause", errs.From(failure).Code())
		}
	}
	return err
}

func (p *Purger) reapplyFrom(ctx context.Context, name string) error {
	s, prefix, err := p.stacks.GetRecordPrefix(ctx, name, logDirectory)
	if err != nil {
		return err
	}
	for key, err := range s.Keys(ctx, prefix, "") {
		var (
			known  bool
			logged *repov2.PurgeReceipt
		)
		if err == nil {
			err = p.db.Query(ctx, postgres.Into(&known), `SELECT true FROM purges WHERE log_name = $1`, key[len(prefix):])
		}
		if err == nil && !known {
			logged, err = readRecord(ctx, s, key)
		}
		switch {
		case err != nil, known:
		case logged == nil:
			p.log.Error("a record in the log of purges is damaged", "stack", name, "key", key)
		default:
			err = p.reapply(ctx, logged)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readRecord returns nil for one that is damaged, as a file that was cut short is.
func readRecord(ctx context.Context, s backend.Stack, key string) (*repov2.PurgeReceipt, error) {
	body, err := s.Get(ctx, key, 0, maxRecordBytes)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	record, err := io.ReadAll(body)
	if logged := (&repov2.PurgeReceipt{}); err == nil && proto.Unmarshal(record, logged) == nil && formatLogName(logged) == path.Base(key) {
		return logged, nil
	}
	return nil, err
}

// reapply heeds no hold or retention, since the purge has passed those of its own time.
func (p *Purger) reapply(ctx context.Context, logged *repov2.PurgeReceipt) error {
	receipt := &repov2.PurgeReceipt{
		AccountId: logged.GetAccountId(), PurgeId: logged.GetPurgeId(), Caller: logged.GetCaller(), PurgedAt: logged.GetPurgedAt(), Reason: "applied again after a restore",
	}
	jobRequest := newJobRequest(&repov2.PurgeDocumentRequest{PurgeId: logged.GetPurgeId(), Address: &repov2.NodeAddress{AccountId: logged.GetAccountId()}})
	return p.db.Transact(ctx, func(tx *postgres.Tx) error {
		if first, err := job.Insert(ctx, tx, logged.GetCaller(), jobRequest); err != nil || !first {
			return err
		}
		documents, err := catalog.LockAndReadDocuments(ctx, tx, xslices.Map(logged.GetDocuments(), (*repov2.PurgedDocument).GetAddress))
		if err != nil {
			return err
		}
		// A save since the restore is one that the purge never saw.
		documents = slices.DeleteFunc(documents, func(d *catalog.Document) bool {
			newer := !d.IsEmpty() && d.SavedAt.After(logged.GetPurgedAt().AsTime())
			if newer {
				receipt.Retained = append(receipt.Retained, &repov2.RetainedCopy{Address: d.Address})
				p.log.Error("a purged document has been saved again since the restore; delete and purge it anew", "purge", logged.GetPurgeId(), "account", logged.GetAccountId())
			}
			return newer
		})
		err = p.erase(ctx, tx, receipt, documents)
		insertReceipt(tx, receipt)
		return err
	})
}

// AcknowledgeRestore makes this database the one that its stacks follow, and returns those that had seen a newer one.
func (p *Purger) AcknowledgeRestore(ctx context.Context) (ahead []string, err error) {
	if err := p.ReapplyLogs(ctx); err != nil {
		return nil, err
	}
	err = p.forEachStack(ctx, func(name string) error {
		was, err := p.stacks.AcceptRestore(ctx, name)
		if was {
			ahead = append(ahead, name)
		}
		return err
	})
	return ahead, err
}
