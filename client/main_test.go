package client_test

import (
	"context"
	"log"
	"os"
	"syscall"
	"testing"

	"github.com/docket/docket/e2e/harness"
)

// The examples run against a real `docket dev`.
func TestMain(m *testing.M) { os.Exit(run(m)) }

func run(m *testing.M) int {
	dir, err := os.MkdirTemp("", "docket-client")
	check(err)
	defer os.RemoveAll(dir)
	dev, err := harness.StartDev(context.Background(), dir)
	check(err)
	defer dev.Stop(syscall.SIGINT)
	for name, value := range dev.Env {
		check(os.Setenv(name, value))
	}
	return m.Run()
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
