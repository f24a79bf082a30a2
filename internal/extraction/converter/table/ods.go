package table

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// ODS is the bridge of an OpenDocument spreadsheet.
func ODS(s *sandbox.Session) error {
	p, err := source.OpenDocument(s)
	if err != nil {
		return err
	}
	return convertWorkbook(s, func(b *workbook) error {
		sheet := &odsSheet{workbook: b}
		return p.Walk(source.Content, source.Visitor{Start: sheet.start, End: sheet.end, Text: func(text []byte) {
			if sheet.inText {
				sheet.shown.Write(text)
			}
		}})
	})
}

// odsSheet is where the reading has come to. A row or a cell may stand for many alike, and a sheet ends in a million that are empty.
type odsSheet struct {
	*workbook
	line, rows, columns, blanks int
	cells                       []string
	value                       string
	shown                       strings.Builder
	inText                      bool
}

func repeats(e xml.StartElement, what string) int {
	count, _ := strconv.Atoi(source.Attr(e, "number-"+what+"-repeated"))
	return min(max(count, 1), 1<<24)
}

func (o *odsSheet) start(e xml.StartElement) bool {
	switch e.Name.Local {
	case "annotation", "shapes", "frame", "automatic-styles", "tracked-changes", "dde-links":
		return false
	case "table":
		o.line = 0
		o.sheet(source.Attr(e, "name"))
	case "table-row":
		o.rows, o.cells, o.blanks = repeats(e, "rows"), o.cells[:0], 0
	case "table-cell", "covered-table-cell":
		o.shown.Reset()
		o.columns, o.value = repeats(e, "columns"), cmp.Or(source.Attr(e, "value"), source.Attr(e, "date-value"), source.Attr(e, "boolean-value"))
		for _, attr := range e.Attr {
			// A formula that has failed has the value 0.
			if attr.Name.Local == "value-type" && (attr.Value == "error" || attr.Value == "string") {
				o.value = ""
			}
		}
	case "p":
		if o.inText = true; o.shown.Len() > 0 {
			o.shown.WriteByte('\n')
		}
	default:
		o.shown.WriteString(source.Blank(e))
	}
	return true
}

func (o *odsSheet) end(name string) error {
	switch name {
	case "p":
		o.inText = false
	case "table-cell", "covered-table-cell":
		cell := cmp.Or(strings.TrimSuffix(o.value, "T00:00:00"), o.shown.String())
		if cell == "" {
			o.blanks += o.columns
			return nil
		}
		if len(o.cells)+o.blanks+o.columns > maxColumns {
			return fmt.Errorf("row %d has more than %d columns", o.line+1, maxColumns)
		}
		o.cells, o.blanks = append(append(o.cells, make([]string, o.blanks)...), slices.Repeat([]string{cell}, o.columns)...), 0
	case "table-row":
		for n := 1; n <= o.rows && len(o.cells) > 0 && len(o.tables) > 0; n++ {
			if err := o.add(o.line+n, o.cells); err != nil {
				return err
			}
		}
		o.line += o.rows
	}
	return nil
}
