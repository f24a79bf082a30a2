package e2e

import (
	"encoding/json"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc/codes"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
)

var (
	metricNamePattern = regexp.MustCompile(`docket_\w+`)
	groupingPattern   = regexp.MustCompile(`by \(([^)]+)\)`)
	codeFilterPattern = regexp.MustCompile(`code=~?"([^"]+)"`)
)

func readMonitoringQueries(f *fixture) (queries []string) {
	var (
		alerts struct {
			Groups []struct{ Rules []struct{ Expr string } }
		}
		dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
	)
	f.NoError(yaml.Unmarshal(must(os.ReadFile("../examples/monitoring/alerts.yml")), &alerts))
	f.NoError(json.Unmarshal(must(os.ReadFile("../examples/monitoring/dashboard.json")), &dashboard))
	for _, rule := range alerts.Groups[0].Rules {
		queries = append(queries, rule.Expr)
	}
	for _, panel := range dashboard.Panels {
		queries = append(queries, panel.Targets[0].Expr)
	}
	return queries
}

func TestAlertsAndDashboardUseMetricsThatExist(t *testing.T) {
	f, _ := onS3(t, func(c *host.Config) { c.Metrics = must(net.Listen("tcp", "127.0.0.1:0")) })
	f.file("d", noise(100_000))
	unauthenticated := must(client.New(client.Config{Address: f.config.GRPC.Addr().String(), Token: "wrong"}))
	defer unauthenticated.Close()
	_, err := unauthenticated.Job(f.ctx, f.account, "none")
	f.Error(err)
	scraped := f.scrape()
	f.Contains(scraped, `code="`+codes.Unauthenticated.String()+`"`)
	var codeNames []string
	for code := range codes.Unauthenticated {
		codeNames = append(codeNames, code.String())
	}

	for _, query := range readMonitoringQueries(f) {
		names := metricNamePattern.FindAllString(query, -1)
		f.NotEmpty(names, query)
		for _, name := range names {
			sample := regexp.MustCompile(`\n` + name + `[{ ].*`).FindString(scraped)
			f.NotEmpty(sample, "/metrics lacks %s", name)
			for _, grouping := range groupingPattern.FindAllStringSubmatch(query, -1) {
				// Prometheus adds the label instance.
				for label := range strings.SplitSeq(strings.TrimPrefix(grouping[1], "instance, "), ", ") {
					f.Regexp(`[{,]`+label+`="`, sample, query)
				}
			}
		}
		for _, filter := range codeFilterPattern.FindAllStringSubmatch(query, -1) {
			f.Subset(codeNames, strings.Split(filter[1], "|"), query)
		}
	}
}
