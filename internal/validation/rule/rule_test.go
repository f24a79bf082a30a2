package rule_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/docket/docket/internal/document/descriptors"
	"github.com/docket/docket/internal/validation/protosrc"
	"github.com/docket/docket/internal/validation/rule"
)

// check validates an M, given in JSON, and returns the ids of the rules that it breaks.
func check(t *testing.T, source, json string, limit int64) (ids []string, overLimit error) {
	path := filepath.Join(t.TempDir(), "m.proto")
	require.NoError(t, os.WriteFile(path, []byte(`syntax = "proto2"; import "buf/validate/validate.proto"; `+source), 0o600))
	set, err := protosrc.Compile(t.Context(), path)
	require.NoError(t, err)
	encoded, err := proto.Marshal(set)
	require.NoError(t, err)
	files, err := descriptors.Decode(encoded)
	require.NoError(t, err)
	types := dynamicpb.NewTypes(files)
	validator, err := rule.NewValidator(files, types)
	require.NoError(t, err)
	message, err := descriptors.Unpack(types, "M", nil)
	require.NoError(t, err)
	require.NoError(t, protojson.Unmarshal([]byte(json), message.Interface()))

	budget := &rule.Budget{Limit: limit}
	violations, err := validator.FindViolations(budget, "", message.Interface())
	require.NoError(t, err)
	for _, violation := range violations {
		ids = append(ids, violation.GetRuleId())
	}
	return ids, budget.Err()
}

func numbers(count int) string {
	return strings.ReplaceAll(fmt.Sprint(func() (all []int) {
		for n := range count {
			all = append(all, n)
		}
		return all
	}()), " ", ",")
}

func TestEveryPlaceForARuleIsMetered(t *testing.T) {
	const list, pairs = `message L { repeated int64 n = 1; }`, `{id: "r", expression: "%[1]s.all(a, %[1]s.all(b, a + b >= 0))"}`
	on := func(operand string) string { return fmt.Sprintf(pairs, operand) }
	for name, c := range map[string]struct{ source, json string }{
		"message":    {`message M { option (buf.validate.message).cel = ` + on("this.n") + `; repeated int64 n = 1; }`, `{"n": %s}`},
		"field":      {`message M { repeated int64 n = 1 [(buf.validate.field).cel = ` + on("this") + `]; }`, `{"n": %s}`},
		"short form": {`message M { repeated int64 n = 1 [(buf.validate.field).cel_expression = "this.all(a, a in this)"]; }`, `{"n": %s}`},
		"item":       {list + `message M { repeated L l = 1 [(buf.validate.field).repeated.items.cel = ` + on("this.n") + `]; }`, `{"l": [{"n": %s}]}`},
		"map value":  {list + `message M { map<string, L> l = 1 [(buf.validate.field).map.values.cel = ` + on("this.n") + `]; }`, `{"l": {"k": {"n": %s}}}`},
		"map key":    {`message M { map<string, bool> l = 1 [(buf.validate.field).map.keys.cel_expression = "this.split(',').all(a, this.contains(a))"]; }`, `{"l": {"%s": true}}`},
		"nested":     {`message L { repeated int64 n = 1 [(buf.validate.field).cel = ` + on("this") + `]; } message M { optional L l = 1; }`, `{"l": {"n": %s}}`},
		"enum":       {`enum E { A = 0; } message M { option (buf.validate.message).cel_expression = "this.n.all(a, E.A == 0 ? a in this.n : true)"; repeated int64 n = 1; }`, `{"n": %s}`},
		"predefined": {`extend buf.validate.RepeatedRules { optional bool paired = 1001 [(buf.validate.predefined).cel = {id: "r", expression: "!rule || this.all(a, a in this)"}]; }
			message M { repeated int64 n = 1 [(buf.validate.field).repeated.(paired) = true]; }`, `{"n": %s}`},
	} {
		t.Run(name, func(t *testing.T) {
			ids, overLimit := check(t, c.source, fmt.Sprintf(c.json, numbers(20)), 100_000)
			require.NoError(t, overLimit)
			require.Empty(t, ids)
			_, overLimit = check(t, c.source, fmt.Sprintf(c.json, numbers(100_000)), 100_000)
			require.ErrorContains(t, overLimit, "DOCKET_MAX_CEL_COST")
		})
	}
}

func TestCheapRulesAddUpAndStillJudge(t *testing.T) {
	const source = `message L { repeated int64 n = 1 [(buf.validate.field).cel = {id: "small", expression: "this.all(a, a < 100)"}]; }
		message M { repeated L l = 1; }`
	lists := func(count, size int) string {
		return `{"l": [` + strings.TrimSuffix(strings.Repeat(`{"n": `+numbers(size)+`},`, count), ",") + `]}`
	}
	ids, overLimit := check(t, source, lists(2, 101), 1000)
	require.NoError(t, overLimit)
	require.Equal(t, []string{"small", "small"}, ids)
	_, overLimit = check(t, source, lists(100, 100), 1000)
	require.Error(t, overLimit)
}

func TestOnePassOverALongListFits(t *testing.T) {
	for _, expression := range []string{"this.all(a, a >= 0)", "this.map(a, a + 1).unique()", "this.filter(a, a < 0).size() == 0", "this.exists_one(a, a == 5)"} {
		ids, overLimit := check(t, `message M { repeated int64 n = 1 [(buf.validate.field).cel_expression = "`+expression+`"]; }`, `{"n": `+numbers(100_000)+`}`, 1_000_000)
		require.NoError(t, overLimit, expression)
		require.Empty(t, ids)
	}
}
