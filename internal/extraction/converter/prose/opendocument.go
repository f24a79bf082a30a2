package prose

import (
	"cmp"
	"encoding/xml"
	"strconv"
	"strings"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// OpenDocument reads a text or a presentation.
func OpenDocument(s *sandbox.Session) error {
	p, err := source.OpenDocument(s)
	if err != nil {
		return err
	}
	return Write(s, func(w *Writer) error {
		var paragraphs, slides int
		parents := map[string]string{}
		return p.Walk(source.Content, source.Visitor{
			Start: func(e xml.StartElement) bool {
				switch e.Name.Local {
				case "style":
					parents[source.Attr(e, "name")] = source.Attr(e, "parent-style-name")
					return false
				case "font-face-decls", "scripts", "forms", "annotation", "tracked-changes", "notes", "note-citation", "page-number",
					"title", "desc", "binary-data", "table-of-content-source":
					return false
				case "page":
					slides++
					w.slide(slides)
				case "frame":
					if source.Attr(e, "class") == "title" {
						w.titleSlide()
					}
				case "h":
					level, _ := strconv.Atoi(source.Attr(e, "outline-level"))
					w.Paragraph()
					w.Heading(max(level, 1))
					paragraphs++
				case "p":
					// One within another is a footnote, or in a frame.
					if paragraphs++; paragraphs > 1 {
						w.Paragraph()
					}
					// Some programs mark a heading by its style alone.
					style := source.Attr(e, "style-name")
					if number, named := strings.CutPrefix(cmp.Or(parents[style], style), "Heading_20_"); named {
						level, _ := strconv.Atoi(number)
						w.Heading(level)
					}
				case "table":
					w.Table(true)
				default:
					w.Add([]byte(source.Blank(e)))
				}
				return true
			},
			Text: func(text []byte) {
				if paragraphs > 0 {
					w.Flow(text)
				}
			},
			End: func(name string) error {
				switch name {
				case "p", "h":
					paragraphs--
					w.Paragraph()
				case "table-cell", "covered-table-cell":
					w.Cell()
				case "table-row":
					w.Row()
				case "table":
					w.Table(false)
				}
				return nil
			},
		})
	})
}
