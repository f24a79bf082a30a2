//go:build slim

package dev

import (
	"context"
	"errors"
	"io"
)

func run(context.Context, options, io.Writer) error {
	return errors.New(`this build has no embedded Temporal; build without the tag "slim" to run dev`)
}
