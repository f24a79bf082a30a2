//go:build !slim

package dev

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/cmd/docket/seed"
)

// mountSeedSchemes adds the sample corpus's concept schemes to those that are set, in a folder that is or has been seeded.
func mountSeedSchemes(o options, config *host.Config) error {
	dir := filepath.Join(o.dir, seedSchemesDir)
	if _, err := os.Stat(dir); err != nil && !o.seed {
		return nil
	}
	config.ConceptSchemes = cmp.Or(config.ConceptSchemes, config.ConceptSchemePaths) + "," + dir
	return seed.WriteSchemes(dir)
}

// loadSeed only reports a refusal, since the documents that cause one are still to be served.
func loadSeed(ctx context.Context, config host.Config, out io.Writer) {
	if err := seed.Load(ctx, client.Config{Address: config.GRPC.Addr().String(), Token: config.Token, CAFile: config.CertFile}, out); err != nil {
		config.Log.Error("--seed: " + err.Error())
	}
}
