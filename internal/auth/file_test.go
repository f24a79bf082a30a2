package auth_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/docket/docket/internal/auth"
)

func open(t *testing.T, policy, bindings string) (*auth.Resolver, error) {
	files := auth.Files{Policy: filepath.Join(t.TempDir(), "policy"), Bindings: filepath.Join(t.TempDir(), "bindings")}
	require.NoError(t, os.WriteFile(files.Policy, []byte(policy), 0o600))
	require.NoError(t, os.WriteFile(files.Bindings, []byte(bindings), 0o600))
	directory, err := auth.OpenDirectory(files)
	if err != nil {
		return nil, err
	}
	return auth.NewResolver("operator", directory, auth.Authenticators{})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	token, entry := auth.GenerateToken("007")
	policy := fmt.Sprintf("principals:\n  - name: 007 # a comment\n    token_sha256: %s\n", strings.ToUpper(entry.GetTokenSha256()))
	for _, bindings := range []string{
		"{\n\t\"bindings\": [\n\t\t{\"principal\": \"007\", \"account_ids\": [\"é\", \"no\"]}\n\t]\n}",
		`{"bindings":[{"principal":"007","accountIds":["\u00e9","no"],"acl_identities":[],"intake_writers":null}]}`,
		"bindings:\n- {principal: a, account_ids: &both [é, no]}\n- {principal: 007, account_ids: *both}",
		"---\nbindings:\n- principal: 007\n  account_ids:\n  - é\n  - no\n  intake_writers:\n---\n",
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
			func(text string) string {
				text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
				return text
			},
		} {
			resolver, err := open(t, saved(policy), saved(bindings))
			require.NoError(t, err, bindings)
			caller, err := resolver.Resolve(t.Context(), auth.Credentials{Authorization: "bearer " + token})
			require.NoError(t, err)
			require.Equal(t, []string{"é", "no"}, caller.Accounts())
		}
	}
	for _, nothing := range []string{"", "# nobody yet\n", "{}", "principals:\n", "principals: []"} {
		_, err := open(t, nothing, strings.ReplaceAll(nothing, "principals", "bindings"))
		require.NoError(t, err, nothing)
	}
}

func TestErrorsNameThePlace(t *testing.T) {
	entry := "\n  - name: a\n    token_sha256: " + strings.Repeat("a", 64)
	for policy, expected := range map[string]string{
		"principals:\n  - name: a\n    token_sha256: dkt_SECRET":           `policy:3:19 principals\[0\].token_sha256: .*never the token`,
		"principals:\n  - name: a\n    token: dkt_SECRET":                  `policy:3:5 unknown field "token"`,
		"principals:\n  - {name: a, dkt_SECRET}":                           `policy:2:15 unknown field "dkt_…"`,
		"principals:" + entry + entry:                                      `policy:2:3 .*same token_sha256`,
		"principals:" + strings.Replace(entry, ": a\n", ": operator\n", 1): `policy:2:11 .*operator`,
		`{"principals": [{"name": "a" "token_sha256": "dkt_SECRET"}]}`:     `policy: yaml: .*expected`,
	} {
		_, err := open(t, policy, "")
		require.Regexp(t, "^PROTOMOLT_ACCESS_POLICY: .*"+expected, err)
		require.NotContains(t, err.Error(), "SECRET")
	}
	for bindings, expected := range map[string]string{
		"- principal: a\n  account_ids: [x]\n  principal: b":                                       `line 4: mapping key "principal" already defined`,
		"- principal: a\n---\nbindings: []":                                                        "follows its first document",
		"- principal: a\n- principal: A":                                                           `bindings\[1\].principal: "A" is bound already`,
		"- principal: a\n  account_ids: x":                                                         "bindings:3:16 ",
		"- account_ids: [x]":                                                                       `bindings:2:3 bindings\[0\].principal`,
		"- principal: a\n  acl_identities: [{identity: Public}]":                                   "bindings:3:31 .*public already",
		"- principal: a\n  intake_writers: [{account_id: x, datasource_id: d}]":                    "bindings:2:3 .*among account_ids",
		"- principal: a\n  intake_writers: [{account_id: x, datasource_id: d, allow_create: 'y'}]": "bindings:3:68 ",
		"- {principal: a, account_ids: [x], accountIds: [y]}":                                      "bindings:2:3 account_ids is set twice",
		"- {principal: a, account_ids: [x, ~]}":                                                    "account_ids has a blank",
		"- {principal: a, acl_identities: [{identity: null}]}":                                     "bindings:2:35 identity has a blank",
		"- principal: Bo":   `the policy spells it "bo"`,
		"- principal: \xe9": "bindings: yaml: .*UTF-8",
	} {
		_, err := open(t, "principals:"+strings.Replace(entry, ": a\n", ": bo\n", 1), "bindings:\n"+bindings)
		require.Regexp(t, "(?s)^PROTOMOLT_ACCOUNT_BINDINGS: .*"+expected, err)
	}
}
