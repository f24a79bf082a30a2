package prose

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// officeText reads the paragraphs and tables of Word and of PowerPoint, whose elements have the same local names.
// It tells see of every element, which may make the paragraph in hand a heading.
func officeText(w *Writer, p *source.Package, part string, see func(xml.StartElement) bool) error {
	var inText bool
	return p.Walk(part, source.Visitor{
		Start: func(e xml.StartElement) bool {
			switch e.Name.Local {
			// Each of these repeats text, or holds what is no longer there.
			case "Fallback", "moveFrom", "del", "tabs", "tabLst", "pPrChange":
				return false
			case "t":
				inText = true
			case "tab", "ptab":
				w.Add([]byte("\t"))
			case "br", "cr":
				w.Add([]byte("\n"))
			case "noBreakHyphen":
				w.Add([]byte("-"))
			case "txbxContent":
				w.Paragraph()
			case "tbl":
				w.Table(true)
			}
			return see(e)
		},
		Text: func(text []byte) {
			if inText {
				w.Add(text)
			}
		},
		End: func(name string) error {
			switch inText = false; name {
			case "p":
				w.Paragraph()
			case "tc":
				w.Cell()
			case "tr":
				w.Row()
			case "tbl":
				w.Table(false)
			}
			return nil
		},
	})
}

// DOCX reads a Word file's body, and then its footnotes and endnotes.
func DOCX(s *sandbox.Session) error {
	p, main, related, err := source.OpenOffice(s)
	if err != nil {
		return err
	}
	levels, err := headingStyles(p, related["styles"])
	if err != nil {
		return err
	}
	return Write(s, func(w *Writer) error {
		for _, part := range []string{main, related["footnotes"], related["endnotes"]} {
			if err == nil && (part == main || p.Has(part) != nil) {
				err = officeText(w, p, part, func(e xml.StartElement) bool {
					switch e.Name.Local {
					case "pStyle":
						w.Heading(levels(source.Attr(e, "val")))
					case "outlineLvl":
						w.Heading(outlineLevel(source.Attr(e, "val")))
					}
					return true
				})
			}
		}
		return err
	})
}

// outlineLevel counts from 1 where Word counts from 0. Its 9 is body text.
func outlineLevel(value string) int {
	level, _ := strconv.Atoi(value)
	return (level + 1) % 10
}

// headingStyles returns the level that each style gives. A style's id is in the author's language, and its name is not.
func headingStyles(p *source.Package, part string) (_ func(id string) int, err error) {
	type value struct {
		Val string `xml:"val,attr"`
	}
	type style struct {
		ID      string `xml:"styleId,attr"`
		Name    value  `xml:"name"`
		BasedOn value  `xml:"basedOn"`
		Level   value  `xml:"pPr>outlineLvl"`
	}
	var sheet struct {
		Styles []style `xml:"style"`
	}
	if p.Has(part) != nil {
		err = p.Decode(part, &sheet)
	}
	styles := map[string]style{}
	for _, s := range sheet.Styles {
		styles[s.ID] = s
	}
	return func(id string) (level int) {
		const deepest = 20
		for hops := 0; id != "" && hops < deepest; hops, id = hops+1, styles[id].BasedOn.Val {
			if stated := styles[id].Level.Val; stated != "" {
				return outlineLevel(stated)
			}
			if number, named := strings.CutPrefix(strings.ToLower(cmp.Or(styles[id].Name.Val, id)), "heading"); named {
				level, _ = strconv.Atoi(strings.TrimSpace(number))
				return level
			}
		}
		return 0
	}, err
}

// PPTX makes a section of each slide, in the order of the show.
func PPTX(s *sandbox.Session) error {
	p, main, related, err := source.OpenOffice(s)
	if err != nil {
		return err
	}
	var show struct {
		Slides []struct {
			Attrs []xml.Attr `xml:",any,attr"`
		} `xml:"sldIdLst>sldId"`
	}
	if err := p.Decode(main, &show); err != nil {
		return err
	}
	return Write(s, func(w *Writer) error {
		for i, slide := range show.Slides {
			s.AtPage(i+1, len(show.Slides))
			var part string
			for _, attr := range slide.Attrs {
				if attr.Name.Local == "id" && attr.Name.Space != "" {
					part = related[attr.Value]
				}
			}
			w.slide(i + 1)
			if err := officeText(w, p, part, func(e xml.StartElement) bool {
				if kind := source.Attr(e, "type"); e.Name.Local == "ph" && (kind == "title" || kind == "ctrTitle") {
					w.titleSlide()
				}
				return e.Name.Local != "fld" || source.Attr(e, "type") != "slidenum"
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

// slide begins a section that has a number for its title, until titleSlide gives it the next paragraph.
func (w *Writer) slide(number int) { w.Section(1, fmt.Sprint("Slide ", number)) }

func (w *Writer) titleSlide() {
	w.Paragraph()
	w.Heading(renames)
}
