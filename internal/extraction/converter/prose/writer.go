// Package prose turns documents into plain text with an outline of its sections.
package prose

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/docket/docket/internal/extraction/sandbox"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

const (
	maxSections   = 50_000
	titleBytes    = 300
	excerptBytes  = 240
	bytesPerToken = 4
	// maxHeld is how much of one paragraph is held before some of it is written.
	maxHeld = 1 << 20
)

// The gaps between blocks, narrowest first.
const (
	noGap = iota
	lineGap
	paragraphGap
)

var gaps = [...]string{"", "\n", "\n\n"}

// Writer writes the rendition "text" as it comes, and "outline" at the end.
type Writer struct {
	session *sandbox.Session
	out     *bufio.Writer
	size    int64
	outline *archivev1.Outline
	// open has the root, and the sections under it that have not ended.
	open []*section
	// block is the paragraph in hand, and level is not 0 if that is a heading.
	block []byte
	level int
	gap   int
	// cells counts the ends of cells since the last text. A table within a cell flows as its text.
	cells, tables int
}

type section struct {
	*archivev1.Section
	level    int
	children int32
}

// Write has fill write a text, and then writes its outline.
func Write(s *sandbox.Session, fill func(*Writer) error) error {
	root := &archivev1.Section{Id: "0"}
	w := &Writer{session: s, out: s.BeginText(sandbox.Text), outline: &archivev1.Outline{Sections: []*archivev1.Section{root}}, open: []*section{{Section: root}}}
	if err := fill(w); err != nil {
		return err
	}
	if w.flush(); w.size > 0 {
		w.emit([]byte("\n"))
	}
	w.closeTo(0)
	for _, section := range w.outline.GetSections() {
		section.TokenEstimate, section.Excerpt = (section.GetEnd()-section.GetStart()+bytesPerToken-1)/bytesPerToken, oneLine(section.GetExcerpt(), excerptBytes)
	}
	if w.outline.GetCut() {
		s.Note("the outline has only the first %d headings", maxSections)
	}
	return s.BeginMessage(sandbox.Outline, w.outline)(w.outline)
}

func oneLine(text string, limit int) string {
	text = strings.Join(strings.Fields(text[:min(len(text), 4*limit)]), " ")
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

// SetTitle names the whole text, unless it has a name.
func (w *Writer) SetTitle(title string) {
	if w.open[0].GetTitle() == "" {
		w.open[0].Title = oneLine(norm.NFC.String(title), titleBytes)
	}
}

func (w *Writer) closeTo(level int) {
	for len(w.open) > 0 && w.open[len(w.open)-1].level >= level {
		w.open[len(w.open)-1].End, w.open = w.size, w.open[:len(w.open)-1]
	}
}

// Section begins a section at the next text, under the last one of a lower level. Levels count from 1.
func (w *Writer) Section(level int, title string) {
	w.Paragraph()
	w.begin(level, title)
}

func (w *Writer) begin(level int, title string) {
	if w.outline.Cut = len(w.outline.GetSections()) > maxSections; w.outline.GetCut() {
		return
	}
	w.closeGap()
	w.closeTo(max(level, 1))
	parent := w.open[len(w.open)-1]
	next := &archivev1.Section{
		Id: strings.TrimPrefix(fmt.Sprint(parent.GetId(), ".", parent.children+1), "0."), ParentId: parent.GetId(), Ordinal: parent.children, Depth: int32(len(w.open)),
		Title: oneLine(norm.NFC.String(title), titleBytes), Start: w.size,
	}
	parent.children++
	w.open, w.outline.Sections = append(w.open, &section{Section: next, level: max(level, 1)}), append(w.outline.Sections, next)
}

// renames is the level of a heading that only gives the last section its title.
const renames = -1

// Heading makes the paragraph in hand a heading.
func (w *Writer) Heading(level int) { w.level = level }

// Add adds text to the paragraph in hand, as it is.
func (w *Writer) Add(text []byte) {
	if w.block = append(w.block, text...); len(w.block) > maxHeld {
		// What follows a letter may still be its accent.
		if end := norm.NFC.LastBoundary(bytes.TrimRight(w.block, " \t")); end > 0 {
			w.write(w.block[:end])
			w.block = append(w.block[:0], w.block[end:]...)
		}
	}
}

// Flow adds text in which any run of white space is one space.
func (w *Writer) Flow(text []byte) {
	for len(text) > 0 {
		word := bytes.IndexAny(text, " \t\n\r\f")
		if word < 0 {
			word = len(text)
		}
		if word > 0 {
			w.Add(text[:word])
		} else if word = 1; len(w.block) > 0 && w.block[len(w.block)-1] > ' ' {
			w.block = append(w.block, ' ')
		}
		text = text[word:]
	}
}

// Copy adds all that a reader has.
func (w *Writer) Copy(from io.Reader) error {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if w.Add(buffer[:n]); err == io.EOF { //nolint:errorlint // a reader returns it as it is
			return nil
		} else if err != nil {
			return err
		}
		if err := w.session.ChargeInflated(0); err != nil {
			return err
		}
	}
}

// Paragraph ends the paragraph in hand. In a cell of a table it only leaves a space.
func (w *Writer) Paragraph() { w.end(paragraphGap) }

// Line is Paragraph without a blank line after it.
func (w *Writer) Line() { w.end(lineGap) }

func (w *Writer) end(gap int) {
	if w.tables > 0 && w.level == 0 && len(w.block) < titleBytes {
		w.Flow([]byte(" "))
		return
	}
	w.flush()
	w.gap = max(w.gap, gap)
}

// Table goes into a table, or out of it.
func (w *Writer) Table(into bool) {
	if w.Paragraph(); into {
		w.tables++
	} else if w.tables = max(0, w.tables-1); w.tables == 0 {
		w.Paragraph()
	}
}

// Cell ends a cell of a table.
func (w *Writer) Cell() {
	w.flush()
	w.cells++
}

// Row ends a row of a table.
func (w *Writer) Row() {
	w.flush()
	w.gap, w.cells = max(w.gap, lineGap), 0
}

func (w *Writer) flush() {
	text := bytes.TrimRightFunc(bytes.TrimLeft(w.block, "\n"), unicode.IsSpace)
	level := w.level
	if w.block, w.level = w.block[:0], 0; len(text) == 0 {
		return
	}
	if level == renames && len(w.open) > 1 && !w.outline.GetCut() {
		w.open[len(w.open)-1].Title = oneLine(norm.NFC.String(string(text)), titleBytes)
	} else if level > 0 {
		w.gap, w.cells = paragraphGap, 0
		w.begin(level, string(text))
	}
	if w.write(text); level != 0 && !w.outline.GetCut() {
		w.open[len(w.open)-1].Excerpt = ""
	}
}

func (w *Writer) closeGap() {
	if w.size > 0 {
		w.emit([]byte(gaps[w.gap]))
	}
	w.emit(bytes.Repeat([]byte("\t"), w.cells))
	w.gap, w.cells = noGap, 0
}

// write leaves no space at the end of a line, and each accent joined to its letter.
func (w *Writer) write(text []byte) {
	w.closeGap()
	for line := range bytes.Lines(norm.NFC.Bytes(text)) {
		if content, ends := bytes.CutSuffix(line, []byte("\n")); ends {
			w.emit(bytes.TrimRight(content, " \t"))
			line = line[len(content):]
		}
		w.emit(line)
	}
}

func (w *Writer) emit(text []byte) {
	_, _ = w.out.Write(text) // its error stays, for the last flush
	w.size += int64(len(text))
	for _, s := range w.open {
		if capacity := 2*excerptBytes - len(s.GetExcerpt()); capacity > 0 {
			s.Excerpt += string(text[:min(len(text), capacity)])
		}
	}
}
