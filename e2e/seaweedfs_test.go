package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
)

// newSeaweedFSCompose returns docker-compose.yml with these variables in .env, and starts nothing.
func newSeaweedFSCompose(t *testing.T, variables map[string]string) *native {
	allVariables := maps.Clone(composeSecrets)
	maps.Copy(allVariables, variables)
	n := &native{fixture: bareFixture(t), Compose: must(harness.NewCompose(t.TempDir(), allVariables))}
	// A host in this process has the harness's keys.
	n.Services["seaweedfs"].Environment["AWS_ACCESS_KEY_ID"] = harness.AccessKey
	n.Services["seaweedfs"].Environment["AWS_SECRET_ACCESS_KEY"] = harness.SecretKey
	return n
}

func (n *native) getSeaweedFSDirectory() string { return filepath.Join(n.Dir, "seaweedfs") }

// startHostOnSeaweedFS starts the seaweedfs service, and returns an account on a host that stores its objects there.
func (n *native) startHostOnSeaweedFS() *fixture {
	n.healthy("seaweedfs", n.startSeaweedFS())
	f := own(n.t, func(c *host.Config) {
		c.BlobStore = "s3"
		c.S3Bucket = "docket"
		c.S3Endpoint = "http://" + harness.Loopback(n.Ports["8333"])
		c.CreateBucket = true
	})
	f.until("SeaweedFS accepts writes", func() bool { return f.stream("first", noise(100_000)) == nil })
	return f
}

// findFilesContaining returns the files under directory that contain text.
func (f *fixture) findFilesContaining(directory, text string) (paths []string) {
	for _, path := range everyFileUnder(directory) {
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return f.findFilesContaining(directory, text) // a vacuum has renamed the file
		}
		f.NoError(err)
		if bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestComposeErasesPurgedBytesFromSeaweedFS(t *testing.T) {
	t.Parallel()
	defaults := must(harness.Services(scratch, composeSecrets))["seaweedfs"].Environment
	// SeaweedFS truncates the interval to whole minutes, so this one removes the pause. 0 would select its default.
	n := newSeaweedFSCompose(t, map[string]string{"SEAWEEDFS_VACUUM_MINUTES": "0.1"})
	n.Equal("15", defaults["WEED_MASTER_MAINTENANCE_SLEEP_MINUTES"], "docs/deployment.md states this interval")
	f := n.startHostOnSeaweedFS()

	// SeaweedFS would compress plain text, so the marker is surrounded by incompressible bytes.
	marker := rand.Text()
	purgedContent := slices.Concat(noise(40_000), []byte(marker), noise(40_001))
	f.file("purged", purgedContent)
	volumePaths := f.findFilesContaining(n.getSeaweedFSDirectory(), marker)
	f.Len(volumePaths, 1)

	// Other objects keep the volume's garbage ratio far below SeaweedFS's default threshold of 30%.
	keptDigests := map[string]string{}
	for must(os.Stat(volumePaths[0])).Size() < 10*int64(len(purgedContent)) {
		id := fmt.Sprint("kept-", len(keptDigests))
		content := noise(mib + len(keptDigests))
		f.NoError(f.stream(id, content))
		keptDigests[id] = digest(content)
	}

	f.purge(f.at("purged"))
	var cancel context.CancelFunc
	n.ctx, cancel = context.WithTimeout(n.ctx, 2*time.Minute)
	defer cancel()
	n.until("no file of SeaweedFS contains the purged bytes", func() bool {
		time.Sleep(200 * time.Millisecond)
		return len(f.findFilesContaining(n.getSeaweedFSDirectory(), marker)) == 0
	})
	for id, expected := range keptDigests {
		f.Equal(expected, digest(f.download(id)), id)
	}
	n.requireSynchronousFiles() // including those that the vacuum has created
}

// requireSynchronousFiles checks that the volumes, their indexes and the filer's store have the S attribute.
func (n *native) requireSynchronousFiles() {
	n.t.Helper()
	for _, pattern := range []string{"*.dat", "*.idx", "filerldb2/*/*.log"} {
		paths := must(filepath.Glob(filepath.Join(n.getSeaweedFSDirectory(), pattern)))
		n.NotEmpty(paths, pattern)
		for line := range strings.Lines(string(must(exec.Command("lsattr", paths...).Output()))) {
			n.Regexp(`^\S*S\S* `, line)
		}
	}
}

func TestComposeMakesSeaweedFSWritesSynchronous(t *testing.T) {
	t.Parallel()
	n := newSeaweedFSCompose(t, nil)
	// A volume from an earlier start has files without the attribute.
	existingPath := filepath.Join(n.getSeaweedFSDirectory(), "filerldb2", "existing", "000001.log")
	n.NoError(os.MkdirAll(filepath.Dir(existingPath), 0o700))
	n.NoError(os.WriteFile(existingPath, nil, 0o600))
	n.startHostOnSeaweedFS()
	n.requireSynchronousFiles()
}

func TestComposeRefusesSeaweedFSWithoutSynchronousWrites(t *testing.T) {
	t.Parallel()
	// On a file system without the attribute, BusyBox's chattr changes nothing and exits with 0.
	binDirectory := t.TempDir()
	bareFixture(t).NoError(os.Symlink(must(exec.LookPath("true")), filepath.Join(binDirectory, "chattr")))
	startWithoutAttribute := func(n *native) *harness.Process {
		cmd := must(n.SeaweedFSCommand())
		cmd.Env = append(cmd.Env, "PATH="+binDirectory+":"+os.Getenv("PATH"))
		return n.adopt(harness.Start(cmd))
	}

	strict := newSeaweedFSCompose(t, nil)
	err := strict.AwaitHealthy(strict.ctx, "seaweedfs", startWithoutAttribute(strict))
	strict.ErrorContains(err, "exit status 1")
	strict.ErrorContains(err, "SEAWEEDFS_REQUIRE_SYNC=false")

	lenient := newSeaweedFSCompose(t, map[string]string{"SEAWEEDFS_REQUIRE_SYNC": "false"})
	server := lenient.healthy("seaweedfs", startWithoutAttribute(lenient))
	lenient.Error(server.Stop(syscall.SIGKILL))
	lenient.Contains(server.Output.String(), "a power cut can lose acknowledged objects")
}
