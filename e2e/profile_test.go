package e2e

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/docket/docket/e2e/harness"
)

func TestDevProfileSeedsTheAPI(t *testing.T) {
	s, environment := newSite(t), maps.Clone(composeSecrets)
	s.NotContains(must(harness.Services(scratch, environment)), "seed")
	environment["COMPOSE_PROFILES"] = "dev"
	services := must(harness.Services(scratch, environment))
	seeder := services["seed"]
	s.Equal("api:9090", seeder.Environment["DOCKET_ADDR"])
	s.Contains(services["api"].Command, "0.0.0.0:9090")
	s.Equal("false", seeder.Environment["DOCKET_TLS"], "the API has no certificate, and is not on the seeder's loopback")

	api := s.ready(s.launch(s.with("PROTOMOLT_API_TOKEN="+services["api"].Environment["PROTOMOLT_API_TOKEN"]), serve...))
	var environ []string
	for variable, value := range seeder.Environment {
		environ = append(environ, variable+"="+strings.Replace(value, "api:9090", api.grpc, 1))
	}
	up := func() (revisions int) {
		out, err := harness.Command("docket", environ, seeder.Command...).CombinedOutput()
		s.NoError(err, "%s", out)
		return s.count(`revisions`)
	}
	first := up()
	s.Equal(3, s.count(`(SELECT DISTINCT account_id FROM entries) a`))
	s.Equal(first, up(), "every later start runs it again")
}

func TestImageIsBuiltFromAllItsSources(t *testing.T) {
	t.Parallel()
	f, root := bareFixture(t), must(harness.Root())
	var sent []string
	for line := range strings.Lines(string(must(os.ReadFile("../.dockerignore")))) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "!"); ok {
			sent = append(sent, root+"/"+path+"/")
		}
	}
	const sources = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{println .}}{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}{{end}}`
	needed := string(must(exec.CommandContext(f.ctx, "go", "list", "-tags", "slim", "-deps", "-f", sources, "../cmd/docket").Output()))
	f.Contains(needed, "console/dist/index.html")
	for file := range strings.Lines(needed) {
		file = strings.TrimSpace(file)
		f.True(file == "" || slices.ContainsFunc(sent, func(path string) bool { return strings.HasPrefix(file+"/", path) }), ".dockerignore leaves out %s", file)
	}
}
