package s3

import (
	"net/http"
	"strconv"
	"time"

	"github.com/aws/smithy-go/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"

	"github.com/docket/docket/internal/platform/telemetry"
)

// Requests measures every try that this process makes, in any bucket.
var Requests = prometheus.NewHistogramVec(prometheus.HistogramOpts{
	Name: "docket_s3_request_seconds", Help: `The time until S3 answered a request, by its status, which is "none" if it never did.`,
	Buckets: prometheus.ExponentialBuckets(0.002, 4, 8),
}, []string{"operation", "status"})

// instrumentedTransport measures and traces requests. It leaves out their URLs, which name objects.
type instrumentedTransport struct{ transport http.RoundTripper }

func (o instrumentedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	operation, start := middleware.GetOperationName(req.Context()), time.Now()
	_, span := telemetry.StartRequest(req.Context(), "s3 "+operation, attribute.Int64("http.request.body.size", req.ContentLength))
	reply, err := o.transport.RoundTrip(req)
	status, failure := "none", "no answer"
	if err == nil {
		span.SetAttributes(attribute.Int("http.response.status_code", reply.StatusCode))
		if status, failure = strconv.Itoa(reply.StatusCode), ""; reply.StatusCode >= http.StatusBadRequest {
			failure = status
		}
	}
	Requests.WithLabelValues(operation, status).Observe(time.Since(start).Seconds())
	telemetry.EndSpan(span, failure)
	return reply, err
}
