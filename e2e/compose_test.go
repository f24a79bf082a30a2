package e2e

import (
	"crypto/rand"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/docket/docket/e2e/harness"
)

var composeSecrets = map[string]string{"PROTOMOLT_API_TOKEN": token, "POSTGRES_PASSWORD": rand.Text(), "S3_SECRET_KEY": rand.Text()}

func TestComposeFileIsClosedByDefault(t *testing.T) {
	t.Parallel()
	f := bareFixture(t)
	services := must(harness.Services(scratch, composeSecrets))
	f.ElementsMatch([]string{"api", "worker", "postgres", "temporal-schema", "temporal", "temporal-ui", "seaweedfs"}, slices.Collect(maps.Keys(services)))
	for name, each := range services {
		for _, port := range each.Ports {
			f.Equal("127.0.0.1", port.HostIP, name)
		}
		for variable, value := range each.Environment {
			if regexp.MustCompile(`TOKEN|PASSWORD|PWD|SECRET`).MatchString(variable) {
				f.Contains(slices.Collect(maps.Values(composeSecrets)), value, "%s of %s", variable, name)
			}
		}
	}
	for name := range composeSecrets {
		blank := maps.Clone(composeSecrets)
		blank[name] = ""
		var refusal *exec.ExitError
		f.ErrorAs(second(harness.Services(scratch, blank)), &refusal)
		f.Contains(string(refusal.Stderr), name)
	}
	f.Regexp(`(?s)\nFROM .*\nUSER [1-9]\d*:\d+\n`, string(must(os.ReadFile("../Dockerfile"))))
}

// native is docker-compose.yml as processes that end with the test.
type native struct {
	*fixture
	*harness.Compose
}

func newNative(t *testing.T) *native {
	n := &native{fixture: bareFixture(t), Compose: must(harness.NewCompose(t.TempDir(), composeSecrets))}
	postgres := must(n.StartPostgres(n.ctx))
	t.Cleanup(postgres.Stop)
	n.db = must(pgxpool.New(n.ctx, postgres.URL(n.Services["postgres"].Environment["POSTGRES_DB"])))
	t.Cleanup(n.db.Close)
	return n
}

func (n *native) healthy(name string, p *harness.Process) *harness.Process {
	n.NoError(n.AwaitHealthy(n.ctx, name, p))
	return p
}

// startUI uses the configuration of the UI's image, and keeps it to loopback.
func (n *native) startUI() {
	module := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/temporalio/ui-server/v2").Output())
	template := must(os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "config", "docker.yaml")))
	ui := n.Command("temporal-ui", "ui-server", "--env", "docker", "start")
	ui.Dir = n.tree(map[string]string{"config/docker.yaml": string(template) + "\nhost: 127.0.0.1\n"})
	n.NoError(n.adopt(harness.Start(ui)).AwaitPort(n.ctx, harness.Loopback(n.Ports["8233"])))
}

func (n *native) startSeaweedFS() *harness.Process {
	return n.adopt(harness.Start(must(n.SeaweedFSCommand())))
}
