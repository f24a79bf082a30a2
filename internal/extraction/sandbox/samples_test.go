package sandbox_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/extraction/sandbox"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// TestRealFiles classifies and bridges each file under DOCKET_SAMPLES, or else the project's own pages. Some well-known ones have known contents.
func TestRealFiles(t *testing.T) {
	root, count := cmp.Or(os.Getenv("DOCKET_SAMPLES"), "../../../docs"), 0
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || format.FromFilename(path) == format.Unknown {
			return err
		}
		count++
		t.Run(entry.Name(), func(t *testing.T) {
			data := must(os.ReadFile(path))
			found := format.Classify(format.NewWindows(data).Examine(), nil, path).GetFormat()
			// One file is named for JSON, and has a value on each line.
			require.Equal(t, map[bool]format.Format{false: format.FromFilename(path), true: format.NDJSON}[entry.Name() == "weather.json"], found)
			if len(sandbox.ListBridges(found)) > 0 {
				checkKnown(t, path, run(t, path, data))
			}
		})
		return nil
	}))
	require.Positive(t, count)
}

func checkKnown(t *testing.T, path string, r *result) {
	require.Empty(t, r.failure)
	lorem := func() []string {
		return strings.Fields(string(must(os.ReadFile(filepath.Join(filepath.Dir(path), "lorem-ipsum.txt")))))
	}
	switch name := filepath.Base(path); name {
	case "magika_test.csv", "magika_test.tsv", "magika_test.xlsx":
		require.Equal(t, "Name:string Value1:int64 Value2:int64 Value3:int64\nTest1|1|10|100\nTest2|2|20|200\nTest3|3|30|300\nTest4|4|40|400\nTest5|5|50|500", r.table())
	case "magika_test.docx", "magika_test.odt", "magika_test.pdf", "magika_test.epub", "magika_test.md":
		require.Equal(t, strings.Fields("Introduction This is a test document for Magika, yay! We are going to take this file and convert it in a number of other formats."), strings.Fields(r.text()))
		// The PDF has no bookmark for it.
		require.Equal(t, name != "magika_test.pdf", strings.HasPrefix(strings.Join(r.outline(), "\n"), "1 Introduction: Introduction This is"))
	case "magika_test.pptx":
		require.Contains(t, r.text(), "Very cool if this can be detected correctly!")
		require.NotContains(t, r.text(), "‹#›")
	case "magika_test.zip":
		listed := decoded(r, "members", &archivev1.Members{}).GetMembers()
		require.Equal(t, []any{1, "MagikaTestDocument.html", int64(2721)}, []any{len(listed), listed[0].GetPath(), listed[0].GetSizeBytes()})
	case "lorem-ipsum.pdf", "lorem-ipsum.oo3.2.odt":
		require.Equal(t, lorem(), strings.Fields(r.text()))
	case "lorem-ipsum.im.png":
		require.Contains(t, string(r.bytes("ocr-text")), "ipsum dolor sit amet")
	case "alltypes_plain.parquet":
		require.Regexp(t, `^id:int32( \S+){9} timestamp_col:timestamp; 8$`, r.schema())
	case "int32_decimal.parquet":
		require.Equal(t, "value:decimal(4,2); 24", r.schema())
	case "nested_lists.snappy.parquet":
		require.Equal(t, "a:list<list<list<string>>> b:int32; 3", r.schema())
	case "nulls.snappy.parquet":
		require.Equal(t, "b_struct:record(b_c_int:int32); 8", r.schema())
	case "weather.avro", "weather-deflate.avro":
		require.Equal(t, "station:string time:int64 temp:int32; 5", r.schema())
	}
}
