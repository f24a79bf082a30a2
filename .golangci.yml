version: "2"

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/docket/docket

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
    - misspell
    - revive
    - unconvert
    - unparam
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    rules:
      # A deferred stop has nobody to report to.
      - path: _test\.go$
        linters: [errcheck]
        source: "defer dev.Stop"
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.(T|B|TB|common)\.Skip
          msg: a test installs or starts what it needs, and never skips
    depguard:
      rules:
        proto:
          files: ["${base-path}/proto/**"]
          allow:
            - $gostd
            - buf.build/gen
            - google.golang.org
            - github.com/docket/docket/proto
        api:
          files: ["${base-path}/api/**"]
          deny:
            - &pgx
              pkg: github.com/jackc/pgx
              desc: SQL belongs to the domain
            - &aws
              pkg: github.com/aws
              desc: only the S3 backend uses the AWS SDK
            - pkg: github.com/docket/docket/internal/postgres
              desc: SQL belongs to the domain
        workflows:
          files: ["${base-path}/workflows/**"]
          deny:
            - *pgx
            - *aws
            - pkg: github.com/docket/docket/internal
              desc: a workflow reaches the domain only through activities
        job:
          files: ["${base-path}/internal/job/**", "!$test"]
          deny:
            - pkg: github.com/docket/docket/internal/archive
              desc: a job kind registers itself with job.Executor
            - pkg: github.com/docket/docket/internal/document
              desc: a job kind registers itself with job.Executor
        write:
          files: ["${base-path}/internal/document/write/**", "!$test"]
          deny:
            - pkg: github.com/docket/docket/internal/archive
              desc: the write path calls projections through projection.Registry
            - pkg: github.com/docket/docket/internal/projection/
              desc: the write path calls projections through projection.Registry
            - pkg: github.com/docket/docket/internal/search
              desc: the write path calls projections through projection.Registry
        s3:
          files: ["${base-path}/internal/**", "${base-path}/cmd/**", "!${base-path}/internal/storage/backend/s3/**"]
          deny: [*aws]
        behind-the-front-end:
          files: ["${base-path}/workflows/**", "${base-path}/activities/**", "${base-path}/worker/**"]
          deny:
            - pkg: github.com/docket/docket/api
              desc: the front end calls workflows, never the reverse
        temporal:
          files: ["${base-path}/temporal/**"]
          deny:
            - pkg: github.com/docket/docket/internal
              desc: this package knows Temporal and nothing of the domain
            - pkg: github.com/docket/docket/api
              desc: this package knows Temporal and nothing of the domain
            - pkg: github.com/docket/docket/workflows
              desc: this package knows Temporal and nothing of the domain
            - pkg: github.com/docket/docket/activities
              desc: this package knows Temporal and nothing of the domain
        internal:
          files: ["${base-path}/internal/**"]
          deny:
            - pkg: go.temporal.io
              desc: the domain works without Temporal
            - pkg: github.com/docket/docket/temporal
              desc: the domain works without Temporal
            - pkg: github.com/docket/docket/api
              desc: the domain calls nothing above it
            - pkg: github.com/docket/docket/workflows
              desc: the domain calls nothing above it
            - pkg: github.com/docket/docket/activities
              desc: the domain calls nothing above it
        parsers:
          files: ["$all", "!$test", "!${base-path}/internal/extraction/converter/**", "!${base-path}/cmd/docket/bridge.go"]
          deny:
            - pkg: github.com/docket/docket/internal/extraction/converter
              desc: stored files are parsed only in a bridge's process
        # The client, and the internal packages that it shares, hold no server code.
        client:
          files:
            - "${base-path}/client/**"
            - "${base-path}/internal/document/*.go"
            - "${base-path}/internal/document/codec/**"
            - "${base-path}/internal/document/descriptors/**"
            - "${base-path}/internal/platform/datadir/**"
            - "${base-path}/internal/platform/frames/**"
            - "${base-path}/internal/platform/tlsconfig/**"
            - "!$test"
          allow:
            - $gostd
            - buf.build/gen
            - github.com/cenkalti/backoff
            - github.com/google/uuid
            - golang.org/x/text
            - google.golang.org
            - github.com/docket/docket/proto
            - github.com/docket/docket/internal/document$
            - github.com/docket/docket/internal/document/codec
            - github.com/docket/docket/internal/document/descriptors
            - github.com/docket/docket/internal/platform/datadir
            - github.com/docket/docket/internal/platform/frames
            - github.com/docket/docket/internal/platform/tlsconfig
