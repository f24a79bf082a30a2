//go:build !slim

package embedded

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/cenkalti/backoff/v7"
	ui "github.com/temporalio/ui-server/v2/server"
	"github.com/temporalio/ui-server/v2/server/config"
	options "github.com/temporalio/ui-server/v2/server/server_options"

	"github.com/docket/docket/temporal"
)

// StartUI serves the Temporal UI at a free address, and returns once it answers there.
func (s *Server) StartUI(ctx context.Context, at *net.TCPAddr) (stop func(), err error) {
	host := at.IP.String()
	if at.IP.To4() == nil {
		host = "[" + host + "]"
	}
	server := ui.NewServer(options.WithConfigProvider(&config.Config{
		TemporalGRPCAddress: s.Address, Host: host, Port: at.Port, EnableUI: true, DefaultNamespace: temporal.Namespace,
		CORS: config.CORS{CookieInsecure: true}, DisableNewsFetch: true, HideLogs: true,
	}))
	go func() { _ = server.Start() }() // on failure it ends the process itself
	conn, err := backoff.Retry(ctx, func() (net.Conn, error) { return (&net.Dialer{}).DialContext(ctx, "tcp", at.String()) },
		backoff.WithBackOff(backoff.NewConstantBackOff(5*time.Millisecond)))
	if err != nil {
		return nil, fmt.Errorf("starting the Temporal UI: %w", err)
	}
	return server.Stop, conn.Close()
}
