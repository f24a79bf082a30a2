package config

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// External says where the servers are that `docket dev` would run itself.
type External struct {
	DatabaseURL  string `env:"DOCKET_DATABASE_URL" needed:"postgres://USER:PASSWORD@HOST:5432/DATABASE"`
	ObjectsDir   string `env:"DOCKET_OBJECTS_DIR"`
	CreateBucket bool   `env:"DOCKET_S3_CREATE_BUCKET" envDefault:"false"`

	// ConsoleURL is where the links in a workflow's details lead.
	ConsoleURL string `env:"DOCKET_CONSOLE_URL"`

	TemporalAddress    string `env:"DOCKET_TEMPORAL_ADDR" needed:"HOST:PORT"`
	TemporalNamespace  string `env:"DOCKET_TEMPORAL_NAMESPACE" envDefault:"docket"`
	TemporalUI         string `env:"DOCKET_TEMPORAL_UI_URL"`
	TemporalAPIKey     string `env:"DOCKET_TEMPORAL_API_KEY"`
	TemporalTLS        bool   `env:"DOCKET_TEMPORAL_TLS" envDefault:"false"`
	TemporalCAFile     string `env:"DOCKET_TEMPORAL_TLS_CA_FILE"`
	TemporalCertFile   string `env:"DOCKET_TEMPORAL_TLS_CERT_FILE"`
	TemporalKeyFile    string `env:"DOCKET_TEMPORAL_TLS_KEY_FILE"`
	TemporalServerName string `env:"DOCKET_TEMPORAL_TLS_SERVER_NAME"`
}

// ParseExternal reads those settings from KEY=value pairs.
func ParseExternal(environ []string) (e External, err error) {
	if err := parse(environ, &e); err != nil {
		return e, err
	}
	_, port, _ := net.SplitHostPort(e.TemporalAddress)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return e, fmt.Errorf("DOCKET_TEMPORAL_ADDR takes HOST:PORT, not %q", e.TemporalAddress)
	}
	e.TemporalUI = strings.TrimSuffix(e.TemporalUI, "/")
	e.ConsoleURL = strings.TrimSuffix(e.ConsoleURL, "/")
	return e, cmp.Or(checkURL("DOCKET_TEMPORAL_UI_URL", e.TemporalUI), checkURL("DOCKET_CONSOLE_URL", e.ConsoleURL))
}
