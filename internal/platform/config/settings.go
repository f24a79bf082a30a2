// Package config reads a host's settings from the environment. Every error names the setting.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"

	"github.com/docket/docket/internal/storage/backend"
)

// maxInlineThreshold is also that of CreateDriveRequest.
const maxInlineThreshold = 128 << 20

// cachedS3 is the stack s3 with a RedisURL.
const cachedS3 = "s3-redis-cache"

// minBridgeMemory is about what a bridge's process needs to start.
const minBridgeMemory = 256 << 20

// Settings are what an operator can set on any host. A number must be positive unless its tag allows 0.
type Settings struct {
	BlobStore       string        `env:"DOCUMENT_PLATFORM_BLOB_STORE"`
	InlineThreshold int64         `env:"DOCKET_INLINE_THRESHOLD_BYTES" envDefault:"65536" least:"0"`
	S3Bucket        string        `env:"DOCKET_S3_BUCKET"`
	S3Endpoint      string        `env:"DOCKET_S3_ENDPOINT"`
	S3Timeout       time.Duration `env:"DOCKET_S3_TIMEOUT" envDefault:"20s"`

	RedisURL      string        `env:"DOCKET_REDIS_URL"`
	RedisMaxBytes int64         `env:"DOCKET_REDIS_MAX_OBJECT_BYTES" envDefault:"1048576"`
	RedisLife     time.Duration `env:"DOCKET_REDIS_TTL" envDefault:"1h"`

	ScrubInterval     time.Duration `env:"DOCKET_SCRUB_INTERVAL" envDefault:"720h" least:"0"`
	ScrubRate         int64         `env:"DOCKET_SCRUB_BYTES_PER_SECOND" envDefault:"16777216"`
	ReconcileInterval time.Duration `env:"DOCKET_RECONCILE_INTERVAL" envDefault:"24h" least:"0"`
	StrayGrace        time.Duration `env:"DOCKET_STRAY_GRACE" envDefault:"24h" least:"0"`
	MoveThreshold     int64         `env:"DOCKET_MOVE_THRESHOLD_BYTES" envDefault:"1073741824" least:"0"`

	BudgetBytes      int64 `env:"DOCUMENT_PLATFORM_READ_BUDGET_BYTES" envDefault:"268435456"`
	MaxMessageBytes  int64 `env:"DOCKET_MAX_MESSAGE_BYTES" envDefault:"67108864"`
	MaxRevisionBytes int64 `env:"DOCKET_MAX_REVISION_BYTES" envDefault:"134217728"`
	MaxBlobBytes     int64 `env:"DOCKET_MAX_BLOB_BYTES" envDefault:"1099511627776"`
	MaxParts         int   `env:"DOCKET_MAX_PARTS" envDefault:"10000"`
	MaxBlobs         int   `env:"DOCKET_MAX_BLOBS" envDefault:"10000"`
	MaxNesting       int   `env:"DOCKET_MAX_NESTING" envDefault:"100"`
	MaxCELCost       int64 `env:"DOCKET_MAX_CEL_COST" envDefault:"10000000"`

	MaxWrites          int64 `env:"DOCKET_MAX_WRITES" envDefault:"128"`
	MaxUploads         int64 `env:"DOCKET_MAX_UPLOADS" envDefault:"128"`
	MaxReads           int64 `env:"DOCKET_MAX_READS" envDefault:"512"`
	MaxQueries         int64 `env:"DOCKET_MAX_QUERIES" envDefault:"64"`
	MaxDownloads       int64 `env:"DOCKET_MAX_DOWNLOADS" envDefault:"256"`
	MaxWatchers        int64 `env:"DOCKET_MAX_WATCHERS" envDefault:"1024"`
	RequestBudgetBytes int64 `env:"DOCKET_REQUEST_BUDGET_BYTES" envDefault:"134217728"`
	ReplyBudgetBytes   int64 `env:"DOCKET_REPLY_BUDGET_BYTES" envDefault:"268435456"`

	AllowOpaque bool `env:"DOCKET_ALLOW_OPAQUE" envDefault:"false"`
	// ConceptSchemePaths is another name for ConceptSchemes.
	ConceptSchemes      string `env:"DOCUMENT_PLATFORM_CONCEPT_SCHEMES"`
	ConceptSchemePaths  string `env:"PROTOMOLT_REPO_CONCEPT_SCHEME_PATHS"`
	MaxConceptExpansion int    `env:"DOCKET_MAX_CONCEPT_EXPANSION" envDefault:"10000"`

	BridgeProcesses   int           `env:"DOCKET_BRIDGE_PROCESSES" like:"4" least:"0"`
	BridgeTimeout     time.Duration `env:"DOCKET_BRIDGE_TIMEOUT" envDefault:"30m"`
	BridgeMemory      int64         `env:"DOCKET_BRIDGE_MEMORY_BYTES" envDefault:"2147483648"`
	BridgeMaxInflated int64         `env:"DOCKET_BRIDGE_MAX_INFLATED_BYTES" envDefault:"17179869184"`
	OCRLanguages      string        `env:"DOCKET_OCR_LANGUAGES" envDefault:"eng"`

	SaveTimeout      time.Duration `env:"DOCKET_SAVE_TIMEOUT" envDefault:"1m"`
	StallTimeout     time.Duration `env:"DOCKET_STALL_TIMEOUT" envDefault:"2m"`
	RecoveryInterval time.Duration `env:"DOCKET_RECOVERY_INTERVAL" envDefault:"1m"`
	DrainDelay       time.Duration `env:"DOCKET_DRAIN_DELAY" envDefault:"0s" like:"5s" least:"0"`
	DrainTimeout     time.Duration `env:"DOCKET_DRAIN_TIMEOUT" envDefault:"20s"`

	// TemporalDocumentIDs is "plain" or "hashed".
	TemporalDocumentIDs string `env:"DOCKET_TEMPORAL_DOCUMENT_IDS" envDefault:"plain"`

	// LogLevel is nil where the command decides.
	LogLevel *slog.Level `env:"DOCKET_LOG_LEVEL" like:"debug, info, warn or error"`
}

// Logging returns the options of a log whose level is usual unless it is set.
func (s Settings) Logging(usual slog.Level) *slog.HandlerOptions {
	return &slog.HandlerOptions{Level: *cmp.Or(s.LogLevel, &usual)}
}

// Parse reads settings from KEY=value pairs. The blob store has the default of the command that runs.
func Parse(environ []string, blobStore string) (Settings, error) {
	s := Settings{BlobStore: blobStore}
	if err := parse(environ, &s); err != nil {
		return s, err
	}
	cached := s.BlobStore == cachedS3
	if cached {
		s.BlobStore = backend.S3
	}
	switch {
	case cached != (s.RedisURL != ""):
		return s, fmt.Errorf("DOCKET_REDIS_URL goes with DOCUMENT_PLATFORM_BLOB_STORE=%s; set both, or neither", cachedS3)
	case s.RecoveryInterval < time.Second:
		return s, errors.New("DOCKET_RECOVERY_INTERVAL must be at least 1s")
	case s.ConceptSchemes != "" && s.ConceptSchemePaths != "" && s.ConceptSchemes != s.ConceptSchemePaths:
		return s, errors.New("DOCUMENT_PLATFORM_CONCEPT_SCHEMES and PROTOMOLT_REPO_CONCEPT_SCHEME_PATHS are one setting, and differ")
	case s.BridgeMemory < minBridgeMemory:
		return s, fmt.Errorf("DOCKET_BRIDGE_MEMORY_BYTES must be at least %d", minBridgeMemory)
	case s.TemporalDocumentIDs != "plain" && s.TemporalDocumentIDs != "hashed":
		return s, fmt.Errorf(`DOCKET_TEMPORAL_DOCUMENT_IDS takes "plain" or "hashed", not %q`, s.TemporalDocumentIDs)
	case s.InlineThreshold > maxInlineThreshold:
		return s, fmt.Errorf("DOCKET_INLINE_THRESHOLD_BYTES may be %d at most", maxInlineThreshold)
	}
	return s, s.checkStorage()
}

var bucketName = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._-]{0,254})?$`)

func (s Settings) checkStorage() error {
	const choices = `choose "s3", "s3-redis-cache", "file" or "postgres"`
	switch s.BlobStore {
	case backend.S3, backend.File, backend.Postgres:
	case "redis":
		return fmt.Errorf(`DOCUMENT_PLATFORM_BLOB_STORE: "redis" is retired, since its objects expire; %s`, choices)
	default:
		return fmt.Errorf("DOCUMENT_PLATFORM_BLOB_STORE: %q is unknown; %s", s.BlobStore, choices)
	}
	if s.BlobStore == backend.S3 && s.S3Bucket == "" {
		return errors.New(`DOCKET_S3_BUCKET is not set, and DOCUMENT_PLATFORM_BLOB_STORE is "s3"`)
	}
	if !bucketName.MatchString(s.S3Bucket) {
		return errors.New("DOCKET_S3_BUCKET takes a bucket's name alone, like my-bucket")
	}
	return checkURL("DOCKET_S3_ENDPOINT", s.S3Endpoint)
}

// checkURL does not quote the value, which may hold a password.
func checkURL(name, value string) error {
	u, err := url.Parse(value)
	if value != "" && (err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.ContainsAny(value, "@?#")) {
		return fmt.Errorf("%s takes a URL like https://HOST:PORT, with no user, password or query", name)
	}
	return nil
}

// parse fills a struct. Space around a value, such as the end of a line in a file, does not count, and a blank value is unset.
func parse[T any](environ []string, into *T) error {
	values := env.ToMap(environ)
	for name, value := range values {
		values[name] = strings.TrimSpace(value)
	}
	err := env.ParseWithOptions(into, env.Options{Environment: values})
	if bad, ok := errors.AsType[env.ParseError](err); ok {
		field, _ := reflect.TypeFor[T]().FieldByName(bad.Name)
		return fmt.Errorf("%s takes a value like %s: %w", field.Tag.Get("env"), cmp.Or(field.Tag.Get("like"), field.Tag.Get("envDefault")), bad.Err)
	}
	if err != nil {
		return err
	}
	for field, value := range reflect.ValueOf(*into).Fields() {
		switch name := field.Tag.Get("env"); {
		case field.Tag.Get("needed") != "" && value.IsZero():
			return fmt.Errorf("%s is not set; it takes %s", name, field.Tag.Get("needed"))
		case value.CanInt() && value.Int() < 0:
			return fmt.Errorf("%s may not be negative", name)
		case value.CanInt() && value.Int() == 0 && field.Tag.Get("least") != "0":
			return fmt.Errorf("%s must be greater than 0", name)
		}
	}
	return nil
}
