// Package proto holds the contract's source files, for other languages. Its folders hold the generated Go.
package proto

import "embed"

// Sources are the .proto files that callers need.
//
//go:embed ai/protomolt/proto/*/*/*.proto ai/protomolt/proto/repo/archive/v1/*.proto docket/v1/*.proto
var Sources embed.FS
