package config

import (
	"crypto/tls"
	"fmt"

	"github.com/docket/docket/internal/platform/tlsconfig"
)

// loadKeyPair returns nil if neither file is named. What it returns reads them again each time, so that they can be renewed.
func loadKeyPair(prefix, certFile, keyFile string) (func() (*tls.Certificate, error), error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, fmt.Errorf("%s_CERT_FILE and %[1]s_KEY_FILE are set together, or not at all", prefix)
	}
	load := func() (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		return &pair, err
	}
	if _, err := load(); err != nil {
		return nil, fmt.Errorf("%s_CERT_FILE with %[1]s_KEY_FILE: %w", prefix, err)
	}
	return load, nil
}

// ListenerTLS returns what both listeners speak, or nil.
func (c Callers) ListenerTLS() (*tls.Config, error) {
	load, err := loadKeyPair("DOCKET_TLS", c.CertFile, c.KeyFile)
	if load == nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return load() }}, nil
}

// TemporalTLSConfig returns how to reach Temporal, or nil. Any TLS setting turns TLS on, and so does an API key.
func (e External) TemporalTLSConfig() (*tls.Config, error) {
	if !e.TemporalTLS && e.TemporalAPIKey+e.TemporalCAFile+e.TemporalCertFile+e.TemporalKeyFile+e.TemporalServerName == "" {
		return nil, nil
	}
	config, err := tlsconfig.NewClientConfig(e.TemporalCAFile)
	if err != nil {
		return nil, fmt.Errorf("DOCKET_TEMPORAL_TLS_CA_FILE: %w", err)
	}
	load, err := loadKeyPair("DOCKET_TEMPORAL_TLS", e.TemporalCertFile, e.TemporalKeyFile)
	if config.ServerName = e.TemporalServerName; load != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return load() }
	}
	return config, err
}
