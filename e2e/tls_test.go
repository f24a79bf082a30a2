package e2e

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/docket/docket/client"
	"github.com/docket/docket/internal/platform/tlsconfig"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

func TestBothListenersSpeakTLS(t *testing.T) {
	s := newSite(t)
	_, certFile, keyFile := s.keyPair()
	running := s.ready(s.launch(s.with("DOCKET_TLS_CERT_FILE="+certFile, "DOCKET_TLS_KEY_FILE="+keyFile), serve...))
	docket := func(trusting string, args ...string) *command {
		return s.command([]string{"DOCKET_ADDR=" + running.grpc, "DOCKET_TOKEN=" + token, "DOCKET_ACCOUNT=acme", trusting}, args...)
	}
	docket("DOCKET_TLS_CA_FILE="+certFile, "account", "create", "acme").ok()
	s.Contains(docket("DOCKET_TLS=true", "whoami").failed(), "unknown authority")
	s.Contains(docket("DOCKET_TLS=", "whoami").failed(), "DOCKET_TLS")
	s.Contains(docket("DOCKET_TOKEN=", "whoami").failed(), "empty")

	web := &http.Transport{TLSClientConfig: must(tlsconfig.NewClientConfig(certFile)), ForceAttemptHTTP2: true}
	defer web.CloseIdleConnections()
	send := func(scheme, method, route string, body []byte) *http.Response {
		req := must(http.NewRequestWithContext(s.ctx, method,
			scheme+"://"+running.http+"/v1/documents:"+route+"?account_id=acme&datasource_id=files&doc_id=d", bytes.NewReader(body)))
		req.Header.Set("Authorization", "Bearer "+token)
		response := must(web.RoundTrip(req))
		t.Cleanup(func() { _ = response.Body.Close() })
		return response
	}
	s.body(send("https", http.MethodPost, "upload", noise(6*mib)), http.StatusOK)
	s.body(send("https", http.MethodPost, "upload", noise(6*mib)), http.StatusConflict)
	s.Equal(digest(noise(6*mib)), digest([]byte(s.body(send("https", http.MethodGet, "download", nil), http.StatusOK))))
	s.body(send("http", http.MethodGet, "download", nil), http.StatusBadRequest)

	// A renewed certificate is served without a restart.
	_, newCert, newKey := s.keyPair()
	s.NoError(os.WriteFile(certFile, must(os.ReadFile(newCert)), 0o600))
	s.NoError(os.Rename(newKey, keyFile))
	s.Equal(digest(noise(6*mib)), digest([]byte(docket("DOCKET_TLS_CA_FILE="+newCert, "get", "d").ok())))
}

// tappedConn keeps the first two bytes written to it.
type tappedConn struct {
	net.Conn
	first *atomic.Pointer[string]
}

func (c tappedConn) Write(data []byte) (int, error) {
	c.first.CompareAndSwap(nil, new(string(data[:min(2, len(data))])))
	return c.Conn.Write(data)
}

func TestClientSendsNoTokenInTheClearUnlessTold(t *testing.T) {
	f := shared(t)
	// opening returns the first bytes of a call. The address is another machine's, and the dialer leads to this one.
	opening := func(tls *bool) (string, error) {
		var first atomic.Pointer[string]
		remote := must(client.New(client.Config{Address: "192.0.2.1:9090", Token: token, TLS: tls},
			grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
				conn, err := net.Dial("tcp", f.config.GRPC.Addr().String())
				return tappedConn{conn, &first}, err
			})))
		defer remote.Close()
		_, err := remote.Grants.GetCaller(f.ctx, &docketv1.GetCallerRequest{})
		return *first.Load(), err
	}
	f.Equal("PR", must(opening(new(false))))
	handshake, err := opening(nil)
	f.Error(err)
	f.Equal("\x16\x03", handshake)
}
