package table

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/docket/docket/internal/extraction/sandbox"
	"github.com/docket/docket/internal/platform/errs"
)

// workbook keeps the rows of each sheet in a file without a name, since to parse them again would cost far more.
type workbook struct {
	session *sandbox.Session
	file    *os.File
	out     *bufio.Writer
	size    int64
	tables  []*table
	// starts has where each sheet's rows begin.
	starts []int64
	names  names
}

// convertWorkbook has fill add a workbook's sheets, and converts those that hold a table.
func convertWorkbook(s *sandbox.Session, fill func(*workbook) error) error {
	file, err := os.CreateTemp("", "rows")
	if err != nil {
		return err
	}
	defer file.Close()
	b := &workbook{session: s, file: file, out: bufio.NewWriter(file), names: newNames(nil)}
	if err := cmp.Or(os.Remove(file.Name()), fill(b), b.out.Flush()); err != nil {
		return err
	}
	b.starts = append(b.starts, b.size)
	return convert(s, b.tables...)
}

// sheet begins a sheet, whose name becomes a sub-key.
func (b *workbook) sheet(name string) {
	name = strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.In(r, unicode.C) {
			return '_'
		}
		return r
	}, errs.Truncate(name, 200))
	if strings.Trim(name, ". ") == "" {
		name = "sheet"
	}
	index := len(b.tables)
	b.starts = append(b.starts, b.size)
	b.tables = append(b.tables, &table{sheet: b.names.unique(name), unit: "row", decimalPoint: true, scan: func(each func(row) error) error {
		return scanRows(bufio.NewReader(io.NewSectionReader(b.file, b.starts[index], b.starts[index+1]-b.starts[index])), each)
	}})
}

// add keeps a row, as its number, its length, and its cells with a zero byte between each two. XML has no such byte.
func (b *workbook) add(line int, cells []string) error {
	if !trim(cells) {
		return nil
	}
	joined := strings.Join(cells, "\x00")
	if strings.Count(joined, "\x00") >= len(cells) {
		return errors.New("a cell holds U+0000")
	}
	encoded := append(binary.AppendUvarint(binary.AppendUvarint(b.out.AvailableBuffer(), uint64(line)), uint64(len(joined))), joined...)
	b.size += int64(len(encoded))
	_, err := b.out.Write(encoded)
	return cmp.Or(err, b.session.ChargeInflated(int64(len(encoded))))
}

func scanRows(in *bufio.Reader, each func(row) error) error {
	for buffer := []byte{}; ; {
		line, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		}
		size, _ := binary.ReadUvarint(in) // an error comes again with the next read
		buffer = slices.Grow(buffer[:0], int(size))[:size]
		if _, failure := io.ReadFull(in, buffer); cmp.Or(err, failure) != nil {
			return cmp.Or(err, failure)
		}
		if err := each(row{line: int(line), cells: strings.Split(string(buffer), "\x00")}); err != nil {
			return err
		}
	}
}
