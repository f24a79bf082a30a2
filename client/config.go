package client

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/docket/docket/internal/platform/datadir"
	"github.com/docket/docket/internal/platform/tlsconfig"
)

// Config says how to reach a store.
type Config struct {
	// Address is the gRPC host and port.
	Address string
	Token   string
	// Account and PurgeToken are not used by the client. They are what the environment names.
	Account, PurgeToken string
	// TLS is on by default, unless the address is loopback and there is no CAFile. Only false sends the token to another machine in the clear.
	TLS *bool
	// CAFile holds the authorities to trust, in PEM, in place of the system's.
	CAFile string
	// Tries is how often a call is made before an outage is reported. The default, 6, pauses for about three seconds in all.
	Tries int
}

// ConfigFromEnv reads DOCKET_ADDR, DOCKET_TOKEN, DOCKET_PURGE_TOKEN, DOCKET_ACCOUNT, DOCKET_TLS and DOCKET_TLS_CA_FILE.
// Those that are not set come from .docket/env, unless DOCKET_ADDR names another store.
func ConfigFromEnv() (Config, error) {
	file, err := datadir.ReadEnv(datadir.Default)
	address := os.Getenv("DOCKET_ADDR")
	switch {
	case address != "" && address != file["DOCKET_ADDR"]:
		file = nil
	case errors.Is(err, fs.ErrNotExist):
		return Config{}, errors.New(`there is no .docket/env here, and DOCKET_ADDR is not set; run "docket dev" in this folder, or set DOCKET_ADDR and DOCKET_TOKEN`)
	case err != nil:
		return Config{}, err
	}
	value := func(name string) string { return strings.TrimSpace(cmp.Or(os.Getenv(name), file[name])) }
	config := Config{Address: value("DOCKET_ADDR"), Token: value("DOCKET_TOKEN"), Account: value("DOCKET_ACCOUNT"), CAFile: value("DOCKET_TLS_CA_FILE")}
	config.PurgeToken = value("DOCKET_PURGE_TOKEN")
	// A variable that came out empty must not turn a scoped caller into the operator.
	if token, set := os.LookupEnv("DOCKET_TOKEN"); set && token == "" {
		return config, errors.New("DOCKET_TOKEN is set, and empty")
	}
	if text := value("DOCKET_TLS"); text != "" {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return config, fmt.Errorf("DOCKET_TLS takes true or false, not %q", text)
		}
		config.TLS = &on
	}
	return config, nil
}

func (c Config) transport() (credentials.TransportCredentials, error) {
	host, _, err := net.SplitHostPort(c.Address)
	if err != nil {
		return nil, fmt.Errorf("the store's address must be HOST:PORT: %w", err)
	}
	if !*cmp.Or(c.TLS, new(!tlsconfig.IsLocal(host) || c.CAFile != "")) {
		return insecure.NewCredentials(), nil
	}
	config, err := tlsconfig.NewClientConfig(c.CAFile)
	if err != nil {
		return nil, fmt.Errorf("DOCKET_TLS_CA_FILE: %w", err)
	}
	return credentials.NewTLS(config), nil
}
