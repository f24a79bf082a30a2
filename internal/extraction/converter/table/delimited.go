package table

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// Excel reads such a first line, and some exports write it.
var separatorLine = regexp.MustCompile(`\A"?sep=([^"\n])"?[,;\t]*\n`)

// delimited is how a text is split.
type delimited struct {
	open      func() io.Reader
	separator rune
	// hinted is whether its first line only names the separator.
	hinted bool
	// lenient takes a quote within a value as a part of it. Then no value may span lines, since a stray quote could swallow rows.
	lenient bool
}

// Delimited is the bridge of CSV and TSV.
func Delimited(s *sandbox.Session) error {
	d := &delimited{open: func() io.Reader { return source.Text(s.Open(), source.Charset(s)) }}
	head, err := io.ReadAll(io.LimitReader(d.open(), format.HeadBytes))
	if err != nil {
		return err
	}
	stated := s.Claim.GetDelimiter()
	if hint := separatorLine.FindSubmatch(head); hint != nil {
		stated, d.hinted = cmp.Or(stated, string(hint[1])), true
	}
	if d.separator, _ = format.Delimiter(head, len(head) == format.HeadBytes); stated != "" {
		d.separator, _ = utf8.DecodeRuneInString(stated)
	}
	// With no separator there is one column, in which a comma is text.
	d.separator = cmp.Or(d.separator, '\x1f')
	if bytes.HasPrefix(bytes.TrimSpace(head), []byte("```")) {
		return errors.New("line 1 is a code fence of Markdown; take the fences out")
	}
	newTable := func() *table {
		return &table{scan: d.scan, unit: "line", even: true, decimalPoint: d.separator != ';'}
	}
	// A wrong quote shows in the first reading, before anything is written.
	if err = convert(s, newTable()); errors.Is(err, csv.ErrBareQuote) || errors.Is(err, csv.ErrQuote) {
		d.lenient = true
		err = convert(s, newTable())
	}
	return err
}

func (d *delimited) scan(each func(row) error) error {
	in := bufio.NewReaderSize(d.open(), 256<<10)
	reader, offset := csv.NewReader(in), 0
	if d.hinted {
		_, _ = in.ReadString('\n') // it has been read before
		offset = 1
	}
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = d.separator, -1, true
	reader.LazyQuotes, reader.TrimLeadingSpace = d.lenient, !unicode.IsSpace(d.separator)
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line, _ := reader.FieldPos(0)
		if d.lenient && slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "\n") }) {
			return fmt.Errorf("the quotes do not pair up, so it is unclear where the value on line %d ends; a quote within a quoted value must be doubled", line+offset)
		}
		if trim(cells) {
			if err := each(row{line: line + offset, cells: cells}); err != nil {
				return err
			}
		}
	}
}

// trim takes the space from around each cell, and reports whether any has something left.
func trim(cells []string) (some bool) {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
		some = some || cells[i] != ""
	}
	return some
}
