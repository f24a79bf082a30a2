package s3

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/storage/backend"
)

func TestATebibyteFitsTheParts(t *testing.T) {
	const tib = 1 << 40
	for _, size := range []int64{tib, backend.UnknownSize} {
		var total int64
		for number := 1; number <= maxParts; number++ {
			require.LessOrEqual(t, partSize(size, number), int64(128<<20))
			total += partSize(size, number)
		}
		require.GreaterOrEqual(t, total, int64(tib))
	}
}
