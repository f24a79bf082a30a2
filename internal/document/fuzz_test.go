package document_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/document"
)

// A part's name reads back as that part.
func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"core", "CHUNKS/result/a%2Fb", "EMBEDDINGS/segmentation/s/set/e", "CHUNKS/set"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if selector, err := document.ParseSelector(name); err == nil {
			again, err := document.ParseSelector(document.KeyOf(selector).String())
			require.NoError(t, err)
			require.Equal(t, document.KeyOf(selector), document.KeyOf(again))
		}
	})
}
