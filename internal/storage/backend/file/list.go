package file

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
)

// Keys walks the folders under a prefix. It holds the names of one folder at each level.
func (s *Stack) Keys(_ context.Context, prefix, after string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) { s.walk(prefix, after, yield) }
}

func (s *Stack) walk(dir, after string, yield func(string, error) bool) bool {
	entries, err := fs.ReadDir(s.root.FS(), path.Clean(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		yield("", err)
		return false
	}
	keys := make([]string, len(entries))
	for i, entry := range entries {
		if keys[i] = dir + entry.Name(); entry.IsDir() {
			keys[i] += "/"
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		switch directory := strings.HasSuffix(key, "/"); {
		case key == "lost+found/": // the folder is the root of a file system
		case directory && (key > after || strings.HasPrefix(after, key)) && !s.walk(key, after, yield), !directory && key > after && !yield(key, nil):
			return false
		}
	}
	return true
}

// AbortUploads finds none, since a file that is cut short is a key like any other.
func (*Stack) AbortUploads(context.Context, string, func(string) (bool, error)) (int, error) {
	return 0, nil
}
