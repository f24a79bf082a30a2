// Package file is the stack that keeps each object as a plain file.
package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"

	"github.com/docket/docket/internal/storage/backend"
)

// Stack stores objects under one folder, and can reach nothing outside it.
type Stack struct {
	root *os.Root
	// made holds the folders known to be on disk for good.
	made sync.Map
}

// Open returns the stack in dir, which it creates if need be.
func Open(dir string) (*Stack, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Stack{root: root}, nil
}

// Close releases the folder.
func (s *Stack) Close() error { return s.root.Close() }

// Put writes the file in place, and syncs it and its folder. It needs no
// rename: nothing reads a key before its placement is live.
func (s *Stack) Put(_ context.Context, key string, body io.Reader, _ int64) error {
	if err := s.makeDir(path.Dir(key)); err != nil {
		return err
	}
	file, err := s.root.OpenFile(key, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = fill(file, body); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return s.syncDir(path.Dir(key))
}

// BufferSize is the same for all but small bodies.
func (*Stack) BufferSize(size int64) int64 {
	if size == backend.UnknownSize {
		return bufferSize
	}
	return min(size, bufferSize)
}

// Check looks whether the folder is still there.
func (s *Stack) Check(context.Context, string) error {
	_, err := os.Stat(s.root.Name())
	return err
}

// Get opens a section of the file.
func (s *Stack) Get(_ context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	file, err := s.root.Open(key)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// Delete removes the file for good.
func (s *Stack) Delete(_ context.Context, key string) error {
	if err := s.root.Remove(key); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.syncDir(path.Dir(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *Stack) makeDir(dir string) error {
	parent := path.Dir(dir)
	if _, made := s.made.Load(dir); made || parent == dir {
		return nil
	}
	if err := s.makeDir(parent); err != nil {
		return err
	}
	if err := s.root.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := s.syncDir(parent); err != nil {
		return err
	}
	s.made.Store(dir, nil)
	return nil
}

func (s *Stack) syncDir(name string) error {
	dir, err := s.root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
