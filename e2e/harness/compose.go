package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/docket/docket/internal/postgres/localpg"
)

// Service is one of docker-compose.yml, as `docker compose config` gives it.
type Service struct {
	Entrypoint  []string
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

// Services reads docker-compose.yml with these variables, and no others.
func Services(home string, variables map[string]string) (services map[string]Service, err error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	config := Command("docker-compose", nil, "--file", filepath.Join(root, "docker-compose.yml"), "--env-file", os.DevNull, "config", "--format", "json")
	config.Env = []string{"HOME=" + home}
	for name, value := range variables {
		config.Env = append(config.Env, name+"="+value)
	}
	out, err := config.Output()
	if err != nil {
		return nil, err
	}
	parsed := struct{ Services *map[string]Service }{&services}
	return services, json.Unmarshal(out, &parsed)
}

// Compose runs the services of docker-compose.yml as processes. Host names, ports and
// folders are this machine's, and all else is as the file has it.
type Compose struct {
	Services map[string]Service
	Dir      string
	// Ports has the local port for each of the file's.
	Ports map[string]string
}

// NewCompose starts nothing yet. The services keep their files in dir.
func NewCompose(dir string, variables map[string]string) (*Compose, error) {
	services, err := Services(dir, variables)
	ports, portErr := Ports(4)
	if err = errors.Join(err, portErr); err != nil {
		return nil, err
	}
	return &Compose{Services: services, Dir: dir, Ports: map[string]string{"5432": ports[0], "7233": ports[1], "8233": ports[2], "8333": ports[3]}}, nil
}

var (
	containerHost = regexp.MustCompile(`^postgres$|\b(postgres|temporal|seaweedfs)(:\d+)|0\.0\.0\.0`)
	containerPort = regexp.MustCompile(`\b(5432|7233|8233|8333|8080|9090|9464)\b`)
)

func (c *Compose) localize(text string) string {
	text = containerPort.ReplaceAllStringFunc(containerHost.ReplaceAllString(text, "127.0.0.1$2"), func(port string) string {
		if local, ok := c.Ports[port]; ok {
			return local
		}
		return "0"
	})
	root, _ := Root() // Services has found it
	return strings.NewReplacer("$$", "$", "/data", ".", "/etc/temporal/", root+"/temporal/").Replace(text)
}

// Command returns a service's command for a program, with more arguments after its own.
func (c *Compose) Command(name, program string, more ...string) *exec.Cmd {
	var environ, args []string
	for variable, value := range c.Services[name].Environment {
		environ = append(environ, variable+"="+c.localize(value))
	}
	for _, arg := range c.Services[name].Command {
		args = append(args, c.localize(arg))
	}
	cmd := Command(program, environ, append(args, more...)...)
	cmd.Dir = filepath.Join(c.Dir, name)
	cmd.Err = errors.Join(cmd.Err, os.MkdirAll(cmd.Dir, 0o700))
	return cmd
}

// AwaitHealthy returns once a service answers the request, or takes the connection, that its health check makes.
func (c *Compose) AwaitHealthy(ctx context.Context, name string, p *Process) error {
	test := c.Services[name].Healthcheck.Test
	target := c.localize(test[len(test)-1])
	if !strings.HasPrefix(target, "http") {
		return p.AwaitPort(ctx, Loopback(target))
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return p.Await(ctx, func() bool {
		reply, err := client.Get(target)
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
}

// StartPostgres makes a server as that of `docket dev` is made, since the image's entry point is not here to run.
func (c *Compose) StartPostgres(ctx context.Context) (*localpg.Server, error) {
	settings := c.Services["postgres"].Environment
	if settings["POSTGRES_USER"] != localpg.User {
		return nil, fmt.Errorf("POSTGRES_USER is not %s", localpg.User)
	}
	server, err := localpg.StartAt(ctx, filepath.Join(c.Dir, "postgres"), settings["POSTGRES_PASSWORD"], c.Ports["5432"])
	if err != nil {
		return nil, err
	}
	if err := server.CreateDatabases(ctx, settings["POSTGRES_DB"]); err != nil {
		server.Stop()
		return nil, err
	}
	return server, nil
}

// InstallTemporalSchema runs the service that does that.
func (c *Compose) InstallTemporalSchema(ctx context.Context) error {
	cmd := c.Command("temporal-schema", "temporal-sql-tool")
	if cmd.Err != nil {
		return cmd.Err
	}
	script := exec.CommandContext(ctx, cmd.Args[1], cmd.Args[2:]...)
	script.Env = append(cmd.Env, "PATH="+filepath.Dir(cmd.Path)+":"+os.Getenv("PATH"))
	if out, err := script.CombinedOutput(); err != nil {
		return fmt.Errorf("installing Temporal's schema: %w\n%s", err, out)
	}
	return nil
}

// SeaweedFSCommand returns the seaweedfs service's command, run through the service's entry point script.
// The local weed program replaces the image's /entrypoint.sh, which that script executes last.
func (c *Compose) SeaweedFSCommand() (*exec.Cmd, error) {
	portFlags, err := SeaweedPorts(c.Dir)
	if err != nil {
		return nil, err
	}
	weed := c.Command("seaweedfs", "weed", portFlags...)
	if weed.Err != nil {
		return nil, weed.Err
	}
	var args []string
	for _, arg := range c.Services["seaweedfs"].Entrypoint {
		args = append(args, strings.ReplaceAll(c.localize(arg), "/entrypoint.sh", `"$LOCAL_WEED" -logtostderr`))
	}
	if len(args) == 0 {
		return nil, errors.New("the seaweedfs service in docker-compose.yml has no entrypoint")
	}
	cmd := exec.Command(args[0], append(args[1:], weed.Args[1:]...)...)
	cmd.Dir = weed.Dir
	cmd.Env = append(weed.Env, "LOCAL_WEED="+weed.Path)
	return cmd, nil
}

// StartTemporal runs the server, and does not wait for it.
func (c *Compose) StartTemporal() (*Process, error) {
	names := []string{
		"FRONTEND_HTTP", "FRONTEND_MEMBERSHIP", "MATCHING_GRPC", "MATCHING_MEMBERSHIP", "HISTORY_GRPC", "HISTORY_MEMBERSHIP", "WORKER_GRPC", "WORKER_MEMBERSHIP",
	}
	ports, err := Ports(len(names))
	if err != nil {
		return nil, err
	}
	server := c.Command("temporal", "temporal-server", "start")
	for i, name := range names {
		server.Env = append(server.Env, name+"_PORT="+ports[i])
	}
	return Start(server)
}
