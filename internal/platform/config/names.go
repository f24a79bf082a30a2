package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Token names the operator token, which is read apart from the rest.
const Token = "PROTOMOLT_API_TOKEN"

// CorpusSeed names the setting that lets the sample corpus be loaded.
const CorpusSeed = "PROTOMOLT_CORPUS_SEED"

var (
	ours = regexp.MustCompile(`^(DOCKET|DOCUMENT_PLATFORM|PROTOMOLT)_`)
	// foreign are a drive's keys, and what Kubernetes sets for a service with such a name.
	foreign = regexp.MustCompile(`_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$`)
	// others are read by the client commands, and by dev.
	others = []string{Token, CorpusSeed, "DOCKET_ADDR", "DOCKET_HTTP_URL", "DOCKET_METRICS_URL", "DOCKET_TOKEN", "DOCKET_PURGE_TOKEN", "DOCKET_ACCOUNT", "DOCKET_TLS", "DOCKET_TLS_CA_FILE", "DOCKET_POSTGRES_BIN"}
)

// Names returns the name of every setting.
func Names() []string {
	return slices.Concat(others, listFieldNames(reflect.TypeFor[Settings]()), listFieldNames(reflect.TypeFor[External]()), listFieldNames(reflect.TypeFor[Callers]()))
}

func listFieldNames(group reflect.Type) (names []string) {
	for field := range group.Fields() {
		if field.Type.Kind() == reflect.Struct {
			names = append(names, listFieldNames(field.Type)...)
		} else {
			names = append(names, field.Tag.Get("env"))
		}
	}
	return names
}

// CheckNames refuses variables that look like settings and are none, since a mistyped one would be ignored.
func CheckNames(environ []string) error {
	var unknown []string
	known := Names()
	for _, pair := range environ {
		if name, _, _ := strings.Cut(pair, "="); ours.MatchString(name) && !foreign.MatchString(name) && !slices.Contains(known, name) {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("this version has no setting %s; check the spelling, or unset it", strings.Join(unknown, ", and no "))
	}
	return nil
}
