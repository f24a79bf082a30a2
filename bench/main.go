// Command bench measures Docket beside its peers, interleaved in one run, and
// prints the median of each with their ratio.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	only   = flag.String("row", "", "run only these rows, separated by commas")
	span   = flag.Duration("time", 20*time.Second, "how long each timed run lasts")
	rounds = flag.Int("rounds", 3, "how many runs the median is taken over")
	cache  = flag.String("dir", ".bench", "where corpora are kept between runs")
)

type row struct {
	name, title string
	run         func(ctx context.Context, scratch string) error
}

var rows = []row{
	{"save", "SaveDocument of 4 KiB, kept in Postgres, 32 callers, a workflow each", saveThroughput},
	{"latency", "SaveDocument of 4 KiB, kept in Postgres, 1 caller, median latency", saveLatency},
	{"bulk", "Bulk saves of 4 KiB, kept in Postgres", bulkSaves},
	{"tree", "docket put of 10,000 files of 4 KiB, kept in Postgres", treePut},
	{"get", "Reads of 4 KiB, kept in Postgres, by 32 callers or one stream, uniform over 100,000 documents", getThroughput},
	{"list", "ListDocuments, 100 rows of 1,000,000 documents, and then against 100,000", listings},
	{"scoped", "Saves and reads of 4 KiB by a scoped caller, 32 callers", scopedCost},
	{"upload", "Upload of 1 GiB to the file stack", uploadSpeed},
	{"download", "Download of 1 GiB from the file stack", downloadSpeed},
	{"memory", "Memory while 4 GiB go up and down", memoryUse},
	{"s3-upload", "Upload of 1 GiB to the S3 stack", s3UploadSpeed},
	{"s3-files", "Saving and reading files of 1 MiB on the S3 stack, 16 callers", s3FileRates},
	{"s3-memory", "Memory while 4 GiB go up to the S3 stack and down", s3MemoryUse},
	{"edit", "Saving one small part of a 50 MiB document of 1,000 typed parts", editLatency},
	{"bridges", "BridgeEntry on a small and a large file of each kind", bridgeTimes},
	{"job", "A job that bridges 10,000 entries, with a kill -9 at a third of them", archiveJob},
	{"search", "Search in 10,000 and 100,000 documents of 600 words, 1 caller, median latency", searchTimes},
	{"feed", "From a commit to a consumer of the feed", feedDelay},
	{"export", "docket export and import, beside cp -r", exportTimes},
	{"lifecycle", "fsck, reconcile, move and purge, on objects of 4 KiB in the file stack", lifecycleTimes},
}

// trials run only when they are named.
var trials = []row{
	{"overload", "Ten times the load that the store can serve, and clients that stall", overload},
	{"soak", "Memory by the minute under a steady mixed load", soak},
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	chosen := rows
	if *only != "" {
		chosen, rows = nil, append(rows, trials...)
		for name := range strings.SplitSeq(*only, ",") {
			at := slices.IndexFunc(rows, func(r row) bool { return r.name == name })
			if at < 0 {
				return fmt.Errorf("there is no row %q", name)
			}
			chosen = append(chosen, rows[at])
		}
	}
	// Scratch is beside the corpora, since a temporary folder may be in memory.
	scratch := filepath.Join(*cache, "scratch")
	defer os.RemoveAll(scratch)
	for _, r := range chosen {
		if err := os.RemoveAll(scratch); err != nil {
			return err
		}
		if err := os.MkdirAll(scratch, 0o700); err != nil {
			return err
		}
		fmt.Printf("\n%s: %s\n", r.name, r.title)
		if err := r.run(ctx, scratch); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return nil
}
