package config_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/platform/config"
)

func check(more ...string) error {
	environ := append([]string{"DOCKET_DATABASE_URL=postgres://", "DOCKET_TEMPORAL_ADDR=temporal:7233", "DOCKET_S3_BUCKET=b"}, more...)
	if err := config.CheckNames(environ); err != nil {
		return err
	}
	if _, err := config.Parse(environ, "s3"); err != nil {
		return err
	}
	if _, err := config.ParseCallers(environ); err != nil {
		return err
	}
	external, err := config.ParseExternal(environ)
	if err == nil {
		_, err = external.TemporalTLSConfig()
	}
	return err
}

func TestBadValueNamesItsSetting(t *testing.T) {
	require.NoError(t, check())
	for _, pair := range []string{
		"DOCKET_MAX_PARTS=0", "DOCKET_MAX_BLOB_BYTES=1TB", "DOCKET_SAVE_TIMEOUT=60", "DOCKET_RECOVERY_INTERVAL=1ms",
		"DOCKET_INLINE_THRESHOLD_BYTES=-1", "DOCKET_INLINE_THRESHOLD_BYTES=1000000000",
		"DOCKET_DATABASE_URL= ", "DOCKET_TEMPORAL_ADDR=", "DOCKET_S3_BUCKET=",
		"DOCUMENT_PLATFORM_BLOB_STORE=redis", "DOCUMENT_PLATFORM_BLOB_STORE=gcs", "DOCUMENT_PLATFORM_BLOB_STORE=s3-redis-cache", "DOCKET_REDIS_URL=redis://cache", "DOCKET_S3_BUCKET=s3://b",
		"DOCKET_S3_ENDPOINT=localhost:9000", "DOCKET_S3_ENDPOINT=https://key:HUSH@host", "DOCKET_S3_CREATE_BUCKET=maybe",
		"DOCKET_TEMPORAL_ADDR=temporal", "DOCKET_TEMPORAL_ADDR=http://temporal:7233", "DOCKET_TEMPORAL_UI_URL=ui", "DOCKET_TEMPORAL_TLS=maybe",
		"DOCKET_TEMPORAL_TLS_CA_FILE=absent.pem", "DOCKET_TEMPORAL_TLS_CA_FILE=settings.go", "DOCKET_TEMPORAL_TLS_KEY_FILE=alone.pem",
		"DOCKET_OIDC_CLIENT_ID=alone", "PROTOMOLT_CONSOLE_SESSION_TTL=8", "DOCKET_OIDC_CACHE_TTL=0s",
		"DOCKET_S3_ENDPIONT=HUSH", "PROTOMOLT_API_TOKN=HUSH", "DOCUMENT_PLATFORM_BLOBSTORE=s3",
	} {
		err := check(pair)
		require.ErrorContains(t, err, strings.Split(pair, "=")[0], pair)
		require.NotContains(t, err.Error(), "HUSH")
	}
}

func TestSignInSendsNoSecretInTheClear(t *testing.T) {
	console := []string{
		"PROTOMOLT_CONSOLE_OIDC_ISSUER=https://id.example", "PROTOMOLT_CONSOLE_OIDC_CLIENT_ID=c", "PROTOMOLT_CONSOLE_OIDC_CLIENT_SECRET=s",
		"PROTOMOLT_CONSOLE_REDIRECT_URI=http://localhost:8080/console/session/callback", "PROTOMOLT_CONSOLE_SESSION_TTL=8h",
		"DOCKET_OIDC_ISSUER=https://id.example", "DOCKET_OIDC_CLIENT_ID=c", "DOCKET_OIDC_CLIENT_SECRET=s",
	}
	require.NoError(t, check(console...))
	for _, pair := range []string{
		"PROTOMOLT_CONSOLE_OIDC_ISSUER=http://id.example", "DOCKET_OIDC_ISSUER=https://other.example",
		"PROTOMOLT_CONSOLE_REDIRECT_URI=http://docket.example/console/session/callback", "PROTOMOLT_CONSOLE_REDIRECT_URI=https://docket.example/",
	} {
		require.ErrorContains(t, check(append(console, pair)...), strings.Split(pair, "=")[0])
	}
}

func TestWhatEnvironmentsReallyHold(t *testing.T) {
	require.NoError(t, check(
		"DOCKET_MAX_PARTS=5\r", "DOCKET_S3_ENDPOINT= http://s3:9000/\n", "DOCKET_SAVE_TIMEOUT=", "DOCUMENT_PLATFORM_BLOB_STORE=", "DOCKET_INLINE_THRESHOLD_BYTES=0",
		"DOCKET_TOKEN=t", "DOCKET_COLD_SECRET_ACCESS_KEY=k", "DOCKET_PORT=tcp://x", "DOCKET_API_SERVICE_HOST=x", "DOCKET_PORT_9090_TCP_ADDR=x",
	))
}

func TestAPIKeyNeverTravelsInTheClear(t *testing.T) {
	config, err := config.External{TemporalAPIKey: "key"}.TemporalTLSConfig()
	require.NoError(t, err)
	require.NotNil(t, config)
}

func TestEverySettingIsDocumented(t *testing.T) {
	var manual []byte
	for _, name := range []string{"settings", "operations", "cli"} {
		page, err := os.ReadFile("../../../docs/" + name + ".md")
		require.NoError(t, err)
		manual = append(manual, page...)
	}
	for _, name := range config.Names() {
		require.True(t, strings.Contains(string(manual), "`"+name+"`"), name)
	}
}
