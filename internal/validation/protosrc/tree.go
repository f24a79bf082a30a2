package protosrc

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser/fastscan"
)

// tree is the files to compile, and the folders where their imports may be.
type tree struct {
	sources []source
	roots   []string
	// named maps the name of each source to its path, once names has settled them.
	named map[string]string
}

type source struct {
	path    string
	imports []fastscan.Import
	// name is the file's path from its package's root, or else from the folder that was given.
	name string
}

func scan(path string, importPaths []string) (*tree, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	directory, names := filepath.Dir(path), []string{info.Name()}
	if info.IsDir() {
		directory = path
		if names, err = protoFiles(directory); err != nil {
			return nil, err
		}
	}
	t := &tree{roots: append([]string{directory}, importPaths...), named: map[string]string{}}
	for _, name := range names {
		if err := t.add(filepath.Join(directory, name), name); err != nil {
			return nil, err
		}
	}
	for dir := directory; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		t.roots = append(t.roots, filepath.Dir(dir))
	}
	return t, nil
}

func protoFiles(directory string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(directory), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name != "." && entry.Name()[0] == '.':
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && filepath.Ext(name) == ".proto":
			names = append(names, name)
		}
		return nil
	})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s holds no .proto file", directory)
	}
	return names, err
}

func (t *tree) add(path, name string) error {
	text, err := openText(path)
	if err != nil {
		return err
	}
	defer text.Close()
	head, _ := fastscan.Scan(name, text) // the compiler reports what is wrong with the file
	inPackage := strings.ReplaceAll(head.PackageName, ".", "/") + "/" + filepath.Base(path)
	if root, ok := strings.CutSuffix(path, "/"+inPackage); ok {
		if name = inPackage; !slices.Contains(t.roots, root+"/") {
			t.roots = append(t.roots, root+"/")
		}
	}
	t.sources = append(t.sources, source{path, head.Imports, name})
	return nil
}

// names returns one name for each source. One that another imports goes by the
// name in that import, since a file under two names would define everything twice.
func (t *tree) names() ([]string, error) {
	imported := map[string]string{}
	for _, s := range t.sources {
		for _, i := range s.imports {
			imported[t.find(i.Path)] = i.Path
		}
	}
	names := make([]string, len(t.sources))
	for i, s := range t.sources {
		if names[i] = cmp.Or(imported[s.path], s.name); t.named[names[i]] != "" {
			return nil, fmt.Errorf("%s and %s would both be %s; push them one at a time", t.named[names[i]], s.path, names[i])
		}
		t.named[names[i]] = s.path
	}
	return names, nil
}

// find returns the path of the file with this name, or "".
func (t *tree) find(name string) string {
	if path := t.named[name]; path != "" {
		return path
	}
	for _, root := range t.roots {
		path, _ := filepath.Abs(filepath.Join(root, name)) // scan has found the working folder already
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}
