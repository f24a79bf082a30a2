package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const jobEntries = 10_000

// archiveJob kills the whole store, and so its worker, once a third of the entries are done. One caller saves documents during the rest.
func archiveJob(ctx context.Context, scratch string) error {
	return withStore(ctx, scratch, func(s *store) error {
		if err := s.fillArchive(ctx, filepath.Join(scratch, "tree")); err != nil {
			return err
		}
		saves := 0
		save := func(ctx context.Context) error {
			saves++
			return s.save(ctx, saveOf(numbered(saves), 0, core))
		}
		idle, err := latencyOver(ctx, 5*time.Second, save)
		if err != nil {
			return err
		}
		start := time.Now()
		job, err := s.StartArchiveJob(ctx, &docketv1.StartArchiveJobRequest{AccountId: account, Archive: archive, Kind: docketv1.JobKind_JOB_KIND_BRIDGE})
		if err == nil {
			job, err = s.awaitProgress(ctx, job, jobEntries/3)
		}
		if err != nil {
			return err
		}
		fmt.Printf("  %.0f entries/s until the kill\n", float64(job.GetSucceeded())/time.Since(start).Seconds())
		if err := s.crash(ctx); err != nil {
			return err
		}
		restarted := time.Now()
		if job, err = s.awaitProgress(ctx, job, jobEntries/2); err != nil {
			return err
		}
		fmt.Printf("  half done %.1f s after the restart\n", time.Since(restarted).Seconds())
		busy, err := latencyOver(ctx, 3*time.Second, save)
		if err == nil {
			job, err = s.Job(ctx, account, job.GetOperationId())
		}
		if err != nil {
			return err
		} else if job.GetState() != docketv1.JobState_JOB_STATE_RUNNING {
			return errors.New("the job ended before the saves did")
		}
		fmt.Printf("  a save takes %.1f ms beside the job, and %.1f ms alone\n", busy, idle)
		if job, err = s.AwaitJob(ctx, job, nil); err != nil {
			return err
		}
		fmt.Printf("  %d of %d bridged in %.1f s\n", job.GetSucceeded(), job.GetTotal(), time.Since(start).Seconds())
		return s.checkBridgedOnce(ctx)
	})
}

// fillArchive stores small files of each kind but scans.
func (s *store) fillArchive(ctx context.Context, root string) error {
	err, random := errors.Join(os.Mkdir(root, 0o700), s.createArchive(ctx)), rand.New(rand.NewPCG(1, 2))
	for n := 0; err == nil && n < jobEntries; n++ {
		var content bytes.Buffer
		kind := fileKinds[n%(len(fileKinds)-1)]
		kind.write(&content, kind.small, random)
		err = os.WriteFile(filepath.Join(root, fmt.Sprint(n, kind.name)), content.Bytes(), 0o600)
	}
	if err != nil {
		return err
	}
	start := time.Now()
	_, err = s.command(ctx, "archive", "put", archive, root)
	fmt.Printf("  docket archive put: %.0f files/s\n", jobEntries/time.Since(start).Seconds())
	return err
}

// awaitProgress returns a job once it has ended, or done so many entries.
func (s *store) awaitProgress(ctx context.Context, job *docketv1.Job, done int64) (_ *docketv1.Job, err error) {
	for err == nil && job.GetSucceeded() < done && job.GetState() == docketv1.JobState_JOB_STATE_RUNNING {
		time.Sleep(100 * time.Millisecond)
		job, err = s.Job(ctx, account, job.GetOperationId())
	}
	return job, err
}

func (s *store) checkBridgedOnce(ctx context.Context) error {
	ready := 0
	for entry, err := range s.Entries(ctx, &archivev1.ListEntriesRequest{AccountId: account, Archive: archive}) {
		if err != nil {
			return err
		}
		if entry.GetVersion() == 2 && entry.GetProcessing().GetState() == archivev1.ProcessingState_PROCESSING_STATE_READY {
			ready++
		}
	}
	if ready != jobEntries {
		return fmt.Errorf("only %d entries are ready in their second version", ready)
	}
	return nil
}
