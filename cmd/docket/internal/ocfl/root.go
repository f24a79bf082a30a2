// Package ocfl writes and reads a storage root of the Oxford Common File Layout 1.1, with SHA-256 digests.
// It writes many small objects without a sync or a second hash for each, and can remove one.
package ocfl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

const (
	rootMark, objectMark = "0=ocfl_1.1", "0=ocfl_object_1.1"
	layout               = "0004-hashed-n-tuple-storage-layout"
	layoutConfig         = "extensions/" + layout + "/config.json"
	tupleSize            = 3
	// staging holds drafts while a writer is at work. One that finds it there follows an interruption.
	staging        = "extensions/docket-staging"
	incompleteMark = "INCOMPLETE.txt"
)

// Root is a storage root, locked against other writers.
type Root struct {
	dir  string
	lock *os.File
	// Interrupted is whether the last writer did not finish, so that what it wrote may not have reached the disk.
	Interrupted bool
	// Incomplete is whether it finished without some objects.
	Incomplete bool
	drafts     atomic.Int64
}

// Open opens a root to read it.
func Open(dir string) (*Root, error) { return open(dir, syscall.LOCK_SH) }

func open(dir string, how int) (*Root, error) {
	lock, err := os.Open(filepath.Join(dir, rootMark))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is no export: it has no file %s", dir, rootMark)
	} else if err != nil {
		return nil, err
	}
	if errors.Is(syscall.Flock(int(lock.Fd()), how|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return nil, errors.Join(fmt.Errorf("another export or import is using %s", dir), lock.Close())
	}
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	return &Root{dir: dir, lock: lock, Interrupted: has(staging), Incomplete: has(incompleteMark)}, nil
}

// Create opens a root to write it, and makes one of a folder that is missing or empty. The note goes into a new one's README.txt.
func Create(dir, note string) (*Root, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	config := fmt.Sprintf(`{"extensionName": %q, "digestAlgorithm": "sha256", "tupleSize": %d, "numberOfTuples": 1, "shortObjectRoot": false}`+"\n", layout, tupleSize)
	// These come with a new disk, and with a look at the folder.
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" && e.Name() != ".DS_Store" }) {
		if err := cmp.Or(
			os.MkdirAll(filepath.Join(dir, path.Dir(layoutConfig)), 0o700),
			write(dir, layoutConfig, config),
			write(dir, "ocfl_layout.json", fmt.Sprintf(`{"extension": %q, "description": "An object's folder is the SHA-256 of its id, under the first three digits of that."}`+"\n", layout)),
			write(dir, "README.txt", note), declare(dir, rootMark),
		); err != nil {
			return nil, err
		}
	}
	if found, _ := os.ReadFile(filepath.Join(dir, layoutConfig)); string(found) != config {
		return nil, fmt.Errorf("%s is neither empty nor an export; name another folder", dir)
	}
	return open(dir, syscall.LOCK_EX)
}

func write[Content string | []byte](dir, name string, content Content) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
}

func declare(dir, mark string) error { return write(dir, mark, strings.TrimPrefix(mark, "0=")+"\n") }

// Begin readies a root for drafts. It counts as interrupted until Finish.
func (r *Root) Begin() error {
	if err := cmp.Or(os.MkdirAll(filepath.Join(r.dir, staging), 0o700), os.RemoveAll(filepath.Join(r.dir, staging, "drafts"))); err != nil {
		return err
	}
	directory, err := os.Open(filepath.Join(r.dir, path.Dir(staging)))
	if err != nil {
		return err
	}
	return cmp.Or(directory.Sync(), directory.Close(), os.Mkdir(filepath.Join(r.dir, staging, "drafts"), 0o700))
}

// Finish puts all on the disk, and notes whether that is all that was meant to be written.
func (r *Root) Finish(complete bool) (err error) {
	if complete {
		err = os.RemoveAll(filepath.Join(r.dir, incompleteMark))
	} else {
		err = write(r.dir, incompleteMark, "The last export to this folder failed on some documents.\n")
	}
	if err = cmp.Or(err, syncFilesystem(r.lock)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(r.dir, staging))
}

// Close gives up the lock.
func (r *Root) Close() error { return r.lock.Close() }

func (r *Root) newDraftDir() string {
	return filepath.Join(r.dir, staging, "drafts", strconv.FormatInt(r.drafts.Add(1), 10))
}

// GetDirectory returns where an object lies.
func (r *Root) GetDirectory(id string) string {
	sum := hashBytes([]byte(id))
	return filepath.Join(r.dir, sum[:tupleSize], sum)
}

// ListDirectories yields that of every object.
func (r *Root) ListDirectories() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		tuples, err := os.ReadDir(r.dir)
		for i := 0; err == nil && i < len(tuples); i++ {
			var objects []fs.DirEntry
			if tuples[i].IsDir() && len(tuples[i].Name()) == tupleSize {
				objects, err = os.ReadDir(filepath.Join(r.dir, tuples[i].Name()))
			}
			for _, object := range objects {
				if object.IsDir() && !yield(filepath.Join(r.dir, tuples[i].Name(), object.Name()), nil) {
					return
				}
			}
		}
		if err != nil {
			yield("", err)
		}
	}
}

// Remove deletes an object with all its versions. No draft may be committing.
func (r *Root) Remove(id string) error {
	directory, aside := r.GetDirectory(id), r.newDraftDir()
	// It goes out of sight first, so that no half of it is ever taken for an object.
	if err := os.Rename(directory, aside); err != nil {
		return err
	}
	_ = os.Remove(filepath.Dir(directory)) // the layout allows no empty folder, and this fails on any other
	return os.RemoveAll(aside)
}

// replace moves a draft to an object's place, and then deletes what was there.
func (r *Root) replace(directory, draft string) error {
	if err := os.MkdirAll(filepath.Dir(directory), 0o700); err != nil {
		return err
	}
	if err := os.Rename(draft, directory); !errors.Is(err, fs.ErrExist) {
		return err
	}
	aside := r.newDraftDir()
	if err := os.Rename(directory, aside); err != nil {
		return err
	}
	if err := os.Rename(draft, directory); err != nil {
		return errors.Join(err, os.Rename(aside, directory))
	}
	return os.RemoveAll(aside)
}
