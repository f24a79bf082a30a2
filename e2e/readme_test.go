package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/docket/docket/e2e/harness"
)

var (
	shellBlockPattern   = regexp.MustCompile("(?s)```sh\n(.*?)\n```")
	shellCommentPattern = regexp.MustCompile(` +#.*`)
)

func TestReadmeCommands(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	readme := must(os.ReadFile("../README.md"))
	d.NoError(os.WriteFile(filepath.Join(d.home, "README.md"), readme, 0o600))
	for _, directory := range []string{"docs", "examples"} {
		d.NoError(os.CopyFS(filepath.Join(d.home, directory), os.DirFS(filepath.Join("..", directory))))
	}
	d.NoError(os.Symlink(must(harness.Program("docket")), filepath.Join(d.home, "docket")))

	// The fixture has built the program and started the store, and "make test" runs this test.
	setupCommands := []string{"go run ./cmd/docket dev", "make test", "go build ./cmd/docket"}
	expectedOutputs := map[string]string{
		"./docket put README.md --op first":                   `^created +README.md +revision 1`,
		"./docket get README.md":                              `^# Docket\n`,
		"./docket show README.md":                             `README.md`,
		"./docket op first":                                   `committed(?s:.*)/workflows/`,
		"./docket schema push examples/invoice/invoice.proto": `Invoice`,
		"./docket save examples/invoice/saves.json":           `revision 1(?s:.*)VALIDATION_FAILED`,
		"./docket archive create papers":                      `papers`,
		"./docket archive put papers docs":                    ` 0 failed`,
		"./docket archive bridge papers --all":                `\d\d succeeded`,
		"./docket archive get papers api.md --section 1.2":    `\w`,
		`./docket search '"operation id"' replay`:             `\.md`,
		"./docket watch --no-follow":                          `README.md`,
		"./docket export /tmp/docket-export":                  `\d+ documents`,
	}
	var commandLines []string
	for _, block := range shellBlockPattern.FindAllSubmatch(readme, -1) {
		commandLines = append(commandLines, strings.Split(shellCommentPattern.ReplaceAllString(string(block[1]), ""), "\n")...)
	}
	d.Equal(setupCommands, commandLines[:len(setupCommands)])
	d.Len(commandLines, len(setupCommands)+len(expectedOutputs))
	for _, line := range commandLines[len(setupCommands):] {
		d.Contains(expectedOutputs, line)
		runLine := func() (string, error) {
			shell := exec.CommandContext(d.ctx, "sh", "-c", strings.ReplaceAll(line, "/tmp/", t.TempDir()+"/"))
			shell.Dir, shell.Env = d.home, harness.Environ()
			output, err := shell.CombinedOutput()
			return string(output), err
		}
		if strings.HasPrefix(line, "./docket search") {
			d.until("the index has the renditions", func() bool { return strings.Contains(must(runLine()), ".md") })
		}
		output, err := runLine()
		d.Equal(strings.Contains(expectedOutputs[line], "FAILED"), err != nil, "%s: %s", line, output)
		d.Regexp(expectedOutputs[line], output, line)
	}
}
