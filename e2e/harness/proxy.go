package harness

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// Filter sees bytes before a proxy passes them on. It may block, and false cuts the connection.
type Filter func(data []byte) bool

// Proxy stands between two of a store's parts on loopback.
type Proxy struct {
	Address string
	// Requests and Replies filter what goes to the server and what comes from it.
	Requests, Replies atomic.Pointer[Filter]

	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewProxy starts a proxy in front of a server.
func NewProxy(server string) (*Proxy, error) {
	ctx, stop := context.WithCancel(context.Background())
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		stop()
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	p := &Proxy{Address: listener.Addr().String(), stop: stop}
	p.running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.connect(ctx, near, server) })
		}
	})
	return p, nil
}

func (p *Proxy) connect(ctx context.Context, near net.Conn, server string) {
	defer near.Close()
	far, err := (&net.Dialer{}).DialContext(ctx, "tcp", server)
	if err != nil {
		return
	}
	defer far.Close()
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	p.running.Go(func() { defer cut(); pass(far, near, &p.Requests) })
	p.running.Go(func() { defer cut(); pass(near, far, &p.Replies) })
	<-ctx.Done()
}

func pass(to, from net.Conn, filter *atomic.Pointer[Filter]) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if allow := filter.Load(); err != nil || (allow != nil && !(*allow)(buffer[:n])) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// Close cuts every connection, and takes no more.
func (p *Proxy) Close() {
	p.stop()
	p.running.Wait()
}
