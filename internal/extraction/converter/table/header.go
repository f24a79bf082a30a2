package table

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// headRows is how many rows are looked at for a table's header.
const headRows = 50

var errEnough = errors.New("enough rows")

func filled(r row) (count int) {
	for _, cell := range r.cells {
		if cell != "" {
			count++
		}
	}
	return count
}

// values counts the cells that are not words. A year is as likely to name a column.
func values(r row, years bool) (count int) {
	for _, cell := range r.cells {
		year, _ := strconv.Atoi(cell)
		if cell != "" && findMatchingKinds(cell, anyKind) != 0 && (years || year < 1900 || year > 2100) {
			count++
		}
	}
	return count
}

// findHeader returns the names of the columns, if they have any, and notes where the data begins.
func (t *table) findHeader(stated *bool) ([]string, error) {
	var head []row
	if err := t.scan(func(r row) error {
		if head = append(head, row{line: r.line, cells: slices.Clone(r.cells)}); len(head) == headRows {
			return errEnough
		}
		return nil
	}); err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	if len(head) == 0 {
		return nil, errNoTable
	}
	start := 0
	for (stated == nil || *stated) && start < len(head)-1 && t.isPreamble(head[start], head[start+1:]) {
		start++
	}
	if start > 0 {
		t.addNote("the rows above the table are left out, from %q on: %d in all", strings.TrimSpace(strings.Join(head[0].cells, " ")), start)
	}
	first := head[start]
	t.firstLine, t.width = first.line, len(first.cells)
	if named := isHeader(first, head[start+1:]); (stated == nil && named) || (stated != nil && *stated) {
		t.firstLine++
		return first.cells, nil
	}
	if stated == nil {
		t.addNote("%s %d holds values, so it is taken for data and the columns are numbered; declare a header if it is one", t.unit, first.line)
	}
	return nil, nil
}

// isPreamble reports whether a row is a title, a comment, or the names of groups of columns. A row of names must follow.
func (t *table) isPreamble(r row, below []row) bool {
	widest := slices.MaxFunc(below, func(a, b row) int { return filled(a) - filled(b) })
	at := slices.IndexFunc(below, func(next row) bool { return 2*filled(next) > filled(widest) && filled(next) > 1 })
	if at < 0 {
		return false
	}
	next, comment := below[at], strings.HasPrefix(r.cells[0], "#")
	switch {
	case comment && len(r.cells) != len(next.cells), comment && filled(r) == 1:
		return true
	case filled(r) >= filled(next) || values(next, false) > 0:
		return false
	case filled(r) == 1:
		// A lone name over rows that are mostly as narrow is a header, and the wide row is the odd one.
		wide := slices.DeleteFunc(slices.Clone(below), func(next row) bool { return filled(next) < 2 })
		return 2*len(wide) > len(below)
	}
	// A header may leave some columns unnamed, so the row under it must stand out from the data too.
	return at+1 < len(below) && values(below[at+1], true) > 0
}

// isHeader is false only for a row that has values wherever the next has them.
func isHeader(r row, below []row) bool {
	return values(r, false) == 0 || (len(below) > 0 && values(r, true) < values(below[0], true) && 2*values(r, true) < filled(r))
}
