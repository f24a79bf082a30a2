package schema

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/validation/protosrc"
)

func compileSource(t *testing.T, source string) *Schema {
	if !strings.HasPrefix(source, "syntax") {
		source = `syntax = "proto3"; import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
			import "buf/validate/validate.proto"; ` + source
	}
	path := filepath.Join(t.TempDir(), "m.proto")
	require.NoError(t, os.WriteFile(path, []byte(source), 0o600))
	set, err := protosrc.Compile(t.Context(), path)
	require.NoError(t, err)
	compiled, err := retain(set)
	require.NoError(t, err)
	return compiled
}

func TestFindBreakingChanges(t *testing.T) {
	const proto2 = `syntax = "proto2"; `
	for name, c := range map[string]struct{ previous, next, expected string }{
		"field added":     {`message M { string a = 1; }`, `message M { string a = 1; int64 b = 2; }`, ""},
		"rule added":      {`message M { string a = 1; }`, `message M { string a = 1 [(buf.validate.field).required = true]; }`, ""},
		"integer widened": {`message M { int32 a = 1; }`, `message M { int64 a = 1; }`, ""},
		"presence added":  {`message M { string a = 1; }`, `message M { optional string a = 1; }`, ""},
		"message renamed": {`message M { A a = 1; } message A { M m = 1; }`, `message M { B a = 1; } message B { M m = 1; }`, ""},
		"enum extended":   {`message M { E e = 1; } enum E { A = 0; }`, `message M { E e = 1; } enum E { A = 0; B = 1; }`, ""},

		"renamed and retyped": {
			`message M { string customer = 1; int64 total = 2; }`, `message M { string iban = 1; string total = 2; }`,
			"M.customer field_name, M.total field_type",
		},
		"renumbered":       {`message M { string a = 1; }`, `message M { string a = 2; }`, "M.a field_removed"},
		"integer narrowed": {`message M { int64 a = 1; }`, `message M { int32 a = 1; }`, "M.a field_type"},
		"zigzag":           {`message M { int64 a = 1; }`, `message M { sint64 a = 1; }`, "M.a field_type"},
		"no longer a list": {`message M { repeated string a = 1; }`, `message M { string a = 1; }`, "M.a field_type"},
		"map value": {
			`message M { map<string, string> a = 1; }`, `message M { map<string, bool> a = 1; }`,
			"M.AEntry.value field_type",
		},
		"well-known type": {
			`message M { google.protobuf.Timestamp a = 1; }`, `message M { google.protobuf.Duration a = 1; }`,
			"M.a field_type",
		},
		"nested": {
			`message M { A a = 1; } message A { string s = 1; }`, `message M { A a = 1; } message A { bytes s = 1; }`,
			"A.s field_type",
		},
		"joined in a oneof": {
			`message M { string a = 1; string b = 2; }`, `message M { oneof o { string a = 1; string b = 2; } }`,
			"M.b field_oneof",
		},
		"reserved number reused": {`message M { reserved 1; }`, `message M { string a = 1; }`, "M.a reserved_number"},
		"enum values": {
			`message M { E e = 1; } enum E { A = 0; B = 1; C = 2; }`, `message M { E e = 1; } enum E { A = 0; D = 1; }`,
			"B enum_value_name, C enum_value_removed",
		},
		"default": {
			proto2 + `message M { optional int32 a = 1 [default = 1]; }`, proto2 + `message M { optional int32 a = 1; }`,
			"M.a field_default",
		},
		"required": {proto2 + `message M {}`, proto2 + `message M { required int32 a = 1; }`, "M.a field_required"},
		"extension": {
			proto2 + `message M { extensions 5; } extend M { optional int32 x = 5; }`,
			proto2 + `message M { extensions 5; } extend M { optional string x = 5; }`,
			"x field_type",
		},
	} {
		t.Run(name, func(t *testing.T) {
			previous, next := compileSource(t, c.previous), compileSource(t, c.next)
			var actual []string
			for _, change := range FindBreakingChanges(previous, next, "M") {
				actual = append(actual, change.GetFieldPath()+" "+strings.TrimPrefix(change.GetRuleId(), "schema."))
			}
			require.Equal(t, c.expected, strings.Join(actual, ", "))
			require.Empty(t, FindBreakingChanges(next, next, "M"))
		})
	}
}
