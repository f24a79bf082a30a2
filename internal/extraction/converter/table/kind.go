package table

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
)

// kinds are ways to read a text as a value. A column has the first that fits all its cells, and is text without one.
type kinds uint16

const (
	boolean kinds = 1 << iota
	// A number's decimal mark is a point or a comma, and the other one may group its thousands.
	wholePoint
	wholeComma
	realPoint
	realComma
	date
	dateDayFirst
	dateMonthFirst
	localTime
	timeDayFirst
	timeMonthFirst
	zonedTime
	// text fits everything, and so is never tested.
	text

	anyKind    = text | (text - 1)
	points     = wholePoint | realPoint
	commas     = wholeComma | realComma
	dayFirst   = dateDayFirst | timeDayFirst
	monthFirst = dateMonthFirst | timeMonthFirst
	moments    = date | localTime | zonedTime | dayFirst | monthFirst
)

func (k kinds) first() kinds { return k & -k }

// getColumnType returns a kind's name in a schema, and its type in Parquet.
func getColumnType(kind kinds) (string, parquet.Node) {
	switch kind {
	case boolean:
		return "boolean", parquet.Leaf(parquet.BooleanType)
	case wholePoint, wholeComma:
		return "int64", parquet.Int(64)
	case realPoint, realComma:
		return "double", parquet.Leaf(parquet.DoubleType)
	case date, dateDayFirst, dateMonthFirst:
		return "date", parquet.Date()
	case localTime, timeDayFirst, timeMonthFirst:
		return "local-timestamp", parquet.TimestampAdjusted(parquet.Microsecond, false)
	case zonedTime:
		return "timestamp", parquet.Timestamp(parquet.Microsecond)
	}
	return "string", parquet.String()
}

// exactDigits is how many digits a double always holds.
const exactDigits = 15

// findMatchingKinds returns those of some kinds that a cell can be read as.
func findMatchingKinds(cell string, among kinds) (fit kinds) {
	if digits := strings.TrimPrefix(cell, "-"); len(digits) <= exactDigits && allDigits(digits) && (digits[0] != '0' || len(digits) == 1) {
		return among & (points | commas)
	}
	for left := among &^ text; left != 0; left &= left - 1 {
		if _, ok := parseValue(cell, left.first()); ok {
			fit |= left.first()
		}
	}
	return fit
}

func allDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return text != ""
}

// parseValue reads a cell that is not empty. It refuses whatever would lose a digit.
func parseValue(cell string, kind kinds) (parquet.Value, bool) {
	switch {
	case kind == boolean:
		yes := strings.EqualFold(cell, "true")
		return parquet.BooleanValue(yes), yes || strings.EqualFold(cell, "false")
	case kind&moments != 0:
		return parseTimestamp(cell, kind)
	}
	number, digits, whole := plainNumber(cell, kind&commas != 0)
	if kind&(wholePoint|wholeComma) != 0 {
		if !whole {
			return parquet.Value{}, false
		}
		n, err := strconv.ParseInt(number, 10, 64)
		return parquet.Int64Value(n), err == nil
	}
	if number == "" {
		return parquet.Value{}, false
	}
	x, err := strconv.ParseFloat(number, 64)
	return parquet.DoubleValue(x), err == nil && (digits <= exactDigits || holds(x, number))
}

func significant(number string) string {
	number, _, _ = strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(number, ".", "", 1), "-+0")
}

// holds reports whether a double prints as these digits. At a power of two, its shortest form need not be the nearest of that length.
func holds(x float64, number string) bool {
	digits := significant(number)
	return significant(strconv.FormatFloat(x, 'e', -1, 64)) == digits || significant(strconv.FormatFloat(x, 'e', len(digits)-1, 64)) == digits
}

// plainNumber returns a number as strconv takes it, or nothing. A leading zero or plus marks a code, and not a count.
func plainNumber(cell string, comma bool) (number string, digits int, whole bool) {
	mark, grouping := ".", ","
	if comma {
		mark, grouping = ",", "."
	}
	sign, rest, exponent := "", cell, ""
	if first, size := utf8.DecodeRuneInString(cell); first == '-' || first == '−' || (first == '+' && strings.Contains(cell, mark)) {
		sign, rest = strings.TrimPrefix(strings.Replace(cell[:size], "−", "-", 1), "+"), cell[size:]
	}
	if at := strings.IndexAny(rest, "eE"); at > 0 {
		if rest, exponent = rest[:at], rest[at:]; !allDigits(strings.TrimLeft(exponent[1:], "+-")) || len(exponent) > 5 {
			return "", 0, false
		}
	}
	integer, fraction, marked := strings.Cut(rest, mark)
	grouped := len(integer) > 4 && !allDigits(integer)
	if grouped {
		integer = ungroup(integer, grouping)
	}
	if (marked && !allDigits(fraction)) || (!allDigits(integer) && (integer != "" || !marked || grouped)) || (len(integer) > 1 && integer[0] == '0') {
		return "", 0, false
	}
	if number = cell; grouped || (marked && comma) || len(sign)+len(rest)+len(exponent) != len(cell) {
		number = sign + integer + strings.TrimSuffix("."+fraction, ".") + exponent
	}
	return number, len(integer) + len(fraction), !marked && exponent == ""
}

// ungroup returns the digits of a whole number in groups of three, or nothing.
func ungroup(integer, grouping string) string {
	for _, separator := range []string{grouping, "\u00a0", "\u202f", "'", "’"} {
		groups := strings.Split(integer, separator)
		if len(groups) == 1 {
			continue
		}
		for i, group := range groups {
			if len(group) > 3 || group == "" || (i > 0 && len(group) < 3) {
				return ""
			}
		}
		return strings.Join(groups, "")
	}
	return ""
}

var layouts = func() map[kinds][]string {
	timed := func(days ...string) (all []string) {
		for _, day := range days {
			all = append(all, day+" 15:04:05", day+" 15:04", day+" 3:04:05 PM", day+" 3:04 PM", day)
		}
		return all
	}
	var zoned []string
	for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			zoned = append(zoned, time.DateOnly+clock+zone)
		}
	}
	// A year of two digits could be in either century, so it stays text.
	plain, european := []string{time.DateOnly, "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "2-Jan-2006"}, "2.1.2006"
	return map[kinds][]string{
		date: append(plain, european), dateDayFirst: {"2/1/2006", "2-1-2006"}, dateMonthFirst: {"1/2/2006", "1-2-2006"},
		localTime: append([]string{"2006-01-02T15:04:05", "2006-01-02T15:04"}, timed(time.DateOnly, "2006/1/2", european)...), zonedTime: zoned,
		timeDayFirst: timed("2/1/2006"), timeMonthFirst: timed("1/2/2006"),
	}
}()

func parseTimestamp(cell string, kind kinds) (parquet.Value, bool) {
	const shortest, longest, day = 8, 40, 24 * 60 * 60
	if len(cell) < shortest || len(cell) > longest {
		return parquet.Value{}, false
	}
	timed := strings.Contains(cell, ":")
	for _, layout := range layouts[kind] {
		// A layout that fails costs several times one that fits.
		if timed != strings.Contains(layout, ":") {
			continue
		}
		switch at, err := time.Parse(layout, cell); {
		case err != nil:
		case kind&(date|dateDayFirst|dateMonthFirst) != 0:
			return parquet.Int32Value(int32(at.Unix() / day)), true
		default:
			return parquet.Int64Value(at.UnixMicro()), at.Nanosecond()%1000 == 0
		}
	}
	return parquet.Value{}, false
}

// isMissing reports whether a cell is one of the usual words for no value. They count as that only among values that are not text.
func isMissing(cell string) bool {
	switch cell {
	case "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", `\N`:
		return true
	}
	return false
}
