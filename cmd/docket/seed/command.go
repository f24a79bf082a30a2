package seed

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/platform/config"
)

// Command returns the seed command.
func Command() *cobra.Command {
	var schemes string
	cmd := &cobra.Command{
		Use:   "seed",
		Short: "Load the sample corpus into a running store",
		Long: "Saves sample documents into the accounts " + finance + ", " + research + " and " + library + ", with the operator token.\n" +
			"It runs only with " + config.CorpusSeed + "=dev, and refuses an account that holds other documents. A second run changes nothing.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if schemes != "" {
				return WriteSchemes(schemes)
			}
			if asked, err := Asked(); err != nil {
				return err
			} else if !asked {
				return errors.New("set " + config.CorpusSeed + "=dev to confirm that this store is one for development")
			}
			config, err := client.ConfigFromEnv()
			if err != nil {
				return err
			}
			return Load(cmd.Context(), config, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&schemes, "write-schemes", "", "only write the corpus's concept schemes into a `folder`, for a host to mount")
	return cmd
}

// Asked reports whether the environment asks for the corpus.
func Asked() (bool, error) {
	switch value := os.Getenv(config.CorpusSeed); value {
	case "", "dev":
		return value != "", nil
	default:
		return false, fmt.Errorf(`%s: %q is unknown; the one corpus is "dev"`, config.CorpusSeed, value)
	}
}
