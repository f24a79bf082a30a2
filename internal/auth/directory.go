package auth

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	// pollInterval is the time between two readings of the files. A change counts once two agree, so that half a write never does.
	pollInterval = 500 * time.Millisecond
	// syncInterval mends what a copy with an older file has done to the grants.
	syncInterval   = time.Minute
	syncRetryDelay = 2 * time.Second
)

// SyncGrantsFunc makes the catalog's grants those of some bindings.
type SyncGrantsFunc func(context.Context, []*docketv1.AccountBinding) (made, revoked int, err error)

// Directory is the access policy and the account bindings, as their files last held them whole.
type Directory struct {
	files          Files
	current        atomic.Pointer[snapshot]
	hasInvalidFile atomic.Bool
}

// OpenDirectory reads the files.
func OpenDirectory(files Files) (*Directory, error) {
	r := &Directory{files: files}
	source, err := files.read()
	if err == nil {
		err = r.load(source)
	}
	return r, err
}

// SyncGrants has the grants follow the bindings. A host without that file has no say in them.
func (r *Directory) SyncGrants(ctx context.Context, grants SyncGrantsFunc, log *slog.Logger) error {
	if r.files.Bindings == "" {
		return nil
	}
	made, revoked, err := grants(ctx, r.current.Load().bindings)
	switch {
	case err != nil:
		return fmt.Errorf("the grants of PROTOMOLT_ACCOUNT_BINDINGS: %w", err)
	case revoked > 0:
		log.Warn("grants that this copy's bindings do not list have been revoked", "revoked", revoked, "made", made)
	case made > 0:
		log.Info("the bindings' grants have been made", "made", made)
	}
	return nil
}

// HasInvalidFile reports whether a file has been changed to something that cannot be used.
func (r *Directory) HasInvalidFile() bool { return r.hasInvalidFile.Load() }

// WatchFiles takes up each change to the files, until the context ends.
func (r *Directory) WatchFiles(ctx context.Context, grants SyncGrantsFunc, log *slog.Logger) {
	if r.files == (Files{}) {
		return
	}
	previous, regrantAt, loggedError := r.current.Load().source, time.Now().Add(syncInterval), ""
	for ticks := time.Tick(pollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		source, err := r.files.read()
		if steady := source == previous; err == nil && !steady {
			previous = source
			continue
		}
		if err == nil && source != r.current.Load().source {
			if err = r.load(source); err == nil {
				regrantAt = time.Time{}
				log.Info("the access files have been read again")
			}
		}
		if r.hasInvalidFile.Store(err != nil); err == nil {
			loggedError = ""
		} else if loggedError != err.Error() {
			loggedError = err.Error()
			log.Error("an access file cannot be used, so both stay as they last were", "cause", loggedError)
		}
		if time.Now().Before(regrantAt) {
			continue
		}
		regrantAt = time.Now().Add(syncInterval)
		if err := r.SyncGrants(ctx, grants, log); err != nil && ctx.Err() == nil {
			regrantAt = time.Now().Add(syncRetryDelay)
			log.Error("grants are not yet as the file has them", "cause", err)
		}
	}
}

func (r *Directory) load(source fileContents) error {
	next, err := r.files.parse(source)
	if err == nil {
		r.current.Store(next)
	}
	return err
}
