package table

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/docket/docket/internal/extraction/converter/source"
	"github.com/docket/docket/internal/extraction/sandbox"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// Parquet describes a file from its footer alone.
func Parquet(s *sandbox.Session) error {
	var last [4]byte
	if _, _ = s.ReadAt(last[:], s.Size-4); string(last[:]) == "PARE" {
		return source.ErrEncrypted
	}
	file, err := parquet.OpenFile(s, s.Size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("the file is damaged or cut short: %w", err)
	}
	if file.NumRows() < 0 {
		return fmt.Errorf("the file is damaged: it states %d rows", file.NumRows())
	}
	schema := &archivev1.DatasetSchema{RowCount: new(file.NumRows()), Fields: parquetFields(file.Root())}
	return s.BeginMessage(sandbox.Schema, schema)(schema)
}

func parquetFields(group parquet.Node) (fields []*archivev1.DatasetField) {
	for _, node := range group.Fields() {
		field := &archivev1.DatasetField{Name: strings.ToValidUTF8(node.Name(), "\uFFFD"), Nullable: node.Optional()}
		if field.Type, field.Fields = parquetType(node); node.Repeated() {
			field.Type = "list<" + field.GetType() + ">"
		}
		fields = append(fields, field)
	}
	return fields
}

func parquetType(node parquet.Node) (string, []*archivev1.DatasetField) {
	var logical format.LogicalTypeValue
	if stated := node.Type().LogicalType(); stated != nil {
		logical = stated.Value
	}
	inner := node.Fields()
	switch t := logical.(type) {
	case *format.ListType:
		if len(inner) != 1 {
			break
		}
		// The repeated level only wraps the element, except in the files of some early writers.
		element := parquet.Node(inner[0])
		if len(element.Fields()) == 1 && inner[0].Name() != "array" && !strings.HasSuffix(inner[0].Name(), "_tuple") {
			element = element.Fields()[0]
		}
		name, fields := parquetType(element)
		return "list<" + name + ">", fields
	case *format.MapType:
		if len(inner) == 1 && len(inner[0].Fields()) == 2 {
			key, _ := parquetType(inner[0].Fields()[0])
			value, fields := parquetType(inner[0].Fields()[1])
			return "map<" + key + "," + value + ">", fields
		}
	case *format.IntType:
		return fmt.Sprint(map[bool]string{true: "int", false: "uint"}[t.IsSigned], t.BitWidth), nil
	case *format.TimestampType:
		return map[bool]string{true: "timestamp", false: "local-timestamp"}[t.IsAdjustedToUTC], nil
	case *format.TimeType:
		return "time", nil
	}
	switch {
	case !node.Leaf():
		return "record", parquetFields(node)
	case logical != nil:
		return strings.ToLower(node.Type().LogicalType().String()), nil
	case node.Type().Kind() == parquet.Int96:
		return "timestamp", nil // its only use
	case node.Type().Kind() >= parquet.ByteArray:
		return "bytes", nil
	}
	return strings.ToLower(node.Type().Kind().String()), nil
}
