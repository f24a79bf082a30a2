package sandbox_test

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/docket/docket/e2e/fixture"
	"github.com/docket/docket/internal/extraction/format"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

func TestOneTableAsPeopleSaveIt(t *testing.T) {
	const clean = "name,zip,price,day\nZoé,00123,1234.5,2024-01-31\n\"B, b\",99999,-2,2024-02-01\n"
	for how, text := range map[string]string{
		"clean":               clean,
		"BOM and CRLF":        "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":              must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"German":              "name;zip;price;day\nZoé;00123;1.234,5;31.01.2024\nB, b;99999;-2;01.02.2024\n;;;\n",
		"American":            "name\tzip\tprice\tday\t\nZoé\t00123\t1,234.5\t1/31/2024\t\nB, b\t99999\t-2\t2/1/2024\t\n",
		"British":             "sep=|\nname|zip|price|day\nZoe\u0301|00123|1234.50|31/01/2024\n\nB, b|99999|−2|01/02/2024",
		"spaces and a title":  "Prices,,,\n,,,\nname , zip, price, day\n Zoé, 00123, 1.2345e3, 31 Jan 2024\n \"B, b\", 99999, -2, 1 Feb 2024\n",
		"comments and groups": "# Exported: today, at noon\nWho,,What,\n" + clean,
	} {
		require.Equal(t, "name:string zip:string price:double day:date\nZoé|00123|1234.5|2024-01-31\nB, b|99999|-2|2024-02-01", run(t, "a.csv", text).table(), how)
	}
}

func TestNoColumnIsSilentlyWrong(t *testing.T) {
	for _, row := range [][3]string{
		// text, table, note
		{"\ufeffname;price\nA;1,5\n", "name:string price:double\nA|1.5", ""},
		{"name\nDoe, Jo\nRoe\nPoe\n", "name:string\nDoe, Jo\nRoe\nPoe", ""},
		{"a;b\nx;1.234\n", "a:string b:string\nx|1.234", "may be decimal"},
		{"a;b\n1,5;1.234\n", "a:double b:int64\n1.5|1234", ""},
		{"a,b\nx,1.234\n", "a:string b:double\nx|1.234", ""},
		{"a,b\nx,\"1,234\"\n", "a:string b:string\nx|1,234", "may be decimal"},
		{"a,b\nx,01/02/2024\n", "a:string b:string\nx|01/02/2024", "day or the month"},
		{"a,b\n13/02/2024,01/02/2024\n", "a:date b:date\n2024-02-13|2024-02-01", ""},
		{"a,b\n1,x\n2,y\nabout 3,z\n", "a:string b:string\n1|x\n2|y\nabout 3|z", `line 4 has "about 3"`},
		{"a,b\n1,NA\nNA,x\n", "a:int64 b:string\n1|NA\n∅|x", "has null"},
		{"id,big,tel\n9007199254740993,12345678901234567890123,+4930123\n", "id:int64 big:string tel:string\n9007199254740993|12345678901234567890123|+4930123", "is text"},
		{"a,b\n9007199254740993,TRUE\n0.5,false\n", "a:string b:boolean\n9007199254740993|true\n0.5|false", "is text"},
		{"a,b\n2024-01-01T05:30:00+05:30,2024-01-01 10:00\n2024-01-01 00:00:01.5Z,2024-01-02\n", "a:timestamp b:local-timestamp\n2024-01-01T00:00:00|2024-01-01T10:00:00\n2024-01-01T00:00:01.5|2024-01-02T00:00:00", ""},
		{"x,1\ny,2\n", "column_1:string column_2:int64\nx|1\ny|2", "taken for data"},
		{"land,2020,2021\nx,1,2\n", "land:string 2020:int64 2021:int64\nx|1|2", ""},
		{",a,a\nr,x,y\n", "column_1:string a:string a_2:string\nr|x|y", "a second column"},
		{"a,b\n5\" nail,1\nTotal,1\n", "a:string b:int64\n5\" nail|1\nTotal|1", "looks like a total"},
		{"a,b,c\n1,2,3\n4,5\n", "a:int64 b:int64 c:int64\n1|2|3\n4|5|∅", "fewer fields"},
		{"a,b\n", "a:string b:string", ""},
		{"a,b\n12 kg,x\n$3.50,y\n", "a:string b:string\n12 kg|x\n$3.50|y", `line 2 has "12 kg"`},
	} {
		r := run(t, "a.csv", row[0])
		require.Equal(t, row[1], r.table(), row[0])
		require.Contains(t, r.notes, row[2])
		require.Equal(t, row[2] == "", r.notes == "", "%s: %s", row[0], r.notes)
	}
	for text, cause := range map[string]string{
		"a,b\n1,2\n3,4\nDoe, Jo,5\n":   "line 4 has 3 fields",
		"a,b\n1,2\n\"open,3\n4,5\n":    "quotes do not pair up",
		"a,b\n1,2\nZo\xe9,3\n":         "line 3 is not UTF-8",
		"```csv\na,b\n1,2\n3,4\n```\n": "code fence",
	} {
		require.Contains(t, run(t, "a.csv", text).failure, cause)
	}
	declared := runIn(t, pool, "a", []byte("Zo\xe9:a,b\n"), &archivev1.FormatFact{Format: format.CSV, Delimiter: ":", Charset: "latin1", Header: new(false)})
	require.Equal(t, "column_1:string column_2:string\nZoé|a,b", declared.table())
}

func TestEveryPowerOfTwoIsADouble(t *testing.T) {
	text := "n,x\n"
	for exponent := -1074; exponent <= 1023; exponent++ {
		text += fmt.Sprintf("%d,%g\n", exponent, math.Ldexp(1, exponent))
	}
	require.Equal(t, "n:int64 x:double", strings.SplitN(run(t, "a.csv", text).table(), "\n", 2)[0])
}

func TestValuesSurviveAnySeparator(t *testing.T) {
	rapid.Check(t, func(draw *rapid.T) {
		var text strings.Builder
		out, expected := csv.NewWriter(&text), "n:int64 x:double s:string"
		out.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(draw, "separator")
		_ = out.Write([]string{"n", "x", "s"})
		_ = out.Write([]string{"0", "0.5", "s"})
		expected += "\n0|0.5|s"
		for range rapid.IntRange(0, 5).Draw(draw, "rows") {
			n, x, s := rapid.Int64().Draw(draw, "n"), rapid.Float64().Draw(draw, "x"), "a"+rapid.StringOfN(rapid.RuneFrom([]rune(",;\t|\"\n é1")), 0, 6, -1).Draw(draw, "s")+"z"
			_ = out.Write([]string{fmt.Sprint(n), strconv.FormatFloat(x, 'g', -1, 64), s})
			expected += fmt.Sprint("\n", n, "|", x, "|", s)
		}
		out.Flush()
		require.Equal(draw, expected, run(t, "a.csv", text.String()).table())
	})
}

func TestNDJSON(t *testing.T) {
	r := run(t, "a.jsonl", "\ufeff"+`{"z":1,"zip":"123","on":"2024-01-31","s":" a "}`+"\r\n \n"+`{"s":"","z":2.5,"o":{"a": [1, 2]},"ok":true,"on":null}`)
	require.Equal(t, "z:double zip:string on:date s:string o:string ok:boolean\n1|123|2024-01-31| a |∅|∅\n2.5|∅|∅||{\"a\":[1,2]}|true", r.table())
	require.Contains(t, run(t, "a.jsonl", "{\"a\":1}\n{\"a\":NaN}\n").failure, "line 2 is not valid JSON")
	require.Contains(t, run(t, "a.jsonl", "{\"a\":1}\n{\"a\":1,\"a\":2}\n").failure, "twice")
}

func TestWorkbooks(t *testing.T) {
	const expected = "name:string day:date at:local-timestamp share:double clock:string ok:boolean\n007|2024-01-31|2024-01-31T18:00:00|0.125|06:00:00|true"
	book := func(properties string, serial int) []byte {
		return fixture.Zip(fixture.XLSX(properties, "Data", fixture.Row("Report")+fixture.Row("name", "day", "at", "share", "clock", "ok")+fixture.Row("007",
			fmt.Sprintf(`<c s="1"><v>%d</v></c><c s="2"><v>%[1]d.75</v></c><c s="3"><f>1/8</f><v>0.125</v></c><c s="4"><v>0.25</v></c><c t="b"><v>1</v></c>`, serial)),
			"Empty", "", "More", fixture.Row("a")+fixture.Row(`<c r="A2"><f>1+1</f></c>`)+fixture.Row("x"))...)
	}
	r := run(t, "a", book("", 45322))
	require.Equal(t, expected, r.table())
	require.Equal(t, expected, run(t, "a", book(`date1904="1"`, 45322-1462)).table())
	require.Len(t, decoded(r, "schema", &archivev1.DatasetSchema{}).GetSheets(), 2)
	require.Contains(t, r.made, "dataset/More")
	require.Contains(t, r.notes, "from the cell A2 on, have no stored value")
	require.Contains(t, run(t, "a", fixture.Zip(fixture.XLSX("", "S", fixture.Row("a")+"<row><c></row>"+fixture.Row("b"))...)).failure, "XML syntax error")

	r = run(t, "a", fixture.Zip(fixture.OpenDocument("spreadsheet", `<table:table table:name="a/b">
		<table:table-row><table:table-cell><text:p>x<text:s text:c="2"/>y</text:p></table:table-cell><table:table-cell><text:p>n</text:p></table:table-cell><table:table-cell><text:p>m</text:p></table:table-cell>
			<table:table-cell table:number-columns-repeated="16000"/></table:table-row>
		<table:table-row table:number-rows-repeated="2"><table:table-cell office:date-value="2024-01-31"><text:p>31.1.24</text:p></table:table-cell>
			<table:table-cell office:value="0.125" table:number-columns-repeated="2"><office:annotation><text:p>hm</text:p></office:annotation><text:p>13%</text:p></table:table-cell></table:table-row>
		<table:table-row table:number-rows-repeated="1000000"><table:table-cell table:number-columns-repeated="16000"/></table:table-row></table:table>`)...))
	require.Equal(t, "x  y:date n:double m:double\n2024-01-31|0.125|0.125\n2024-01-31|0.125|0.125", r.table())
	require.Contains(t, r.made, "dataset/a_b")
}

func TestParquetIsReadByItsFooter(t *testing.T) {
	type record struct {
		Data  []byte
		Tags  []string `parquet:",list"`
		Inner *struct{ N int32 }
	}
	var file bytes.Buffer
	require.NoError(t, parquet.Write(&file, slices.Repeat([]record{{Data: make([]byte, 1<<20)}}, 20), parquet.SkipPageBounds("Data"), parquet.SkipPageStatistics("Data")))
	r := run(t, "a", file.Bytes())
	require.Equal(t, "Data:bytes Tags:list<string> Inner:record(N:int32); 20", r.schema())
	require.Less(t, r.read, int64(file.Len()/4))
	require.Contains(t, run(t, "a", file.Bytes()[:1000]).failure, "cut short")
}

func TestAvro(t *testing.T) {
	sized := func(text string) string { return string(binary.AppendVarint(nil, int64(len(text)))) + text }
	const marker = "0123456789abcdef"
	block := "\x06" + sized("any") + marker
	file := "Obj\x01\x02" + sized("avro.schema") + sized(`{"type":"record","name":"N","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"next","type":["null","N"]},{"name":"m","type":{"type":"map","values":"int"}}]}`) + "\x00" + marker + block + block
	require.Equal(t, "at:timestamp next:record<N> m:map<string,int32>; 6", run(t, "a", file).schema())
	require.Contains(t, run(t, "a", file[:len(file)-1]).failure, "cut short after 3 rows")
}
