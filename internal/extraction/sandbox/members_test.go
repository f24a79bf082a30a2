package sandbox_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/e2e/fixture"
	"github.com/docket/docket/internal/extraction/sandbox"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

func TestZipOfManyMembers(t *testing.T) {
	members := []string{"caf\x82", "content", "folder/", ""}
	for i := range 70_000 {
		members = append(members, fmt.Sprint(i, "/"), "")
	}
	listed := decoded(run(t, "a", fixture.Zip(members...)), "members", &archivev1.Members{}).GetMembers()
	require.Len(t, listed, 70_002)
	require.Equal(t, []any{"café", int64(7), fmt.Sprintf("%x", sha256.Sum256([]byte("content")))}, []any{listed[0].GetPath(), listed[0].GetSizeBytes(), listed[0].GetSha256()})
	require.Equal(t, archivev1.MemberKind_MEMBER_KIND_FOLDER, listed[1].GetKind())
}

func TestTarFromGit(t *testing.T) {
	var file bytes.Buffer
	packed, at := gzip.NewWriter(&file), time.Unix(1_700_000_000, 0)
	out := tar.NewWriter(packed)
	require.NoError(t, out.WriteHeader(&tar.Header{Name: "pax_global_header", Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "abc"}}))
	require.NoError(t, out.WriteHeader(&tar.Header{Name: "../a", Size: 2, ModTime: at}))
	must(out.Write([]byte("hi")))
	require.NoError(t, out.WriteHeader(&tar.Header{Name: "b", Typeflag: tar.TypeLink, Linkname: "../a"}))
	require.NoError(t, out.Close())
	require.NoError(t, packed.Close())
	listed := decoded(run(t, "a", file.Bytes()), "members", &archivev1.Members{}).GetMembers()
	require.Len(t, listed, 2)
	require.Equal(t, []any{"../a", int64(2), at.Unix(), "../a"}, []any{listed[0].GetPath(), listed[0].GetSizeBytes(), listed[0].GetModifiedAt().GetSeconds(), listed[1].GetLinkTarget()})
	require.Contains(t, run(t, "a", file.Bytes()[:file.Len()-4]).failure, "cut short")
}

func TestDamagedAndEncryptedPackages(t *testing.T) {
	whole := fixture.Zip(fixture.DOCX(`<w:p><w:t>` + strings.Repeat("words ", 100) + `</w:t></w:p>`)...)
	require.Contains(t, run(t, "a.docx", whole[:len(whole)-30]).failure, "cut short")
	flipped := fixture.Zip("a", "content")
	flipped[33] ^= 1
	require.Contains(t, run(t, "a", flipped).failure, `the member "a"`)
	locked := fixture.Zip("a", "content")
	locked[bytes.Index(locked, []byte("PK\x01\x02"))+8] |= 1
	require.Contains(t, run(t, "a", locked).failure, "encrypted")
	require.Contains(t, run(t, "a.xlsx", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"+strings.Repeat("\x00", 600)+strings.Join(strings.Split("EncryptedPackage", ""), "\x00")).failure, "encrypted")
}

func TestLimitsFailTheFileAndNotThePool(t *testing.T) {
	zeros := strings.Repeat(" ", 3<<20)
	for setting, test := range map[string]struct {
		adjust func(*sandbox.Config)
		name   string
		data   []byte
	}{
		"DOCKET_BRIDGE_MAX_INFLATED_BYTES)": {func(c *sandbox.Config) { c.MaxInflated = 1 << 20 }, "a.zip", fixture.Zip("a", zeros)},
		"DOCKET_BRIDGE_MAX_INFLATED_BYTES":  {func(c *sandbox.Config) { c.MaxInflated = 1 << 20 }, "a.docx", fixture.Zip(fixture.DOCX(zeros)...)},
		"DOCKET_BRIDGE_MEMORY_BYTES":        {func(c *sandbox.Config) { c.Memory = 256 << 20 }, "a.md", []byte(strings.Repeat("- *a* b\n", 3<<20))},
		"DOCKET_BRIDGE_TIMEOUT":             {func(c *sandbox.Config) { c.Timeout = time.Nanosecond }, "a.txt", []byte("a")},
	} {
		limited := config
		test.adjust(&limited)
		p := sandbox.NewPool(limited)
		require.Contains(t, runIn(t, p, test.name, test.data, nil).failure, setting)
		if limited.Timeout > time.Second {
			require.Equal(t, "next\n", runIn(t, p, "a.txt", []byte("next"), nil).text())
		}
		p.Close()
	}
}
