// Package console holds the built pages of the browser console. Their source is in src.
package console

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
)

// Index is the page that every screen starts from.
const Index = "index.html"

//go:embed dist
var embedded embed.FS

// Open returns the bundle in a folder, or without a folder the one in this program.
func Open(dir string) (fs.FS, error) {
	if dir == "" {
		return fs.Sub(embedded, "dist")
	}
	bundle := os.DirFS(dir)
	if _, err := fs.ReadFile(bundle, Index); err != nil {
		return nil, fmt.Errorf("%s is not a built console: %w", dir, err)
	}
	return bundle, nil
}
