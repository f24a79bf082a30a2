package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/platform/datadir"
)

// Dev is a running `docket dev`.
type Dev struct {
	*Process
	// Env holds the variables of its env file.
	Env map[string]string
}

// StartDev runs `docket dev` on free ports with these settings, and returns once it accepts saves.
func StartDev(ctx context.Context, dir string, settings ...string) (*Dev, error) {
	return StartDevAt(ctx, dir, ":0", settings...)
}

// StartDevAt is StartDev with the HTTP routes at a given address.
func StartDevAt(ctx context.Context, dir, http string, settings ...string) (*Dev, error) {
	process, err := Start(Command("docket", settings, "dev", "--data", dir, "--grpc", ":0", "--http", http, "--temporal-ui", ":0", "--purge-admin"))
	if err == nil {
		err = process.AwaitDocket(ctx)
	}
	if err != nil {
		return nil, err
	}
	env, err := datadir.ReadEnv(dir)
	return &Dev{Process: process, Env: env}, err
}

// Client returns a client for the store.
func (d *Dev) Client() (*client.Client, error) {
	return client.New(client.Config{Address: d.Env["DOCKET_ADDR"], Token: d.Env["DOCKET_TOKEN"]})
}

// PeakOfBridges returns the most memory that any of the store's running bridge processes has held. It knows that on Linux alone.
func (d *Dev) PeakOfBridges() (peak int64) {
	children, _ := exec.Command("pgrep", "-P", strconv.Itoa(d.Pid), "-f", "bridge-process").Output() // it fails if there are none
	for pid := range strings.FieldsSeq(string(children)) {
		var kib int64
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		_, _ = fmt.Sscan(line, &kib)
		peak = max(peak, kib<<10)
	}
	return peak
}
