version: v2
clean: true
plugins:
  - local: console/node_modules/.bin/protoc-gen-es
    out: console/src/gen
    opt: target=ts
    include_imports: true
