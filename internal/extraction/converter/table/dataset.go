package table

import (
	"io"
	"reflect"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/unicode/norm"
)

const (
	// groupBytes is about how much text makes a row group, which is held until it is written.
	groupBytes = 64 << 20
	batchCells = 1 << 16
)

// ordered is a group whose fields keep their order, where the library's goes by their names.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (o ordered) Fields() []parquet.Field { return o.fields }

func (o ordered) GoType() reflect.Type { return reflect.TypeFor[map[string]any]() }

// dataset gathers values a column at a time.
type dataset struct {
	*parquet.Writer
	// places has each column's place in a row.
	places      []int
	kinds       []kinds
	batch       [][]parquet.Value
	held, fresh int
}

// write writes a table that has been surveyed as Parquet.
func (t *table) write(out io.Writer) error {
	d, root := &dataset{}, ordered{Group: parquet.Group{}}
	for i, c := range t.columns {
		if c.kind != 0 {
			_, node := getColumnType(c.kind)
			root.Group[c.name] = parquet.Optional(node)
			root.fields = append(root.fields, parquet.Group{c.name: root.Group[c.name]}.Fields()...)
			d.places, d.kinds, d.batch = append(d.places, i), append(d.kinds, c.kind), append(d.batch, nil)
		}
	}
	d.Writer = parquet.NewWriter(out, parquet.NewSchema("table", root), parquet.Compression(&parquet.Snappy), parquet.CreatedBy("docket", "1", ""),
		parquet.PageBufferSize(min(256<<10, (16<<20)/len(d.places))), parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain))
	if err := t.data(d.add); err != nil {
		return err
	}
	if err := d.drain(); err != nil {
		return err
	}
	return d.Close()
}

func (d *dataset) add(r row) error {
	for i, place := range d.places {
		var value parquet.Value
		present := r.kindsOf(place) != 0
		if present && d.kinds[i] == text {
			cell := norm.NFC.String(r.cells[place])
			value = parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(cell), len(cell))) // the writer only reads it
			d.fresh += len(cell)
		} else if present {
			value, present = parseValue(r.cells[place], d.kinds[i])
		}
		if present {
			d.batch[i] = append(d.batch[i], value.Level(0, 1, i))
		} else {
			d.batch[i] = append(d.batch[i], parquet.NullValue().Level(0, 0, i))
		}
	}
	if d.fresh += 8 * len(d.places); d.fresh < 8*batchCells {
		return nil
	}
	if err := d.drain(); err != nil || d.held < groupBytes {
		return err
	}
	d.held = 0
	return d.Flush()
}

func (d *dataset) drain() error {
	for i, column := range d.ColumnWriters() {
		if len(d.batch[i]) == 0 {
			break
		}
		if _, err := column.WriteRowValues(d.batch[i]); err != nil {
			return err
		}
		d.batch[i] = d.batch[i][:0]
	}
	d.held, d.fresh = d.held+d.fresh, 0
	return nil
}
