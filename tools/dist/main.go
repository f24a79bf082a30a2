// Command dist builds the release archives of a checkout, for each target such as linux/amd64, into its folder dist.
// Their bytes depend only on the commit and the version of Go.
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const folder = "dist"

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

// file is one of a release, or of an archive.
type file struct {
	name string
	mode int64
	data []byte
}

func run(targets []string) error {
	if err := cmp.Or(os.RemoveAll(folder), os.Mkdir(folder, 0o755)); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, target := range targets {
		files, err := release(target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		for _, f := range files {
			if err := os.WriteFile(filepath.Join(folder, f.name), f.data, 0o644); err != nil {
				return err
			}
			fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(f.data), f.name)
			fmt.Println(filepath.Join(folder, f.name))
		}
	}
	return os.WriteFile(filepath.Join(folder, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// release returns a target's archive and its bill of materials.
func release(target string) ([]file, error) {
	system, architecture, _ := strings.Cut(target, "/")
	program, err := build(system, architecture)
	if err != nil {
		return nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	committed, err := commitTime(info)
	if err != nil {
		return nil, err
	}
	name := strings.Join([]string{"docket", info.Main.Version, system, architecture}, "_")
	licence, licenceErr := os.ReadFile("LICENSE")
	readme, readmeErr := os.ReadFile("README.md")
	packed, packErr := pack(name, committed, file{"LICENSE", 0o644, licence}, file{"README.md", 0o644, readme}, file{"docket", 0o755, program})
	bill, billErr := billOfMaterials(info, program, committed)
	return []file{{name: name + ".tar.gz", data: packed}, {name: name + ".cdx.json", data: bill}}, errors.Join(licenceErr, readmeErr, packErr, billErr)
}

func build(system, architecture string) ([]byte, error) {
	program := filepath.Join(folder, "docket")
	defer os.Remove(program)
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s", "-o", program, "./cmd/docket")
	// These override whatever the builder has set for other work.
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0", "GOFLAGS=-buildvcs=true", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(program)
}

func commitTime(info *buildinfo.BuildInfo) (time.Time, error) {
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			return time.Parse(time.RFC3339, setting.Value)
		}
	}
	return time.Time{}, errors.New("the program has no commit to take its version from; build in a git clone")
}

// pack returns a tar.gz of files in one folder, which belong to root and have one time.
func pack(folder string, modified time.Time, files ...file) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: folder + "/" + f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: modified}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := cmp.Or(archive.Close(), compressed.Close())
	return packed.Bytes(), err
}
