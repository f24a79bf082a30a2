package ocfl

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"time"
)

// Draft is new versions of an object, out of sight until they are committed.
type Draft struct {
	Object
	root *Root
	// base is how many versions the object has already.
	base  int
	state map[string][]string
	made  map[string]bool
}

// Draft begins the next version of an object. Without one to build on, it will replace whatever has that id.
func (r *Root) Draft(id string, on *Object) *Draft {
	d := &Draft{root: r, state: map[string][]string{}, made: map[string]bool{}, Object: Object{
		ID: id, Type: "https://ocfl.io/1.1/spec/#inventory", DigestAlgorithm: "sha256", folder: r.newDraftDir(),
		Manifest: map[string][]string{}, Versions: map[string]Version{},
	}}
	if on != nil {
		d.base, d.Manifest, d.Versions = len(on.Versions), maps.Clone(on.Manifest), maps.Clone(on.Versions)
	}
	return d
}

// Keep gives the version a file whose content the object has already, and reports false if it has not.
func (d *Draft) Keep(logical, digest string) bool {
	if d.Manifest[digest] == nil {
		return false
	}
	d.state[digest] = append(d.state[digest], logical)
	return true
}

// Add gives the version a new file, and returns its digest. The path must be a safe one.
func (d *Draft) Add(logical string, content io.Reader) (string, error) {
	stored := path.Join(versionName(len(d.Versions)+1), "content", logical)
	name := filepath.Join(d.folder, stored)
	if err := d.makeDirectory(filepath.Dir(name)); err != nil {
		return "", err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	digest, err := copyHashing(&writebackWriter{File: file}, content)
	d.Manifest[digest] = append(d.Manifest[digest], stored)
	d.Keep(logical, digest)
	return digest, cmp.Or(err, file.Close())
}

// writebackWriter is a file whose bytes go to the disk while more are written.
type writebackWriter struct {
	*os.File
	waiting int
}

func (e *writebackWriter) Write(data []byte) (int, error) {
	n, err := e.File.Write(data)
	if e.waiting += n; e.waiting >= 512<<10 {
		e.waiting = 0
		startWriteback(e.File)
	}
	return n, err
}

// makeDirectory knows which it has made, where MkdirAll would ask the system about each.
func (d *Draft) makeDirectory(directory string) error {
	if d.made[directory] {
		return nil
	}
	if d.made[directory] = true; directory != d.folder {
		if err := d.makeDirectory(filepath.Dir(directory)); err != nil {
			return err
		}
	}
	return os.Mkdir(directory, 0o700)
}

// EndVersion closes the version, which has had a new file, and begins the next.
func (d *Draft) EndVersion(created time.Time, user, message string) {
	version := Version{Created: created, Message: message, State: d.state}
	version.User.Name, d.Head = user, versionName(len(d.Versions)+1)
	d.Versions[d.Head], d.state = version, map[string][]string{}
}

// Commit puts the closed versions into the root. Only the last has a copy of the inventory: one in each would grow with the square of a history.
func (d *Draft) Commit() error { return d.commit(false) }

// CommitSynced is Commit, which first puts the versions on the disk.
func (d *Draft) CommitSynced() error { return d.commit(true) }

func (d *Draft) commit(synced bool) error {
	inventory, err := json.MarshalIndent(&d.Object, "", " ")
	sidecar := hashBytes(inventory) + "  " + inventoryName + "\n"
	for _, directory := range []string{filepath.Join(d.folder, d.Head), d.folder} {
		err = cmp.Or(err, write(directory, inventoryName, inventory), write(directory, sidecarName, sidecar))
	}
	if err == nil && d.base == 0 {
		err = declare(d.folder, objectMark)
	}
	if err == nil && synced {
		err = syncFilesystem(d.root.lock)
	}
	if err != nil {
		return err
	}
	target := d.root.GetDirectory(d.ID)
	if d.base == 0 {
		return d.root.replace(target, d.folder)
	}
	var names []string
	for number := d.base + 1; number <= len(d.Versions); number++ {
		names = append(names, versionName(number))
	}
	for _, name := range append(names, inventoryName, sidecarName) {
		if err := os.Rename(filepath.Join(d.folder, name), filepath.Join(target, name)); err != nil {
			return err
		}
	}
	return os.Remove(d.folder)
}

// Abandon deletes a draft that is not to be committed.
func (d *Draft) Abandon() { _ = os.RemoveAll(d.folder) } // Finish takes what is left
