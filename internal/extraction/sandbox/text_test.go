package sandbox_test

import (
	"bytes"
	"image/png"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/e2e/fixture"
	"github.com/docket/docket/internal/extraction/sandbox"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

func TestOneDocumentInEachFormat(t *testing.T) {
	word := func(style, text string) string {
		return `<w:p><w:pPr><w:pStyle w:val="` + style + `"/><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>` + text + `</w:t></w:r></w:p>`
	}
	const first, second = `<h1>One</h1><p>Café <b>au</b>` + "\n" + ` lait</p><h2>Sub</h2><table><tr><td><p>a</p><td><td>c<tr><td>d</table>`, `<h1>Two</h1>End`
	for name, data := range map[string][]byte{
		"a.html": []byte("<!DOCTYPE html><meta charset=windows-1252><style>p{}</style><script>if (a<b) x()</script>" + strings.ReplaceAll(first, "é", "\xe9") + second),
		"a.md":   []byte("---\ntitle: x\n---\nOne\r\n===\r\n\r\nCafe\u0301 **au**\r\nlait\n\n## Sub\n\n| a | | c |\n|-|-|-|\n| d |\n\n# Two\nEnd"),
		"a.epub": fixture.Zip(fixture.EPUB(`<?xml version="1.0"?><html><head><title/><script src="x"/></head><body>`+first+`</body></html>`, second)...),
		"a.docx": fixture.Zip(fixture.DOCX(word("U1", "One") +
			`<w:p><w:r><w:t>Café a</w:t></w:r><w:del><w:r><w:delText>gone</w:delText></w:r></w:del><w:r><w:instrText>PAGE</w:instrText><w:t>u lait</w:t></w:r><mc:Fallback><w:t>twice</w:t></mc:Fallback></w:p>` +
			word("Mine", "Sub") + `<w:tbl><w:tr><w:tc>` + word("", "a") + `</w:tc><w:tc><w:p/></w:tc><w:tc>` + word("", "c") + `</w:tc></w:tr><w:tr><w:tc>` + word("", "d") + `</w:tc></w:tr></w:tbl>` +
			word("U1", "") + word("Heading1", "Two") + word("Normal", "End"))...),
		"a.odt": fixture.Zip(fixture.OpenDocument("text", `<text:h text:outline-level="1">One</text:h><text:p>Café<text:s/>au <office:annotation><text:p>hm</text:p></office:annotation>lait</text:p>
			<text:h text:outline-level="2">Sub</text:h><table:table><table:table-row><table:table-cell><text:p>a</text:p></table:table-cell><table:table-cell/><table:table-cell><text:p>c</text:p></table:table-cell></table:table-row>
			<table:table-row><table:table-cell><text:p>d</text:p></table:table-cell></table:table-row></table:table><text:p text:style-name="P1">Two</text:p><text:p>End</text:p>`)...),
	} {
		r := run(t, name, data)
		require.Equal(t, "One\n\nCafé au lait\n\nSub\n\na\t\tc\nd\n\nTwo\n\nEnd\n", r.text(), name)
		require.Equal(t, []string{"1 One: One Café au lait Sub a c d", "1.1 Sub: Sub a c d", "2 Two: Two End"}, r.outline(), name)
		sub := decoded(r, "outline", &archivev1.Outline{}).GetSections()[2]
		require.Equal(t, []any{"1", int32(0), int32(2), "a c d", int64(4)}, []any{sub.GetParentId(), sub.GetOrdinal(), sub.GetDepth(), sub.GetExcerpt(), sub.GetTokenEstimate()}, name)
	}
}

func TestSlides(t *testing.T) {
	for name, members := range map[string][]string{
		"a.pptx": fixture.PPTX(`<p:sp><p:ph type="title"/><a:p><a:t>Hello</a:t></a:p></p:sp><p:sp><a:p><a:t>there</a:t></a:p></p:sp>`, `<a:p><a:t>Bye</a:t></a:p>`),
		"a.odp": fixture.OpenDocument("presentation", `<draw:page><draw:frame presentation:class="title"><text:p>Hello</text:p></draw:frame><draw:frame><text:p>there</text:p></draw:frame></draw:page>
			<draw:page><text:p>Bye</text:p></draw:page>`),
	} {
		require.Equal(t, []string{"1 Hello: Hello there", "2 Slide 2: Bye"}, run(t, name, fixture.Zip(members...)).outline(), name)
	}
}

func TestPlainText(t *testing.T) {
	require.Equal(t, "a\n", run(t, "a", "\xff\xfea\x00").text())
	require.Equal(t, "  a\n\n\tb\nc\n", run(t, "a", "\ufeff  a \r\n\r\n\tb\rc\n\n").text())
	long := strings.Repeat("e\u0301 line \r\n", 400_000)
	require.True(t, strings.Repeat("é line\n", 400_000) == run(t, "a", long).text(), "pieces join without a seam")
	require.Contains(t, run(t, "a.html", "<p>"+strings.Repeat("x\n", 2000)+"é").text(), "é")
	require.Contains(t, run(t, "a", "a\nb\n\xe9 ").failure, "line 3 is not UTF-8")
}

func TestPDF(t *testing.T) {
	r := run(t, "a", fixture.PDF("", fixture.Page{Lines: []string{"Before", "1. Tides", "rise"}, Bookmark: "Tides"}, fixture.Page{Lines: []string{"and fall"}, Bookmark: "Elsewhere"}))
	require.Equal(t, "Before\n\n1. Tides\nrise\n\nand fall\n", r.text())
	require.Equal(t, []string{"1 Tides: 1. Tides rise", "2 Elsewhere: and fall"}, r.outline())
	require.NotContains(t, r.made, "ocr-text")

	r = run(t, "a", fixture.PDF("", fixture.Page{Lines: []string{"typed"}}, fixture.Page{Picture: fixture.Scan("The tide rises and falls")}))
	require.Equal(t, []string{"1 Page 1: typed", "2 Page 2: "}, r.outline())
	require.Equal(t, "[Page 2]\nThe tide rises and falls\n\n", string(r.bytes("ocr-text")))
	require.Contains(t, r.notes, "1 of its 2 pages")

	key := "<" + strings.Repeat("ab", 32) + ">"
	require.Contains(t, run(t, "a", fixture.PDF("/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O"+key+"/U"+key+">>", fixture.Page{})).failure, "encrypted")
	require.Contains(t, run(t, "a", "%PDF-1.4\nnothing more").failure, "damaged")
}

func TestPictures(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, fixture.Scan("The tide rises and falls")))
	require.Equal(t, "The tide rises and falls\n", string(run(t, "a", file.Bytes()).bytes("ocr-text")))
	require.NotEmpty(t, run(t, "a", file.Bytes()[:200]).failure)

	t.Setenv("PATH", t.TempDir())
	bare := sandbox.NewPool(config)
	defer bare.Close()
	require.Contains(t, runIn(t, bare, "a", file.Bytes(), nil).failure, "not installed")
}
