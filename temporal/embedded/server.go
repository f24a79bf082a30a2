//go:build !slim

// Package embedded runs a Temporal server and its UI inside this process. It
// takes minutes to compile, so the build tag slim leaves it out.
package embedded

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/log/tag"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql"
	"go.temporal.io/server/common/primitives"
	server "go.temporal.io/server/temporal"

	"github.com/docket/docket/temporal"
)

const (
	clusterName = "active"
	// historyShards is fixed for the life of a database.
	historyShards = 4
)

// The two databases that the server keeps. They must exist.
const (
	HistoryDatabase    = "temporal"
	VisibilityDatabase = "temporal_visibility"
)

// Config says where the server keeps its state and its log.
type Config struct {
	PostgresAddress, User, Password string
	LogFile                         string
	// Ports are free loopback ports, one for each of the four services.
	Ports [4]int
}

// Server is a running Temporal server.
type Server struct {
	// Address is where clients connect.
	Address string
	server  server.Server
}

// Start brings the databases' schemas up to date, and starts the server on loopback.
func Start(c Config) (*Server, error) {
	logger := fileLog{log.NewZapLogger(log.BuildZapLogger(log.Config{Level: "error", OutputFile: c.LogFile})), c.LogFile}
	history, visibility := c.database(HistoryDatabase), c.database(VisibilityDatabase)
	if err := errors.Join(install(history, "temporal", logger), install(visibility, "visibility", logger)); err != nil {
		return nil, fmt.Errorf("installing Temporal's schema: %w", err)
	}
	tuning, err := loadTuning()
	if err != nil {
		return nil, err
	}
	services, hosts := map[string]config.Service{}, map[primitives.ServiceName]static.Hosts{}
	for i, name := range []primitives.ServiceName{
		primitives.FrontendService, primitives.HistoryService, primitives.MatchingService, primitives.WorkerService,
	} {
		services[string(name)] = config.Service{RPC: config.RPC{GRPCPort: c.Ports[i], BindOnLocalHost: true}}
		hosts[name] = static.SingleLocalHost(net.JoinHostPort("127.0.0.1", strconv.Itoa(c.Ports[i])))
	}
	s := &Server{Address: hosts[primitives.FrontendService].Self}
	s.server, err = server.NewServer(
		server.WithConfig(&config.Config{
			Global: config.Global{Membership: config.Membership{BroadcastAddress: "127.0.0.1"}},
			Persistence: config.Persistence{
				DefaultStore: "history", VisibilityStore: "visibility", NumHistoryShards: historyShards,
				DataStores: map[string]config.DataStore{"history": {SQL: history}, "visibility": {SQL: visibility}},
			},
			ClusterMetadata: &cluster.Config{
				FailoverVersionIncrement: 10, MasterClusterName: clusterName, CurrentClusterName: clusterName,
				ClusterInformation: map[string]cluster.ClusterInformation{
					clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: s.Address},
				},
			},
			DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
			Services:            services,
			PublicClient:        config.PublicClient{HostPort: s.Address},
		}),
		server.ForServices(server.DefaultServices),
		server.WithStaticHosts(hosts),
		server.WithLogger(logger),
		server.WithDynamicConfigClient(tuning),
		server.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		server.WithAuthorizer(authorization.NewNoopAuthorizer()),
	)
	if err == nil {
		err = s.server.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting Temporal: %w", err)
	}
	return s, nil
}

// fileLog also tells the terminal when Temporal ends the process, which it would do without a word.
type fileLog struct {
	log.Logger
	path string
}

func (l fileLog) Fatal(message string, tags ...tag.Tag) {
	fmt.Fprintf(os.Stderr, "docket: the Temporal server has failed: %s; see %s\n", message, l.path)
	l.Logger.Fatal(message, tags...)
}

// Stop stops the server.
func (s *Server) Stop() error { return s.server.Stop() }

func (c Config) database(name string) *config.SQL {
	return &config.SQL{
		PluginName: postgresql.PluginNamePGX, ConnectProtocol: "tcp", ConnectAddr: c.PostgresAddress,
		User: c.User, Password: c.Password, DatabaseName: name, MaxConns: 10, MaxIdleConns: 10,
	}
}

func loadTuning() (dynamicconfig.Client, error) {
	loaded := dynamicconfig.LoadYamlFile(temporal.DynamicConfig)
	if err := errors.Join(append(loaded.Errors, loaded.Warnings...)...); err != nil {
		return nil, fmt.Errorf("reading Temporal's dynamic config: %w", err)
	}
	tuning := dynamicconfig.StaticClient{}
	for key, values := range loaded.Map {
		tuning[key] = values
	}
	return tuning, nil
}
