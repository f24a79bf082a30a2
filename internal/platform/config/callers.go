package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/docket/docket/internal/platform/tlsconfig"
)

// CallbackPath is where a provider sends browsers back to.
const CallbackPath = "/console/session/callback"

// Callers say who may call a front end, and how.
type Callers struct {
	PolicyFile   string `env:"PROTOMOLT_ACCESS_POLICY"`
	BindingsFile string `env:"PROTOMOLT_ACCOUNT_BINDINGS"`
	CertFile     string `env:"DOCKET_TLS_CERT_FILE"`
	KeyFile      string `env:"DOCKET_TLS_KEY_FILE"`
	ConsoleDir   string `env:"DOCUMENT_PLATFORM_CONSOLE_DIR"`

	Audience       string        `env:"DOCKET_OIDC_AUDIENCE"`
	PrincipalClaim string        `env:"DOCKET_OIDC_PRINCIPAL_CLAIM" envDefault:"sub"`
	TokenCache     time.Duration `env:"DOCKET_OIDC_CACHE_TTL" envDefault:"30s"`

	Bearer  Bearer
	Console Console
}

// Bearer is the client that asks a provider about bearer tokens. It is set whole, or not at all.
type Bearer struct {
	Issuer       string `env:"DOCKET_OIDC_ISSUER"`
	ClientID     string `env:"DOCKET_OIDC_CLIENT_ID"`
	ClientSecret string `env:"DOCKET_OIDC_CLIENT_SECRET"`
}

// Console is the client that signs browsers in. It is set whole, or not at all.
type Console struct {
	ConsoleIssuer       string        `env:"PROTOMOLT_CONSOLE_OIDC_ISSUER"`
	ConsoleClientID     string        `env:"PROTOMOLT_CONSOLE_OIDC_CLIENT_ID"`
	ConsoleClientSecret string        `env:"PROTOMOLT_CONSOLE_OIDC_CLIENT_SECRET"`
	Redirect            string        `env:"PROTOMOLT_CONSOLE_REDIRECT_URI"`
	SessionLife         time.Duration `env:"PROTOMOLT_CONSOLE_SESSION_TTL" like:"8h" least:"0"`
}

// ConsoleNames returns the names of Console's settings.
func ConsoleNames() []string { return listFieldNames(reflect.TypeFor[Console]()) }

// ParseCallers reads those settings from KEY=value pairs.
func ParseCallers(environ []string) (c Callers, err error) {
	if err := cmp.Or(parse(environ, &c.Bearer), parse(environ, &c.Console), parse(environ, &c)); err != nil {
		return c, err
	}
	bearer, console := c.Bearer, c.Console
	err = cmp.Or(requireAllOrNone(bearer), requireAllOrNone(console), checkPrivateURL("DOCKET_OIDC_ISSUER", bearer.Issuer),
		checkPrivateURL("PROTOMOLT_CONSOLE_OIDC_ISSUER", console.ConsoleIssuer), checkPrivateURL("PROTOMOLT_CONSOLE_REDIRECT_URI", console.Redirect))
	switch {
	case err != nil:
		return c, err
	case console.Redirect != "" && !strings.HasSuffix(console.Redirect, CallbackPath):
		return c, errors.New("PROTOMOLT_CONSOLE_REDIRECT_URI must end in " + CallbackPath)
	case bearer.Issuer != "" && console.ConsoleIssuer != "" && bearer.Issuer != console.ConsoleIssuer:
		return c, errors.New("DOCKET_OIDC_ISSUER and PROTOMOLT_CONSOLE_OIDC_ISSUER must be the same, or one provider's people could pass for the other's")
	}
	return c, nil
}

func requireAllOrNone[Group comparable](group Group) error {
	var missing []string
	for field, value := range reflect.ValueOf(group).Fields() {
		if value.IsZero() {
			missing = append(missing, field.Tag.Get("env"))
		}
	}
	set := slices.DeleteFunc(listFieldNames(reflect.TypeFor[Group]()), func(name string) bool { return slices.Contains(missing, name) })
	if len(set) > 0 && len(missing) > 0 {
		return fmt.Errorf("%s must be set too, since %s is", strings.Join(missing, ", "), set[0])
	}
	return nil
}

// checkPrivateURL refuses a URL by which secrets would leave the machine in the clear.
func checkPrivateURL(name, value string) error {
	if err := checkURL(name, value); err != nil || value == "" {
		return err
	}
	if u, _ := url.Parse(value); u.Scheme != "https" && !tlsconfig.IsLocal(u.Hostname()) {
		return fmt.Errorf("%s must be https, unless it is on this machine", name)
	}
	return nil
}
