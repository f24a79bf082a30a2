# Docket with all that it needs, on one machine. Its ports are open to this machine only.
# No secret has a default: docs/deployment.md shows how to write them to .env.
name: docket

x-program: &program
  build: .
  read_only: true
  # Bridges and the seeder keep scratch files there.
  volumes: [/tmp]
  cap_drop: [ALL]

x-docket: &docket
  <<: *program
  restart: unless-stopped
  # Time to finish the work in hand.
  stop_grace_period: 40s
  depends_on:
    postgres: {condition: service_healthy}
    temporal: {condition: service_healthy}
    seaweedfs: {condition: service_healthy}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    start_period: 1m

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: docket
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}

x-settings: &settings
  <<: *s3-keys
  DOCKET_DATABASE_URL: postgres://docket@postgres:5432/docket?sslmode=disable
  PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?set it in .env}
  DOCKET_TEMPORAL_ADDR: temporal:7233
  DOCKET_TEMPORAL_UI_URL: http://127.0.0.1:8233
  DOCKET_CONSOLE_URL: http://127.0.0.1:8080/console
  DOCUMENT_PLATFORM_BLOB_STORE: s3
  DOCKET_S3_ENDPOINT: http://seaweedfs:8333
  DOCKET_S3_BUCKET: docket
  DOCKET_S3_CREATE_BUCKET: "true"

services:
  api:
    <<: *docket
    command: [serve, --grpc, "0.0.0.0:9090", --http, "0.0.0.0:8080", --metrics, "0.0.0.0:9464"]
    environment:
      <<: *settings
      PROTOMOLT_API_TOKEN: &token ${PROTOMOLT_API_TOKEN:?set it in .env}
    ports:
      - 127.0.0.1:9090:9090
      - 127.0.0.1:8080:8080

  worker:
    <<: *docket
    command: [worker, --http, "0.0.0.0:8080", --metrics, "0.0.0.0:9464"]
    environment: *settings

  # Loads the sample corpus, and ends. Only "--profile dev" runs it.
  seed:
    <<: *program
    profiles: [dev]
    depends_on:
      api: {condition: service_healthy}
    command: [seed]
    environment:
      PROTOMOLT_CORPUS_SEED: dev
      DOCKET_ADDR: api:9090
      DOCKET_TOKEN: *token
      # The call stays within this file's network.
      DOCKET_TLS: "false"

  postgres:
    image: postgres:18-alpine
    restart: unless-stopped
    # The details of an error quote rows, so they stay out of the log.
    command: [postgres, -c, max_connections=300, -c, shared_buffers=512MB, -c, max_wal_size=2GB, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: docket
      POSTGRES_PASSWORD: *postgres-password
      POSTGRES_DB: docket
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -p, "5432", -U, docket]
      interval: 2s
      start_period: 1m

  # Creates Temporal's two databases, or brings them up to date, and ends.
  temporal-schema:
    image: temporalio/admin-tools:1.32.4
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      SQL_PLUGIN: postgres12_pgx
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: docket
      SQL_PASSWORD: *postgres-password
    command:
      - sh
      - -ec
      - |
        install() {
          temporal-sql-tool --database "$$1" create-database
          temporal-sql-tool --database "$$1" setup-schema --version 0.0
          temporal-sql-tool --database "$$1" update-schema --schema-name "postgresql/v12/$$2"
        }
        install temporal temporal
        install temporal_visibility visibility

  temporal:
    image: temporalio/server:1.32.4
    restart: unless-stopped
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12_pgx
      POSTGRES_SEEDS: postgres
      DB_PORT: "5432"
      POSTGRES_USER: docket
      POSTGRES_PWD: *postgres-password
      SQL_MAX_CONNS: "10"
      SQL_MAX_IDLE_CONNS: "10"
      BIND_ON_IP: 0.0.0.0
      # Its four services share this container.
      TEMPORAL_BROADCAST_ADDRESS: 127.0.0.1
      FRONTEND_GRPC_PORT: "7233"
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamicconfig.yaml
      LOG_LEVEL: error
    volumes:
      - ./temporal/dynamicconfig.yaml:/etc/temporal/dynamicconfig.yaml:ro
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      start_period: 1m

  temporal-ui:
    image: temporalio/ui:2.56.4
    restart: unless-stopped
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_UI_PORT: "8233"
      TEMPORAL_DEFAULT_NAMESPACE: docket
      TEMPORAL_DISABLE_NEWS_FETCH: "true"
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    ports:
      - 127.0.0.1:8233:8233

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # SeaweedFS 4.18 has no option that syncs an S3 write: its gateway ignores "fs.configure -fsync". The S attribute
    # makes the kernel sync every write to the volumes, their indexes and the filer's store, and new files inherit it.
    # BusyBox's chattr can exit with 0 after a failure, so a probe file verifies the result.
    entrypoint:
      - sh
      - -ec
      - |
        cd /data
        find . '(' -type d -o -type f ')' -exec chattr +S '{}' + || true
        probe=$$(mktemp sync-probe.XXXXXX)
        attributes=$$(lsattr "$$probe" | cut -d ' ' -f 1)
        rm "$$probe"
        if ! echo "$$attributes" | grep -q S; then
          echo "The volume's file system does not apply chattr +S, so a power cut can lose acknowledged objects." >&2
          if [ "$$SEAWEEDFS_REQUIRE_SYNC" != false ]; then
            echo "Put the volume on ext4 or XFS, or accept that risk with SEAWEEDFS_REQUIRE_SYNC=false in .env." >&2
            exit 1
          fi
        fi
        exec /entrypoint.sh "$$@"
      - seaweedfs
    # Only its S3 gateway asks for keys, so the rest listens inside the container alone.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      # A vacuum pauses for 10 s after each batch of this many volumes.
      - -master.maxParallelVacuumPerServer=8
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    environment:
      <<: *s3-keys
      SEAWEEDFS_REQUIRE_SYNC: ${SEAWEEDFS_REQUIRE_SYNC:-true}
      # A deleted object stays in its volume file until a vacuum rewrites that file. This threshold selects each volume
      # with any deleted byte, and 0 would select all. The built-in vacuum, whose threshold is 30%, is disabled because
      # this one is skipped while that one runs.
      WEED_MASTER_MAINTENANCE_SCRIPTS: volume.vacuum.disable; volume.vacuum -garbageThreshold=1e-10
      WEED_MASTER_MAINTENANCE_SLEEP_MINUTES: ${SEAWEEDFS_VACUUM_MINUTES:-15}
    stop_grace_period: 30s
    volumes:
      - seaweedfs:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      start_period: 1m

volumes:
  postgres:
  seaweedfs:
