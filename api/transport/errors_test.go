package transport

import (
	"testing"

	"github.com/stretchr/testify/require"

	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestEveryReasonHasAStatus(t *testing.T) {
	for number, name := range repov2.Reason_name {
		if number != 0 {
			require.NotZero(t, statuses[repov2.Reason(number)], name)
		}
	}
}
