package textfile_test

import (
	"testing"

	"buf.build/go/protovalidate"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/platform/fuzztest"
	"github.com/docket/docket/internal/platform/textfile"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

// A file is refused under its name, or gives a message that keeps its rules and can be sent.
func FuzzDecode(f *testing.F) {
	f.Add([]byte("bindings:\n- principal: p\n  account_ids: &a [dev]\n  acl_identities:\n  - {identity: x}\n- {principal: q, accountIds: *a}\n"))
	f.Add([]byte(`{"bindings": [{"principal": "p", "account_ids": ["a"], "intake_writers": [{"account_id": "a", "datasource_id": "d", "allow_create": true}]}]}`))
	f.Add([]byte("allowed_media_types: [image/png]\nmax_bytes: {image/png: 1Mi}\nrules:\n- id: r\n  expression: |\n    true\n---\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, into := range []proto.Message{&docketv1.AccountBindings{}, &repov2.IngestPolicy{}} {
			var err error
			if fuzztest.CheckAllocations(t, len(text), func() { err = textfile.Decode("file.yaml", text, into) }); err != nil {
				require.Regexp(t, `^file\.yaml:.`, err.Error())
				continue
			}
			require.NoError(t, protovalidate.Validate(into))
			_, err = proto.Marshal(into)
			require.NoError(t, err)
		}
	})
}
