TOOLS := .tools
IMAGE := $(TOOLS)/image.binpb
REFERENCE := < $(IMAGE) go run ./cmd/docket/internal/apireference
OURS := --path ai --path docket
# On a fresh machine most time goes to the compiler, which is faster with fewer collections. The linter does without: it holds 3 GB as it is.
BUILD := GOGC=400
# Where tools/install puts Node on a machine that has none.
export PATH := $(PATH):$(CURDIR)/$(TOOLS)/conda/npm/bin

SERVERS := $(addprefix $(TOOLS)/,versitygw weed python-grpc-tools-protoc pgbouncer tesseract redis-server docker-compose chromium temporal-server temporal-sql-tool ui-server)
# Leaving out the packages without tests spares a build, under the race detector, of all that only the program imports.
TESTED = $$(go list -tags slim -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./...)
RUN := $(TOOLS)/gotestsum --format pkgname -- -race -tags slim -vet=off -count=1 -parallel 4 -timeout 40m

NODE_MODULES := console/node_modules/.package-lock.json

.PHONY: test test-unit lint generate generated-check console console-stubs console-test chaos fuzz bench dist postgres image $(TOOLS)/docket $(TOOLS)/pipeline

# Runs every test under the race detector. The tests take Temporal from a
# `docket dev` that they build, so the slim tag spares a second build of the server.
# Many of them only wait, so more run at once than a small machine has cores. e2e runs alone, since it would starve the others.
# Everything is compiled first, so that the compiler starves no test. The converters' fuzz seeds are built only without the detector.
test: $(TOOLS)/gotestsum $(TOOLS)/docket $(SERVERS) postgres console-stubs
	$(BUILD) go list -race -tags slim -test -deps -export $(TESTED) >/dev/null
	$(RUN) $$(echo "$(TESTED)" | grep -v '/e2e$$')
	$(RUN) ./e2e
	$(BUILD) go test -vet=off -count=1 -run '^Fuzz' ./internal/extraction/sandbox

# Runs the tests that need no server but Postgres. Without the race detector they reuse the packages of the program's build.
test-unit: $(TOOLS)/gotestsum $(TOOLS)/docket $(TOOLS)/tesseract postgres
	$(BUILD) $(TOOLS)/gotestsum --format pkgname -- -tags slim -vet=off -count=1 $$(echo "$(TESTED)" | grep -vE '/(e2e|client$$|backend/s3$$)')

# The linter needs every package compiled. Building the program first does most of that with fewer collections.
lint: $(TOOLS)/docket $(TOOLS)/buf $(TOOLS)/golangci-lint $(TOOLS)/workflowcheck $(TOOLS)/ruff $(TOOLS)/mypy image console-stubs
	$(TOOLS)/buf lint --config proto/buf.yaml $(IMAGE)
	$(TOOLS)/buf format --diff --exit-code proto
	$(TOOLS)/golangci-lint run
	$(TOOLS)/workflowcheck ./workflows/...
	$(TOOLS)/ruff check --no-cache examples
	$(TOOLS)/mypy --strict --ignore-missing-imports --cache-dir $(TOOLS)/mypy-cache examples/python
	npm --prefix console run --silent lint

generate: $(TOOLS)/buf $(TOOLS)/protoc-gen-go $(TOOLS)/protoc-gen-go-grpc image console
	find proto -name '*.pb.go' -delete
	$(TOOLS)/buf generate --template proto/buf.gen.yaml $(OURS) $(IMAGE)
	rm -rf docs/reference
	$(REFERENCE) docs/reference
	$(BUILD) go run ./cmd/docket reference > docs/reference/commands.md

generated-check: $(TOOLS)/docket $(TOOLS)/buf $(TOOLS)/protoc-gen-go $(TOOLS)/protoc-gen-go-grpc image console-stubs
	rm -rf $(TOOLS)/generated
	$(TOOLS)/buf generate --template proto/buf.gen.yaml $(OURS) --output $(TOOLS)/generated $(IMAGE)
	diff -r -x '*.proto' -x '*.yaml' -x sources.go $(TOOLS)/generated/proto proto || { echo 'Generated code is stale: run make generate.'; exit 1; }
	$(REFERENCE) $(TOOLS)/generated/reference
	$(TOOLS)/docket reference > $(TOOLS)/generated/reference/commands.md
	diff -r $(TOOLS)/generated/reference docs/reference || { echo 'The reference is stale: run make generate.'; exit 1; }
	npm --prefix console run --silent build -- --logLevel warn --emptyOutDir --outDir ../$(TOOLS)/generated/console
	diff -rq $(TOOLS)/generated/console console/dist || { echo 'The bundle is stale: run make console.'; exit 1; }
	go mod tidy -diff

# The bundle is committed, so that building Docket needs no Node. The stubs that go into it are not.
console: console-stubs
	npm --prefix console run --silent build

console-stubs: $(TOOLS)/buf $(NODE_MODULES) image
	$(TOOLS)/buf generate --template console/buf.gen.yaml $(OURS) $(IMAGE)

# For TestConsoleInChromium, which starts the store that these run on.
console-test: $(TOOLS)/chromium console-stubs
	cd console && npx playwright test $(PLAYWRIGHT_ARGS) --project tests

$(NODE_MODULES): console/package-lock.json
	@command -v npm >/dev/null || tools/install $(CURDIR)/$(TOOLS) npm
	npm --prefix console ci

# The fault suite at full length. Its short run is among the tests.
chaos: postgres
	go test -tags slim -vet=off -count=1 -v -timeout 0 ./e2e/chaos -long $(CHAOS_ARGS)

# Each fuzz target in turn, or those that FUZZ matches. Their seeds are among the tests.
FUZZTIME := 30s
fuzz:
	@tools/fuzz $(FUZZTIME) '$(FUZZ)' $(FUZZ_ARGS)

bench: postgres
	go run ./bench -row '$(ROW)'

# The release archives. Another version of Go would give other bytes, so this takes the one in go.mod.
TARGETS := darwin/amd64 darwin/arm64 linux/amd64 linux/arm64
dist: export GOTOOLCHAIN = go$(shell sed -n 's/^go //p' go.mod)
dist:
	go -C tools build -o ../$(TOOLS)/dist ./dist
	$(BUILD) $(TOOLS)/dist $(TARGETS)

image:
	@mkdir -p $(TOOLS)
	go run ./cmd/docket/internal/protoimage proto > $(IMAGE)

postgres:
	@tools/install-postgres

$(TOOLS)/docket:
	$(BUILD) go build -o $@ ./cmd/docket

$(TOOLS)/pipeline:
	$(BUILD) go build -o $@ ./examples/pipeline

$(addprefix $(TOOLS)/,weed minio python-grpc-tools-protoc ruff mypy pgbouncer tesseract redis-server docker-compose chromium):
	@tools/install $(CURDIR)/$(TOOLS) $(@F)

# The programs in Temporal's images. They share nearly all their packages with `docket dev`, so its module builds them.
$(TOOLS)/temporal-server: PACKAGE := go.temporal.io/server/cmd/server
$(TOOLS)/temporal-sql-tool: PACKAGE := go.temporal.io/server/cmd/tools/sql
$(TOOLS)/ui-server: PACKAGE := github.com/temporalio/ui-server/v2/cmd/server
# It also builds this generator, which has to match the runtime of its code.
$(TOOLS)/protoc-gen-go: PACKAGE := google.golang.org/protobuf/cmd/protoc-gen-go
$(addprefix $(TOOLS)/,temporal-server temporal-sql-tool ui-server protoc-gen-go): go.mod
	$(BUILD) go build -ldflags=-s -o $@ $(PACKAGE) && touch $@

# Tools have a module of their own, so that they cannot move the product's versions.
$(TOOLS)/%: tools/go.mod
	cd tools && $(BUILD) go build -ldflags=-s -o ../$@ "$$(go list tool | grep '/$*$$')" && touch ../$@
