package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket/docket/client"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// program runs something other than docket, with the variables that lead to the store.
func (f *fixture) program(path string, args ...string) *command {
	c := f.docket()
	c.Path, c.Args = path, append([]string{path}, args...)
	return c
}

// runsAPipeline checks an example, given how to run it on some files.
func (f *fixture) runsAPipeline(datasource string, run func(files ...string) string) {
	dir := f.tree(map[string]string{"a.txt": "Tides\r\nand 😀\r\n\r\n한글 high\n", "b.txt": "b", "empty.txt": ""})
	files := filesUnder(dir)
	f.Equal("parse: 3\nchunk: 3\nembed: 3\n", run(files...))
	f.Equal("parse: 0\nchunk: 0\nembed: 0\n", run(files...))
	f.NoError(os.WriteFile(files[0], []byte("Tides 😀\n\n한글 low\n\nslack"), 0o600))
	f.Equal("parse: 1\nchunk: 1\nembed: 1\n", run(files...))

	got := must(f.Get(f.ctx, &repov2.GetDocumentRequest{Address: client.Intake(f.account, datasource, "a.txt"), IncludeManifest: true}))
	fields := got.GetDocument().GetSearchMetadata()
	f.Equal("한글 low", fields.GetSegmentations()[0].GetSegments()[1].GetText())
	f.Len(fields.GetEmbeddingSets()[0].GetEmbeddings(), 3)
	var writers []string
	for _, part := range got.GetManifest().GetParts() {
		writers = append(writers, part.GetWritten().GetOwner().GetStep().GetModuleId())
	}
	f.Equal("parse chunk embed", strings.TrimSpace(strings.Join(writers, " ")))
}

func TestGoPipeline(t *testing.T) {
	f := shared(t)
	f.runsAPipeline("pipeline", func(files ...string) string { return f.program(must(harness.Program("pipeline")), files...).ok() })
}

func TestPythonPipelineOnExportedStubs(t *testing.T) {
	f := shared(t)
	protos, stubs := t.TempDir(), t.TempDir()
	f.Contains(f.command(nil, "schema", "export", protos).ok(), "buf/validate/validate.proto")
	python := filepath.Join(filepath.Dir(must(filepath.EvalSymlinks(must(harness.Program("python-grpc-tools-protoc"))))), "python")
	f.program(python, append([]string{"-m", "grpc_tools.protoc", "-I", protos, "--python_out", stubs, "--grpc_python_out", stubs}, filesUnder(protos)...)...).ok()
	f.runsAPipeline("python", func(files ...string) string {
		run := f.program(python, append([]string{"../examples/python/pipeline.py"}, files...)...)
		run.Env = append(run.Env, "PYTHONPATH="+stubs, "no_proxy=127.0.0.1")
		return run.ok()
	})
}
