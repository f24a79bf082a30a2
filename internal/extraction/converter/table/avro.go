package table

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/docket/docket/internal/extraction/sandbox"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// Avro describes a file from its header, and counts its rows without inflating a block.
func Avro(s *sandbox.Session) error {
	in := bufio.NewReader(s.Open())
	var header ocf.Header
	// The reader takes one byte at a time, so that it leaves the blocks.
	reader := avro.NewReader(in, 1)
	if reader.ReadVal(ocf.HeaderSchema, &header); reader.Error != nil {
		return fmt.Errorf("its header is damaged: %w", reader.Error)
	}
	stated, err := avro.ParseBytesWithCache(header.Meta["avro.schema"], "", &avro.SchemaCache{})
	if err != nil {
		return fmt.Errorf("its schema is damaged: %w", err)
	}
	rows, err := countAvro(in, header.Sync)
	if err != nil {
		return fmt.Errorf("the file is damaged or cut short after %d rows: %w", rows, err)
	}
	root := avroField("value", stated, map[string]bool{})
	schema := &archivev1.DatasetSchema{RowCount: &rows, Fields: []*archivev1.DatasetField{root}}
	if root.GetType() == "record" {
		schema.Fields = root.GetFields()
	}
	return s.BeginMessage(sandbox.Schema, schema)(schema)
}

func countAvro(in *bufio.Reader, marker [16]byte) (rows int64, _ error) {
	for {
		count, err := binary.ReadVarint(in)
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		size, sizeErr := binary.ReadVarint(in)
		_, skipErr := in.Discard(int(size))
		var end [16]byte
		_, endErr := io.ReadFull(in, end[:])
		if err = cmp.Or(err, sizeErr, skipErr, endErr); err != nil {
			return rows, err
		}
		if end != marker {
			return rows, errors.New("a block does not end in the file's marker")
		}
		if count < 0 || count > math.MaxInt64-rows {
			return rows, fmt.Errorf("a block states %d rows", count)
		}
		rows += count
	}
}

var avroTypes = map[string]string{"int": "int32", "long": "int64", "fixed": "bytes"}

// avroField gives the fields of each record once, since a record may hold itself.
func avroField(name string, schema avro.Schema, described map[string]bool) *archivev1.DatasetField {
	field := &archivev1.DatasetField{Name: name, Type: cmp.Or(avroTypes[string(schema.Type())], string(schema.Type()))}
	switch t := schema.(type) {
	case *avro.RefSchema:
		return avroField(name, t.Schema(), described)
	case *avro.RecordSchema:
		if described[t.FullName()] {
			field.Type = "record<" + t.FullName() + ">"
			break
		}
		described[t.FullName()] = true
		for _, inner := range t.Fields() {
			field.Fields = append(field.Fields, avroField(inner.Name(), inner.Type(), described))
		}
	case *avro.ArraySchema:
		item := avroField(name, t.Items(), described)
		field.Type, field.Fields = "list<"+item.GetType()+">", item.GetFields()
	case *avro.MapSchema:
		value := avroField(name, t.Values(), described)
		field.Type, field.Fields = "map<string,"+value.GetType()+">", value.GetFields()
	case *avro.UnionSchema:
		var choices []string
		for _, choice := range t.Types() {
			if choice.Type() == avro.Null {
				field.Nullable = true
				continue
			}
			inner := avroField(name, choice, described)
			choices, field.Fields = append(choices, inner.GetType()), slices.Concat(field.GetFields(), inner.GetFields())
		}
		if field.Type = strings.Join(choices, ","); len(choices) != 1 {
			field.Type = "union<" + field.GetType() + ">"
		}
	case avro.LogicalTypeSchema:
		if decimal, ok := t.Logical().(*avro.DecimalLogicalSchema); ok {
			field.Type = fmt.Sprintf("decimal(%d,%d)", decimal.Precision(), decimal.Scale())
		} else if t.Logical() != nil {
			field.Type = strings.TrimSuffix(strings.TrimSuffix(string(t.Logical().Type()), "-millis"), "-micros")
		}
	}
	return field
}
