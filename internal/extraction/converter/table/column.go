package table

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/docket/docket/internal/platform/errs"
)

// giveUpAfter is how many more cells of text than values show that a column is plain text.
const giveUpAfter = 20

// dressed matches a figure that something keeps from being a value: a currency, a unit or a leading zero.
var dressed = regexp.MustCompile(`^[-(]?\p{Sc}?\s?\d[\d.,/\pZ]*\S{0,4}$`)

// column is what the cells of one column have shown so far.
type column struct {
	name string
	// fit has the kinds that fit all its values.
	fit                            kinds
	filled, values, words, missing int64
	// odd is its first cell of text, and doubtful its first value that two kinds read differently.
	odd, doubtful, absent sample
	// kind is settled at the end.
	kind kinds
}

type sample struct {
	line int
	cell string
}

func (s *sample) keep(line int, cell string) {
	if s.line == 0 {
		*s = sample{line, strings.Clone(errs.Truncate(cell, 60))}
	}
}

func (c *column) observe(line int, cell string, allowed kinds) {
	if c.filled++; c.words > c.values+giveUpAfter {
		return
	}
	fit := findMatchingKinds(cell, c.fit&allowed)
	switch {
	case fit != 0:
		c.fit, c.values = fit, c.values+1
		if c.doubtful.line == 0 && ((fit&points != 0 && fit&commas != 0 && strings.ContainsAny(cell, ".,")) || (fit&dayFirst != 0 && fit&monthFirst != 0)) {
			c.doubtful.keep(line, cell)
		}
	case allowed == anyKind && isMissing(cell):
		c.missing++
		c.absent.keep(line, cell)
	default:
		c.words++
		c.odd.keep(line, cell)
	}
}

// describeConventions returns the ways of writing that the column leaves no doubt of.
func (c *column) describeConventions() (sure kinds) {
	for _, pair := range [][2]kinds{{points, commas}, {commas, points}, {dayFirst, monthFirst}, {monthFirst, dayFirst}} {
		if c.words == 0 && c.values > 0 && c.fit&pair[0] != 0 && c.fit&pair[1] == 0 {
			sure |= pair[0]
		}
	}
	return sure
}

// resolveTypes gives the column its kind, and returns what a reader should know of that. Where its own
// cells could be read two ways, the habits of the table decide, if they agree.
func (c *column) resolveTypes(t *table, habits kinds) (note string) {
	c.kind = text
	switch {
	case c.words > 0 && (c.values >= c.words || dressed.MatchString(c.odd.cell)):
		return fmt.Sprintf("column %q is text, since %s %d has %q", c.name, t.unit, c.odd.line, c.odd.cell)
	case c.words > 0 || c.values == 0:
		return ""
	}
	if t.decimalPoint && habits&(points|commas) == 0 && !strings.Contains(c.doubtful.cell, ",") {
		habits |= points
	}
	for _, pair := range [][2]kinds{{points, commas}, {dayFirst, monthFirst}} {
		if c.doubtful.line == 0 || c.fit&pair[0] == 0 || c.fit&pair[1] == 0 {
			continue
		}
		if (habits&pair[0] != 0) == (habits&pair[1] != 0) {
			ways := map[kinds]string{points: "the mark may be decimal, or group thousands", dayFirst: "the day or the month may come first"}[pair[0]]
			return fmt.Sprintf("column %q is text, since in %q on %s %d %s", c.name, c.doubtful.cell, t.unit, c.doubtful.line, ways)
		}
		c.fit &= habits
	}
	if c.kind = c.fit.first(); c.missing > 0 {
		return fmt.Sprintf("column %q has null for %q on %s %d, and for any like it: %d in all", c.name, c.absent.cell, t.unit, c.absent.line, c.missing)
	}
	return ""
}
