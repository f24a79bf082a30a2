// Command image compiles a folder of .proto files to a descriptor set on
// standard output. Buf lints and generates from that set, so the build takes
// buf/validate from the very Go module that enforces the rules.
package main

import (
	"context"
	"log"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/internal/validation/protosrc"
)

func main() {
	set, err := protosrc.Compile(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	image, err := proto.Marshal(set)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := os.Stdout.Write(image); err != nil {
		log.Fatal(err)
	}
}
