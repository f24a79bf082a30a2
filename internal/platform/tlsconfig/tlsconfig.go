// Package tlsconfig says which servers a TLS client believes.
package tlsconfig

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// NewClientConfig trusts the authorities in a PEM file, or without one the system's.
func NewClientConfig(authoritiesFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authoritiesFile == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(authoritiesFile)
	if err != nil {
		return nil, err
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", authoritiesFile)
	}
	return config, nil
}

// IsLocal reports whether a host is this machine, so that what is sent to it needs no TLS.
func IsLocal(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// IsFailure reports whether an error says that a server's TLS is not trusted, or that it speaks none.
func IsFailure(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || plain
}

// CheckHandshake returns such a failure of a gRPC server, which gRPC would report as an outage. Without a config there is none.
func CheckHandshake(ctx context.Context, address string, config *tls.Config) error {
	if config == nil {
		return nil
	}
	config = config.Clone()
	config.NextProtos = []string{"h2"}
	conn, err := (&tls.Dialer{NetDialer: &net.Dialer{Timeout: 5 * time.Second}, Config: config}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	if IsFailure(err) {
		return err
	}
	return nil
}
