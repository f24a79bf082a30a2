package ocfl

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/docket/docket/internal/platform/frames"
)

const (
	inventoryName = "inventory.json"
	sidecarName   = inventoryName + ".sha256"
)

// Object is an inventory, and the folder that it describes.
type Object struct {
	ID              string `json:"id"`
	Type            string `json:"type"`
	DigestAlgorithm string `json:"digestAlgorithm"`
	Head            string `json:"head"`
	// Manifest has the stored paths of each digest.
	Manifest map[string][]string `json:"manifest"`
	Versions map[string]Version  `json:"versions"`

	folder string
}

// Version is one state of an object.
type Version struct {
	Created time.Time `json:"created"`
	Message string    `json:"message"`
	User    struct {
		Name string `json:"name"`
	} `json:"user"`
	// State has the logical paths of each digest.
	State map[string][]string `json:"state"`
}

func hashBytes(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func versionName(number int) string { return "v" + strconv.Itoa(number) }

// Read returns the object in a folder, or nil if there is no such folder. It verifies the inventory.
func Read(directory string) (*Object, error) {
	inventory, err := os.ReadFile(filepath.Join(directory, inventoryName))
	if err != nil {
		if _, missing := os.Lstat(directory); errors.Is(missing, fs.ErrNotExist) {
			return nil, nil
		}
		return nil, err
	}
	sidecar, err := os.ReadFile(filepath.Join(directory, sidecarName))
	if err != nil {
		return nil, err
	}
	o := &Object{folder: directory}
	if !bytes.HasPrefix(sidecar, []byte(hashBytes(inventory))) || json.Unmarshal(inventory, o) != nil || o.Version(len(o.Versions)).State == nil {
		return nil, fmt.Errorf("%s is damaged: it fails its SHA-256, or is no inventory", filepath.Join(directory, inventoryName))
	}
	return o, nil
}

// Version returns one by its number, which counts from 1.
func (o *Object) Version(number int) Version { return o.Versions[versionName(number)] }

// Digest returns that of a logical path, or nothing.
func (v Version) Digest(logical string) string {
	for digest, paths := range v.State {
		if slices.Contains(paths, logical) {
			return digest
		}
	}
	return ""
}

// Copy writes the content of a digest. Its error, if that is damaged, comes after the bytes.
func (o *Object) Copy(w io.Writer, digest string) error {
	if len(o.Manifest[digest]) == 0 {
		return fmt.Errorf("%s lacks a file that it needs", o.folder)
	}
	name := filepath.Join(o.folder, o.Manifest[digest][0])
	// An inventory may come from anyone, and must not lead out of its folder.
	file, err := os.OpenInRoot(o.folder, o.Manifest[digest][0])
	if err != nil {
		return fmt.Errorf("%s: %w", o.folder, err)
	}
	defer file.Close()
	sum, err := copyHashing(w, file)
	if err == nil && sum != digest {
		return fmt.Errorf("%s is damaged: it fails its SHA-256", name)
	}
	return err
}

// ReadFile returns the verified content of a digest.
func (o *Object) ReadFile(digest string) ([]byte, error) {
	var content bytes.Buffer
	err := o.Copy(&content, digest)
	return content.Bytes(), err
}

func copyHashing(w io.Writer, r io.Reader) (string, error) {
	buffer, release := frames.Buffer()
	defer release()
	hash := sha256.New()
	_, err := io.CopyBuffer(io.MultiWriter(hash, w), struct{ io.Reader }{r}, buffer)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Verify reads every file of an object, and sees that it has no version which its inventory lacks.
func (o *Object) Verify() error {
	for digest := range o.Manifest {
		if err := o.Copy(io.Discard, digest); err != nil {
			return err
		}
	}
	for _, name := range []string{objectMark, filepath.Join(o.Head, inventoryName), filepath.Join(o.Head, sidecarName)} {
		if info, err := os.Stat(filepath.Join(o.folder, name)); err != nil || info.Size() == 0 {
			return fmt.Errorf("%s lacks %s", o.folder, name)
		}
	}
	if _, err := os.Stat(filepath.Join(o.folder, versionName(len(o.Versions)+1))); err == nil {
		return fmt.Errorf("%s has a version that its inventory lacks", o.folder)
	}
	return nil
}
