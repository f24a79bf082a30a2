package host

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/docket/docket/api/transport"
)

// server is one listener's. Its drain returns once its calls have finished, or the context has ended them.
type server struct {
	serve func() error
	drain func(context.Context)
}

func (h *Host) serve(ctx context.Context, c Config) error {
	stopping, leave := context.WithCancel(context.Background())
	h.stops = append(h.stops, leave)
	servers, err := h.servers(c, transport.NewHealth(stopping, h.App.DB.Ping, h.degraded))
	if err != nil {
		return err
	}
	if h.frontEnd != nil {
		if err := h.followFiles(ctx); err != nil {
			return err
		}
	}
	var running sync.WaitGroup
	for _, s := range servers {
		running.Go(func() {
			if err := s.serve(); err != nil && !errors.Is(err, http.ErrServerClosed) {
				h.fail(fmt.Errorf("a listener failed: %w", err))
			}
		})
	}
	h.stops = append(h.stops, func() {
		leave()
		time.Sleep(c.DrainDelay)
		ctx, cancel := context.WithTimeout(context.Background(), c.DrainTimeout)
		defer cancel()
		h.gate.Close()
		h.App.Feed.Close() // its consumers never finish
		for _, s := range servers {
			running.Go(func() { s.drain(ctx) })
		}
		running.Wait()
	})
	return nil
}

func (h *Host) servers(c Config, health *transport.Health) (servers []server, err error) {
	secure, err := c.ListenerTLS()
	if err != nil {
		return nil, err
	}
	var routes map[string]http.Handler
	if h.frontEnd != nil {
		routes = h.frontEnd.routes
		servers = append(servers, grpcServer(h.frontEnd, health, c.GRPC, secure))
	}
	if c.HTTP != nil {
		servers = append(servers, h.httpServer(transport.NewHTTPServer(routes, health, c.Log), c.HTTP, secure))
	}
	if c.Metrics != nil {
		servers = append(servers, h.httpServer(h.metricsServer(), c.Metrics, nil))
	}
	return servers, nil
}

func grpcServer(front *frontEnd, health *transport.Health, listener net.Listener, secure *tls.Config) server {
	security := insecure.NewCredentials()
	if secure != nil {
		security = credentials.NewTLS(secure)
	}
	rpc := front.server.NewGRPCServer(security, health, front.services)
	return server{func() error { return rpc.Serve(listener) }, func(ctx context.Context) {
		defer context.AfterFunc(ctx, rpc.Stop)()
		rpc.GracefulStop()
	}}
}

// httpServer goes on answering probes and scrapes until the last call has finished.
func (h *Host) httpServer(web *http.Server, listener net.Listener, secure *tls.Config) server {
	serve := func() error { return web.Serve(listener) }
	if web.TLSConfig = secure; secure != nil {
		serve = func() error { return web.ServeTLS(listener, "", "") }
	}
	return server{serve, func(ctx context.Context) {
		web.SetKeepAlivesEnabled(false)
		if h.gate.Wait(ctx); web.Shutdown(ctx) != nil {
			_ = web.Close()
		}
	}}
}
