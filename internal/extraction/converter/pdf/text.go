package pdf

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/responses"

	"github.com/docket/docket/internal/extraction/converter/prose"
	"github.com/docket/docket/internal/extraction/sandbox"
)

type bookmark struct {
	level int
	title string
}

// Text has a section for each bookmark, or in a file without any for each page.
func Text(s *sandbox.Session) error {
	return withFile(s, func(f *file) error {
		marks := map[int][]bookmark{}
		if tree, err := f.GetBookmarks(&requests.GetBookmarks{Document: f.document}); err == nil {
			byPage(marks, tree.Bookmarks, 1)
		} else {
			s.Note("its bookmarks are damaged, so the outline has its pages")
		}
		return prose.Write(s, func(w *prose.Writer) error {
			if title, err := f.FPDF_GetMetaText(&requests.FPDF_GetMetaText{Document: f.document, Tag: "Title"}); err == nil {
				w.SetTitle(title.Value)
			}
			scans := 0
			for index := range f.pages {
				s.AtPage(index+1, f.pages)
				text, scanned, err := f.text(index)
				if err != nil {
					return err
				}
				if scanned {
					scans++
				}
				if len(marks) == 0 && f.pages > 1 {
					w.Section(1, fmt.Sprint("Page ", index+1))
				}
				writePage(w, text, marks[index])
			}
			if scans == 0 {
				s.FoundAllText()
			} else {
				s.Note("%d of its %d pages have no text layer; %q is for those", scans, f.pages, sandbox.OCRText)
			}
			return nil
		})
	})
}

// byPage files bookmarks under their pages. One that leads nowhere goes with the first under it that does.
func byPage(marks map[int][]bookmark, tree []responses.GetBookmarksBookmark, level int) {
	for _, mark := range tree {
		if page := pageOf(mark); page >= 0 {
			marks[page] = append(marks[page], bookmark{level, mark.Title})
		}
		byPage(marks, mark.Children, level+1)
	}
}

func pageOf(mark responses.GetBookmarksBookmark) int {
	switch {
	case mark.DestInfo != nil:
		return mark.DestInfo.PageIndex
	case mark.ActionInfo != nil && mark.ActionInfo.DestInfo != nil:
		return mark.ActionInfo.DestInfo.PageIndex
	case len(mark.Children) > 0:
		return pageOf(mark.Children[0])
	}
	return -1
}

// writePage starts each bookmark's section at the line that has its title, or else where the last one started.
func writePage(w *prose.Writer, text string, marks []bookmark) {
	for _, mark := range marks {
		words := strings.Fields(regexp.QuoteMeta(strings.ToValidUTF8(mark.title, "")))
		// A number may stand before the title.
		if line, err := regexp.Compile(`(?im)^(?:\S{1,12}[ \t]+){0,2}` + strings.Join(words, `\s*`) + `[ \t.:]*$`); err == nil && len(words) > 0 {
			if at := line.FindStringIndex(text); at != nil {
				w.Add([]byte(text[:at[0]]))
				text = text[at[0]:]
			}
		}
		w.Section(mark.level, mark.title)
	}
	w.Add([]byte(text))
	w.Paragraph()
}
