//go:build !race

// These targets run the converters in process. Only the program imports those, so the tag spares a second build of them.

package sandbox_test

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hamba/avro/v2/ocf"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/docket/docket/e2e/fixture"
	"github.com/docket/docket/internal/extraction/converter"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/extraction/sandbox"
	"github.com/docket/docket/internal/platform/fuzztest"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// converts checks that a file fails with a reason, or gives renditions that agree with each other. A panic is no reason, unless it is
// that of a library which reads the whole format.
func converts(t *testing.T, as format.Format, data []byte) *result {
	const maxInflated = 1 << 20
	r := &result{t: t, made: map[string][]byte{}}
	var report sandbox.Report
	fuzztest.CheckAllocations(t, len(data), func() {
		task := sandbox.Task{Bridge: sandbox.ListBridges(as)[0].Name(), Format: as, Size: int64(len(data)), MaxInflated: maxInflated}
		report = must(sandbox.RunHere(task, r.host(data), converter.Convert, io.Discard))
	})
	if r.failure = report.Failure; r.failure != "" {
		require.True(t, as == format.Parquet || as == format.XLSX || !strings.Contains(r.failure, "its reader does not expect"), r.failure)
		require.NotContains(t, r.failure, "contains invalid UTF-8", "a rendition could not be encoded")
		return r
	}
	require.True(t, utf8.ValidString(strings.Join(report.Notes, " ")))
	switch sandbox.ListBridges(as)[0].Name() {
	case sandbox.Text:
		require.True(t, utf8.ValidString(r.text()))
		r.outline()
	case sandbox.Dataset:
		r.table()
	case sandbox.Schema:
		require.GreaterOrEqual(t, decoded(r, sandbox.Schema, &archivev1.DatasetSchema{}).GetRowCount(), int64(0))
	case sandbox.Members:
		decoded(r, sandbox.Members, &archivev1.Members{})
	}
	return r
}

func fuzzFormat(f *testing.F, as format.Format, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if r := converts(t, as, data); slices.Contains(seeds, string(data)) {
			require.Empty(t, r.failure)
		}
	})
}

// fuzzPackages changes one member of a package at a time, since a change to the zip itself would only fail its checksum.
func fuzzPackages(f *testing.F, packages map[format.Format][]string) {
	for as, members := range packages {
		for at := 1; at < len(members); at += 2 {
			f.Add(int32(as), uint8(at), members[at])
		}
	}
	f.Fuzz(func(t *testing.T, as int32, at uint8, content string) {
		members := slices.Clone(packages[format.Format(as)])
		if int(at|1) >= len(members) {
			return
		}
		sound := members[at|1] == content
		members[at|1] = content
		if r := converts(t, format.Format(as), fixture.Zip(members...)); sound {
			require.Empty(t, r.failure)
		}
	})
}

func FuzzDelimited(f *testing.F) {
	fuzzFormat(f, format.CSV, "a,b,a\n1,\"x\"\"y\",true\r\n-2.5e3,,NA\nTotal,3\n", "sep=;\nTitle\n\nn;day\n1.234,5;31.12.2030 10:00\n−7;2030-01-02T03:04:05Z\n",
		"\xff\xfea\x00\t\x00b\x00\n\x001\x00\t\x002\x00", "d|e\n1/2/2030|5\" x\n13/2/2030|9223372036854775807\n")
}

func FuzzNDJSON(f *testing.F) {
	fuzzFormat(f, format.NDJSON, `{"a": 1, "b": "2030-01-02", "c": [1, {"d": "\u00e9"}]}`+"\n\n"+`{"a": -1.5e300, "": true, "b": null}`)
}

func FuzzAvro(f *testing.F) {
	var file bytes.Buffer
	out := must(ocf.NewEncoder(`{"type": "record", "name": "r", "fields": [{"name": "a", "type": ["null", "r", {"type": "array", "items": {"type": "map", "values": "int"}}]},
		{"name": "b", "type": {"type": "int", "logicalType": "date"}}]}`, &file, ocf.WithSyncBlock([16]byte{1})))
	must(out.Write([]byte{0, 0}))
	require.NoError(f, out.Close())
	// Its one row, and then a block that states the most rows that a block can.
	f.Add(append(binary.AppendVarint(bytes.Clone(file.Bytes()), math.MaxInt64), append([]byte{0, 1}, make([]byte, 15)...)...))
	fuzzFormat(f, format.Avro, file.String())
}

func FuzzParquet(f *testing.F) {
	type row struct {
		A []string `parquet:",list"`
		B map[string]int32
	}
	var file bytes.Buffer
	require.NoError(f, parquet.Write(&file, []row{{}}))
	// Its footer's count of rows, which comes before its list of row groups, as -1.
	f.Add(bytes.Replace(file.Bytes(), []byte{0x16, 2, 0x19, 0x1c, 0x19}, []byte{0x16, 1, 0x19, 0x1c, 0x19}, 1))
	fuzzFormat(f, format.Parquet, file.String())
}

func FuzzSheets(f *testing.F) {
	const cell = `<table:table-cell table:number-columns-repeated="2"><text:p>a<text:s text:c="2"/>b</text:p></table:table-cell>`
	fuzzPackages(f, map[format.Format][]string{
		format.XLSX: fixture.XLSX(`date1904="1"`, "One", fixture.Row("a", "b")+fixture.Row(`<c s="2"><v>45000.5</v></c>`, `<c s="3"><v>0.25</v></c>`), "Two", fixture.Row("c")),
		format.ODS: fixture.OpenDocument("spreadsheet", `<table:table table:name="One"><table:table-row>`+cell+`</table:table-row>
			<table:table-row table:number-rows-repeated="3"><table:table-cell office:value="1"/><table:table-cell office:date-value="2030-01-02"/></table:table-row></table:table>`),
	})
}

func FuzzPlain(f *testing.F) {
	fuzzFormat(f, format.Text, "a \r\ncafe\u0301\r\r\n", "\xfe\xff\x00a\xd8\x3d\xde\x00")
}

func FuzzMarkdown(f *testing.F) {
	fuzzFormat(f, format.Markdown, "---\na: b\n---\n# One\n\n- *a* &eacute;\n\n### Two\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```\ncode\n```\n")
}

func FuzzHTML(f *testing.F) {
	fuzzFormat(f, format.HTML, "<meta charset=latin1><title>T\xe9</title><h1>A<br>b</h1><pre> x\n</pre><svg/><table><tr><td>1<td><h2>B</h2></table><script>x</script>&#x41;")
}

func FuzzDocuments(f *testing.F) {
	fuzzPackages(f, map[format.Format][]string{
		format.DOCX: fixture.DOCX(`<w:p><w:pPr><w:pStyle w:val="Mine"/></w:pPr><w:r><w:t>A</w:t><w:tab/><w:br/></w:r></w:p><w:tbl><w:tr><w:tc><w:p><w:r><w:t>b</w:t></w:r></w:p></w:tc></w:tr></w:tbl>`),
		format.PPTX: fixture.PPTX(`<p:sp><p:ph type="title"/><a:p><a:r><a:t>A</a:t></a:r></a:p></p:sp><p:sp><a:p><a:t>b</a:t></a:p></p:sp>`),
		format.ODT:  fixture.OpenDocument("text", `<text:h text:outline-level="2">A</text:h><text:p text:style-name="P1">b<text:s text:c="3"/>c<text:tab/></text:p>`),
		format.ODP:  fixture.OpenDocument("presentation", `<draw:page><draw:frame presentation:class="title"><text:p>A</text:p></draw:frame></draw:page>`),
		format.EPUB: fixture.EPUB("<h1>A</h1><p>b", "<p>c"),
	})
}

func FuzzZip(f *testing.F) { fuzzFormat(f, format.Zip, string(fixture.Zip("a/", "", "caf\x82", "b"))) }

func FuzzTar(f *testing.F) {
	var file bytes.Buffer
	out := tar.NewWriter(&file)
	require.NoError(f, out.WriteHeader(&tar.Header{Name: "é", Typeflag: tar.TypeSymlink, Linkname: "b"}))
	require.NoError(f, out.WriteHeader(&tar.Header{Name: "b"}))
	fuzzFormat(f, format.Tar, file.String())
}
