// These tests run each bridge as a worker does, in a process of the real program.
package sandbox_test

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/extraction/format"
	"github.com/docket/docket/internal/extraction/sandbox"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

var (
	config sandbox.Config
	pool   *sandbox.Pool
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can override it
	// The fuzz targets alone need no program.
	if flag.Parse(); slices.Contains([]string{"^$", "^Fuzz"}, flag.Lookup("test.run").Value.String()) {
		os.Exit(m.Run())
	}
	// A bridge has the lowest priority, so it waits for whatever else runs.
	config = sandbox.Config{Program: must(harness.Program("docket")), Timeout: 20 * time.Minute, Memory: 2 << 30, MaxInflated: 1 << 30, OCRLanguages: "eng"}
	must(harness.Program("tesseract"))
	pool = sandbox.NewPool(config)
	code := m.Run()
	pool.Close()
	os.Exit(code)
}

// result is what all the bridges of a file have made.
type result struct {
	t       *testing.T
	made    map[string][]byte
	failure string
	notes   string
	read    int64
}

// host serves an original, and keeps what is made of it.
func (r *result) host(data []byte) sandbox.Host {
	return sandbox.Host{
		Read: func(_ context.Context, offset, length int64, emit func([]byte) error) (err error) {
			for piece := range slices.Chunk(data[offset:offset+length], 1<<20) {
				err, r.read = cmp.Or(err, emit(piece)), r.read+int64(len(piece))
			}
			return err
		},
		Write: func(_ context.Context, out sandbox.Output, body io.Reader) (err error) {
			r.made[strings.TrimSuffix(out.Name+"/"+out.SubKey, "/")], err = io.ReadAll(body)
			return err
		},
		Progress: func(sandbox.Progress) {},
	}
}

func runIn(t *testing.T, p *sandbox.Pool, name string, data []byte, claim *archivev1.FormatFact) *result {
	t.Helper()
	c := format.Classify(format.NewWindows(data).Examine(), claim, name)
	r, bridges := &result{t: t, made: map[string][]byte{}}, sandbox.ListBridges(c.GetFormat())
	require.NotEmpty(t, bridges, "%s is %v", name, c)
	for _, b := range bridges {
		report, err := p.Run(t.Context(), sandbox.Task{Bridge: b.Name(), Format: c.GetFormat(), Declared: must(proto.Marshal(claim)), Size: int64(len(data))}, r.host(data))
		require.NoError(t, err)
		r.failure, r.notes = cmp.Or(r.failure, report.Failure), r.notes+strings.Join(report.Notes, "\n")
	}
	return r
}

func run[Data string | []byte](t *testing.T, name string, data Data) *result {
	t.Helper()
	return runIn(t, pool, name, []byte(data), nil)
}

func (r *result) bytes(name string) []byte {
	r.t.Helper()
	require.Empty(r.t, r.failure)
	require.Contains(r.t, r.made, name)
	return r.made[name]
}

func (r *result) text() string { return string(r.bytes("text")) }

func decoded[M proto.Message](r *result, name string, into M) M {
	r.t.Helper()
	require.NoError(r.t, proto.Unmarshal(r.bytes(name), into))
	return into
}

// outline has a line for each section but the root, and checks that the spans nest.
func (r *result) outline() (lines []string) {
	byID := map[string]*archivev1.Section{"": {End: int64(len(r.text()))}}
	for _, s := range decoded(r, "outline", &archivev1.Outline{}).GetSections() {
		parent := byID[s.GetParentId()]
		require.True(r.t, parent.GetStart() <= s.GetStart() && s.GetStart() <= s.GetEnd() && s.GetEnd() <= parent.GetEnd(), "%v in %v", s, parent)
		if byID[s.GetId()] = s; s.GetDepth() > 0 {
			lines = append(lines, fmt.Sprintf("%s %s: %s", s.GetId(), s.GetTitle(), strings.Join(strings.Fields(r.text()[s.GetStart():s.GetEnd()]), " ")))
		}
	}
	return lines
}

func fieldsText(fields []*archivev1.DatasetField) string {
	var all []string
	for _, f := range fields {
		all = append(all, strings.TrimSuffix(f.GetName()+":"+f.GetType()+"("+fieldsText(f.GetFields())+")", "()"))
	}
	return strings.Join(all, " ")
}

func (r *result) schema() string {
	s := decoded(r, "schema", &archivev1.DatasetSchema{})
	return fmt.Sprint(fieldsText(s.GetFields()), "; ", s.GetRowCount())
}

// table is the first dataset's schema, and then its rows as the Parquet file has them.
func (r *result) table() string {
	s := decoded(r, "schema", &archivev1.DatasetSchema{})
	data := r.bytes(strings.TrimSuffix("dataset/"+s.GetSheet(), "/"))
	reader, lines := parquet.NewReader(bytes.NewReader(data)), []string{fieldsText(s.GetFields())}
	require.Equal(r.t, s.GetRowCount(), reader.NumRows())
	for rows := make([]parquet.Row, 1); len(lines) <= int(s.GetRowCount()); {
		_, _ = reader.ReadRows(rows)
		var cells []string
		for i, value := range rows[0] {
			require.Equal(r.t, s.GetFields()[i].GetName(), reader.Schema().Fields()[i].Name())
			cell := value.String()
			switch kind := s.GetFields()[i].GetType(); {
			case value.IsNull():
				cell = "∅"
			case kind == "double":
				cell = fmt.Sprint(value.Double())
			case kind == "date":
				cell = time.Unix(int64(value.Int32())*86400, 0).UTC().Format(time.DateOnly)
			case strings.HasSuffix(kind, "timestamp"):
				cell = time.UnixMicro(value.Int64()).UTC().Format("2006-01-02T15:04:05.999999")
			}
			cells = append(cells, cell)
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "\n")
}
