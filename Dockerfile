FROM golang:1.27.5-alpine AS build
WORKDIR /src
COPY . .
# The tag slim leaves out the Temporal server that only `docket dev` runs.
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -tags slim -trimpath -ldflags=-s -o /docket ./cmd/docket

# Alpine brings the certificate authorities, and wget for a health check.
FROM alpine:3.23
RUN apk add --no-cache tesseract-ocr tesseract-ocr-data-eng
COPY --from=build /docket /usr/local/bin/docket
USER 65532:65532
# Where PDFium is kept once it is compiled, since this user has no home.
ENV XDG_CACHE_HOME=/tmp/cache
EXPOSE 9090 8080 9464
ENTRYPOINT ["docket"]
CMD ["serve", "--grpc", "0.0.0.0:9090", "--http", "0.0.0.0:8080", "--metrics", "0.0.0.0:9464"]
