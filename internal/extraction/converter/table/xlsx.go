package table

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// XLSX is the bridge of an Excel workbook. A formula counts as the value that is stored with it.
func XLSX(s *sandbox.Session) error {
	p, _, related, err := source.OpenOffice(s)
	if err != nil {
		return err
	}
	if err := checkSheets(s, p, related); err != nil {
		return err
	}
	book, err := excelize.OpenReader(s.Open(), excelize.Options{UnzipSizeLimit: s.MaxInflated, UnzipXMLSizeLimit: min(s.MaxInflated, 64<<20), TmpDir: os.TempDir()})
	if err != nil {
		return fmt.Errorf("the workbook is damaged: %w", err)
	}
	defer book.Close()
	if err := plainFormats(book); err != nil {
		return err
	}
	return convertWorkbook(s, func(b *workbook) error {
		for _, name := range book.GetSheetList() {
			if err := readSheet(b, book, name); err != nil {
				return fmt.Errorf("the sheet %q: %w", name, err)
			}
		}
		return nil
	})
}

// checkSheets finds what excelize would pass over in silence: XML that breaks off, and formulas that were never worked out.
func checkSheets(s *sandbox.Session, p *source.Package, related map[string]string) error {
	for _, part := range slices.Compact(slices.Sorted(maps.Values(related))) {
		if !strings.Contains(part, "worksheets/") {
			continue
		}
		var (
			cell, first              string
			formula, stored, inValue bool
			blanks                   int
		)
		if err := p.Walk(part, source.Visitor{
			Start: func(e xml.StartElement) bool {
				if inValue, formula = e.Name.Local == "v", formula || e.Name.Local == "f"; e.Name.Local == "c" {
					cell, formula, stored = source.Attr(e, "r"), false, source.Attr(e, "t") == "str"
				}
				return true
			},
			Text: func([]byte) { stored = stored || inValue },
			End: func(name string) error {
				if name == "c" && formula && !stored {
					blanks, first = blanks+1, cmp.Or(first, cell)
				}
				return nil
			},
		}); err != nil {
			return err
		}
		if blanks > 0 {
			s.Note("%d formulas, from the cell %s on, have no stored value and are null; save the workbook from a spreadsheet program", blanks, first)
		}
	}
	return nil
}

const midnight = " 00:00:00.000"

// plainFormats has every number shown in full, and every date and time in one way, whatever the sheet's author chose.
func plainFormats(book *excelize.File) error {
	if book.Styles == nil || book.Styles.CellXfs == nil {
		return nil
	}
	styles, plain := len(book.Styles.CellXfs.Xf), map[string]*int{"": new(0)}
	for id := range styles {
		style, err := book.GetStyle(id)
		if err != nil {
			return err
		}
		code := plainFormat(style)
		if plain[code] == nil {
			made, err := book.NewStyle(&excelize.Style{CustomNumFmt: &code})
			if err != nil {
				return err
			}
			plain[code] = book.Styles.CellXfs.Xf[made].NumFmtID
		}
		book.Styles.CellXfs.Xf[id].NumFmtID = plain[code]
	}
	return nil
}

func plainFormat(style *excelize.Style) string {
	const moment, clock, span = "yyyy-mm-dd hh:mm:ss.000", "hh:mm:ss", "[h]:mm:ss"
	switch id := style.NumFmt; {
	case style.CustomNumFmt != nil:
	case id == 46:
		return span
	case (id >= 18 && id <= 21) || (id >= 32 && id <= 35) || id == 45 || id == 47 || id == 55 || id == 56:
		return clock
	case (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58):
		return moment
	default:
		return ""
	}
	var letters string
	parser := nfp.NumberFormatParser()
	for _, section := range parser.Parse(*style.CustomNumFmt) {
		for _, token := range section.Items {
			switch token.TType {
			case nfp.TokenTypeElapsedDateTimes:
				return span
			case nfp.TokenTypeDateTimes:
				letters += strings.ToLower(strings.ReplaceAll(strings.ToUpper(token.TValue), "AM/PM", "h"))
			}
		}
	}
	switch {
	case letters == "":
		return ""
	case strings.ContainsAny(letters, "hs") && !strings.ContainsAny(letters, "yd"):
		return clock
	}
	return moment
}

func readSheet(b *workbook, book *excelize.File, name string) error {
	rows, err := book.Rows(name)
	if err != nil {
		return err
	}
	defer rows.Close()
	b.sheet(name)
	for line := 1; err == nil && rows.Next(); line++ {
		var cells []string
		if cells, err = rows.Columns(); err == nil {
			for i, cell := range cells {
				cells[i] = strings.TrimSuffix(cell, midnight)
			}
			err = b.add(line, cells)
		}
	}
	return cmp.Or(err, rows.Error())
}
