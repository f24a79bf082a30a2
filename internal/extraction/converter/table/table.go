// Package table describes tables, and writes those of text and of spreadsheets as Parquet.
// It reads a table twice: once for what its columns are, and once for their values.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/docket/docket/internal/extraction/sandbox"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

const maxColumns = 10_000

var errNoTable = errors.New("it holds no table")

// row is valid until the next.
type row struct {
	line  int
	cells []string
	// allowed, if set, has what each cell may be read as, which is nothing for null. Otherwise an empty cell is null.
	allowed []kinds
}

func (r row) kindsOf(i int) kinds {
	switch {
	case i >= len(r.cells):
		return 0
	case r.allowed != nil:
		return r.allowed[i]
	case r.cells[i] == "":
		return 0
	}
	return anyKind
}

// table is some rows, and what is found of them.
type table struct {
	// scan passes each row that is not blank, with its cells trimmed. It may be called again.
	scan func(each func(row) error) error
	// unit is what line numbers count.
	unit, sheet string
	// names, if set, names the columns so far, and no row is a header.
	names func() []string
	// decimalPoint is whether 1.234 is a fraction unless the table shows otherwise, and even whether rows must have no more cells than the header.
	decimalPoint, even bool

	// firstLine is where the data begins, and width how many cells the header has.
	firstLine, width int
	columns          []*column
	schema           archivev1.DatasetSchema
}

func (t *table) addNote(format string, args ...any) {
	const most = 100
	if len(t.schema.Notes) < most {
		t.schema.Notes = append(t.schema.Notes, fmt.Sprintf(format, args...))
	}
}

func (t *table) data(each func(row) error) error {
	return t.scan(func(r row) error {
		if r.line < t.firstLine {
			return nil
		}
		return each(r)
	})
}

// inferSchema reads every row, and settles the schema.
func (t *table) inferSchema(header *bool) (err error) {
	var (
		names        []string
		count, short int64
		firstShort   int
		last         sample
	)
	if t.names == nil {
		if names, err = t.findHeader(header); err != nil {
			return err
		}
	}
	if err := t.data(func(r row) error {
		if t.even && len(r.cells) < t.width {
			short, firstShort = short+1, cmp.Or(firstShort, r.line)
		}
		count, last = count+1, sample{r.line, ""}
		if len(r.cells) > 0 {
			last.cell = r.cells[0]
		}
		return t.observe(r)
	}); err != nil {
		return err
	}
	if t.names != nil {
		names = t.names()
	} else if word := strings.ToLower(last.cell); count > 1 && slices.Contains([]string{"total", "totals", "sum", "grand total"}, strings.TrimSuffix(word, ":")) {
		t.addNote("%s %d looks like a total of the others, and is kept as a row", t.unit, last.line)
	}
	if short > 0 {
		t.addNote("rows with fewer fields than the header have null for the rest, from %s %d on: %d in all", t.unit, firstShort, short)
	}
	t.schema.RowCount, t.schema.Sheet = &count, t.sheet
	return t.resolveTypes(names)
}

func (t *table) widen(width int) error {
	if width > maxColumns {
		return fmt.Errorf("it has more than %d columns", maxColumns)
	}
	for len(t.columns) < width {
		t.columns = append(t.columns, &column{fit: anyKind})
	}
	return nil
}

func (t *table) observe(r row) error {
	for i, cell := range r.cells {
		allowed := r.kindsOf(i)
		if allowed == 0 {
			continue
		}
		if t.even && i >= t.width {
			return fmt.Errorf("line %d has %d fields, where the table has %d; a value that holds the separator needs quotes", r.line, len(r.cells), t.width)
		}
		if err := t.widen(i + 1); err != nil {
			return err
		}
		t.columns[i].observe(r.line, cell, allowed)
	}
	return nil
}

// resolveTypes names and types the columns. One with neither a name nor a value has no kind, and is left out.
func (t *table) resolveTypes(names []string) error {
	if err := t.widen(len(names)); err != nil {
		return err
	}
	var habits kinds
	for _, c := range t.columns {
		habits |= c.describeConventions()
	}
	names = append(names, make([]string, len(t.columns)-len(names))...)
	taken := newNames(names)
	for i, c := range t.columns {
		if names[i] == "" && c.filled == 0 {
			continue
		}
		stated := norm.NFC.String(names[i])
		if c.name = taken.unique(cmp.Or(stated, fmt.Sprint("column_", len(t.schema.Fields)+1))); stated != "" && c.name != stated {
			t.addNote("a second column named %q is %q", stated, c.name)
		}
		if note := c.resolveTypes(t, habits); note != "" {
			t.addNote("%s", note)
		}
		kind, _ := getColumnType(c.kind)
		t.schema.Fields = append(t.schema.Fields, &archivev1.DatasetField{Name: c.name, Type: kind, Nullable: true})
	}
	if len(t.schema.Fields) == 0 {
		return errNoTable
	}
	return nil
}

// names gives out each name once. A number that it adds never makes a name that someone has stated.
type names struct {
	stated map[string]bool
	uses   map[string]int
}

func newNames(stated []string) names {
	n := names{map[string]bool{}, map[string]int{}}
	for _, name := range stated {
		n.stated[name] = true
	}
	return n
}

func (n names) unique(name string) string {
	n.uses[name]++
	for next := name; ; n.uses[name]++ {
		if n.uses[name] > 1 {
			next = fmt.Sprint(name, "_", n.uses[name])
		}
		if next == name || (!n.stated[next] && n.uses[next] == 0) {
			return next
		}
	}
}

// convert writes the datasets of some tables, if the task asks for them, and then their schema.
func convert(s *sandbox.Session, tables ...*table) error {
	var schemas []*archivev1.DatasetSchema
	for _, t := range tables {
		err := t.inferSchema(s.Claim.Header)
		if errors.Is(err, errNoTable) {
			continue
		}
		if err == nil && s.Bridge == sandbox.Dataset {
			err = t.write(s.Begin(sandbox.Output{Name: sandbox.Dataset, SubKey: t.sheet, MediaType: "application/vnd.apache.parquet"}))
		}
		if err != nil && t.sheet != "" {
			return fmt.Errorf("the sheet %q: %w", t.sheet, err)
		} else if err != nil {
			return err
		}
		for _, note := range t.schema.GetNotes() {
			s.Note("%s", strings.TrimPrefix(t.sheet+": "+note, ": "))
		}
		schemas = append(schemas, &t.schema)
	}
	if len(schemas) == 0 {
		return errNoTable
	}
	first := schemas[0]
	if first.GetSheet() != "" {
		first = &archivev1.DatasetSchema{Fields: first.GetFields(), RowCount: first.RowCount, Notes: first.GetNotes(), Sheet: first.GetSheet(), Sheets: schemas}
	}
	if len(schemas) > 1 {
		s.Note("it has %d tables; the schema's fields are those of the sheet %q, and its sheets have them all", len(schemas), first.GetSheet())
	}
	return s.BeginMessage(sandbox.Schema, first)(first)
}
