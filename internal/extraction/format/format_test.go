package format_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/e2e/fixture"
	"github.com/docket/docket/internal/extraction/format"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func gzipped(data []byte) string {
	var file bytes.Buffer
	out := gzip.NewWriter(&file)
	_, _ = out.Write(data)
	_ = out.Close()
	return file.String()
}

func TestWhatAFileIs(t *testing.T) {
	large := func(members []string) string {
		return string(fixture.Zip(append([]string{"picture", noise(200 << 10)}, members...)...))
	}
	var tarred bytes.Buffer
	require.NoError(t, tar.NewWriter(&tarred).WriteHeader(&tar.Header{Name: "a"}))
	var many []string
	for i := range 5000 {
		many = append(many, fmt.Sprint("member-", i), "")
	}
	docx, plainZip := large(fixture.DOCX("")), string(fixture.Zip("a", "b"))
	for _, row := range [][4]string{
		// name, bytes, claim, result
		{"a.dat", docx, "", "IDENTIFIED docx"},
		{"a.dat", large(fixture.XLSX("", "s", "")), "", "IDENTIFIED xlsx"},
		{"a.dat", large(fixture.EPUB("")), "", "IDENTIFIED epub"},
		{"a.dat", large(fixture.PPTX("")), "", "IDENTIFIED pptx"},
		{"a.zip", large(fixture.OpenDocument("spreadsheet", "")), "", "IDENTIFIED ods"},
		{"a.docx", plainZip, "", "IDENTIFIED zip"},
		{"a.docx", string(fixture.Zip(many...)), "", "IDENTIFIED zip"},
		{"a.docx", plainZip, "docx", "CONFLICTED unspecified"},
		{"a.docx", docx, "zip", "VERIFIED zip"},
		{"a.DOCX", docx[:len(docx)-30], "", "IDENTIFIED docx"},
		{"a", tarred.String(), "", "IDENTIFIED tar"},
		{"a.gz", gzipped(tarred.Bytes()), "", "IDENTIFIED tar-gzip"},
		{"a.tar.gz", gzipped(append([]byte("hello"), make([]byte, 507)...)), "", "IDENTIFIED gzip"},
		{"a.txt", string(fixture.PDF("")), "", "IDENTIFIED pdf"},
		{"a.csv", "", "", "UNCLASSIFIED unspecified"},
		{"a.pdf", "\x00" + noise(999), "", "UNCLASSIFIED unspecified"},
		{"a", "\x00" + noise(999), "pdf", "CONFLICTED unspecified"},
		{"a", "\xff\xfea\x00", "", "IDENTIFIED text"},
		{"a", "\ufeffname;price\nA;1,5\n", "", "IDENTIFIED csv"},
		{"a", "name\nA\nB\n", "csv", "DECLARED csv"},
		{"a.csv", "name\nA\nB\n", "", "IDENTIFIED csv"},
		{"a", "a\tb\n1\t2\n", "csv", "VERIFIED csv"},
		{"a.txt", "Well, then.\nGo, now.\n", "", "IDENTIFIED text"},
		{"a.csv", "MZ,count\nx,1\n", "", "IDENTIFIED csv"},
		{"a.csv", "<!DOCTYPE html><title>Sign in</title>", "csv", "CONFLICTED unspecified"},
		{"a.md", "<p align=center>Hi</p>\n\n# Title\n", "", "IDENTIFIED markdown"},
		{"a.md", "[link](x) first\n", "", "IDENTIFIED markdown"},
		{"a.json", strings.Repeat(`{"a":1}`+"\n", 20_000), "", "IDENTIFIED ndjson"},
		{"a.jsonl", `{"a":1}`, "", "IDENTIFIED ndjson"},
		{"a", "[\n" + strings.Repeat(`{"a":1},`+"\n", 20_000) + "1]", "", "IDENTIFIED json"},
		{"a.json", "not at all", "json", "CONFLICTED unspecified"},
		{"a", `{\rtf1 x}`, "", "IDENTIFIED rtf"},
	} {
		var claim *archivev1.FormatFact
		if row[2] != "" {
			claim = &archivev1.FormatFact{Format: format.Parse(row[2])}
		}
		evidence := format.NewWindows([]byte(row[1])).Examine()
		c := format.Classify(evidence, claim, row[0])
		require.Equal(t, row[3], strings.TrimPrefix(c.GetState().String(), "CLASSIFICATION_STATE_")+" "+format.Name(c.GetFormat()), "%s %.40q: %v", row[0], row[1], evidence)
		for _, size := range []int{1000, 100_000, 300_000} {
			streamed := &format.Windows{}
			for piece := range slices.Chunk([]byte(row[1]), size) {
				_, _ = streamed.Write(piece)
			}
			require.True(t, proto.Equal(evidence, streamed.Examine()), "%s in writes of %d", row[3], size)
		}
	}
}

func TestClaimsFollowTheirFormatsRules(t *testing.T) {
	require.ErrorContains(t, format.CheckClaim(&archivev1.FormatFact{Format: format.Tar}, "a.ZIP"), "cannot be declared tar")
	require.ErrorContains(t, format.CheckClaim(&archivev1.FormatFact{Format: format.PDF, Delimiter: ";"}, "a"), "delimiter")
	require.ErrorContains(t, format.CheckClaim(&archivev1.FormatFact{Format: format.CSV, Charset: "klingon"}, "a"), "charset")
	require.NoError(t, format.CheckClaim(&archivev1.FormatFact{Format: format.CSV, Charset: "latin1"}, "a.txt"))
	require.NoError(t, format.CheckClaim(&archivev1.FormatFact{Format: format.TarGzip}, "a.gz"))
}
