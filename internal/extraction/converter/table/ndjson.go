package table

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/sandbox"
)

// records has a column for each key, in the order in which they first appear.
type records struct {
	session *sandbox.Session
	names   []string
	places  map[string]int
}

// NDJSON is the bridge of a JSON object on each line. A value keeps its type, and one that is nested becomes JSON text.
func NDJSON(s *sandbox.Session) error {
	r := &records{session: s, places: map[string]int{}}
	return convert(s, &table{scan: r.scan, unit: "line", names: func() []string { return r.names }, decimalPoint: true})
}

func (r *records) scan(each func(row) error) error {
	in, next := bufio.NewReaderSize(source.Text(r.session.Open(), source.Charset(r.session)), 256<<10), row{allowed: []kinds{}}
	for next.line = 1; ; next.line++ {
		line, err := in.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if strings.TrimSpace(line) != "" {
			if err := r.parse(line, &next); err != nil {
				return fmt.Errorf("line %d %w", next.line, err)
			}
			if err := each(next); err != nil {
				return err
			}
		}
		if err != nil {
			return nil
		}
	}
}

func (r *records) parse(line string, into *row) (err error) {
	object := gjson.Parse(line)
	if object.IsArray() {
		return errors.New("begins a JSON array, where NDJSON has one object on each line")
	} else if !gjson.Valid(line) {
		return fmt.Errorf("is not valid JSON: %w", json.Unmarshal([]byte(line), new(any)))
	} else if !object.IsObject() {
		return errors.New("is not a JSON object")
	}
	clear(into.allowed)
	object.ForEach(func(key, value gjson.Result) bool {
		place, known := r.places[key.Str]
		if !known {
			place, r.names = len(r.names), append(r.names, strings.Clone(key.Str))
			r.places[r.names[place]] = place
		}
		for len(into.cells) <= place {
			into.cells, into.allowed = append(into.cells, ""), append(into.allowed, 0)
		}
		switch {
		case place >= maxColumns:
			err = fmt.Errorf("brings the keys to more than %d", maxColumns)
		case into.allowed[place] != 0:
			err = fmt.Errorf("has the key %q twice", key.Str)
		default:
			into.cells[place], into.allowed[place] = parseCell(value)
		}
		return err == nil
	})
	return err
}

func parseCell(value gjson.Result) (string, kinds) {
	switch value.Type {
	case gjson.Null:
		return "", 0
	case gjson.String:
		return value.Str, text | date | localTime | zonedTime
	case gjson.Number:
		return value.Raw, points
	case gjson.JSON:
		return gjson.Get(value.Raw, "@ugly").Raw, text
	}
	return value.Raw, boolean
}
