package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// home is the folder of a server's files, held open and locked. Every Postgres
// process inherits it, so the lock is free exactly when none of them is alive.
type home struct {
	dir *os.File
	// owner is whom the server runs as when we are root, which Postgres refuses to be.
	owner *syscall.Credential
}

func openHome(ctx context.Context, dir string) (*home, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	h := &home{}
	if h.dir, err = os.Open(dir); err != nil {
		return nil, err
	}
	if err = h.lock(ctx); err == nil && os.Geteuid() == 0 {
		err = h.changeOwner()
	}
	if err != nil {
		return nil, errors.Join(err, h.dir.Close())
	}
	return h, nil
}

// lock waits for a server that outlived its parent to end, and asks it to.
func (h *home) lock(ctx context.Context) error {
	pidFile := h.path("data", "postmaster.pid")
	for asked := false; syscall.Flock(int(h.dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil; asked = true {
		content, _ := os.ReadFile(pidFile)
		line, _, _ := strings.Cut(string(content), "\n")
		if pid, err := strconv.Atoi(line); err == nil && pid > 0 && !asked {
			_ = syscall.Kill(pid, syscall.SIGINT)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("an earlier Postgres still runs in %s and does not stop", h.dir.Name())
		case <-time.After(20 * time.Millisecond):
		}
	}
	// Postgres would take a stale file for a live server if its number has since gone to another process.
	if err := os.Remove(pidFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// changeOwner hands the folder to an unprivileged user, unless it belongs to one already.
func (h *home) changeOwner() error {
	info, err := h.dir.Stat()
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	if h.owner = (&syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}); stat.Uid != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		if account, err = user.Lookup("nobody"); err != nil {
			return errors.New("there is no user postgres or nobody to run Postgres as, and it refuses to run as root")
		}
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	h.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	// A folder that root copied or restored is root's all the way down.
	return filepath.WalkDir(h.dir.Name(), func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, uid, gid))
	})
}

func (h *home) path(names ...string) string {
	return filepath.Join(append([]string{h.dir.Name()}, names...)...)
}

// serverPath is path as the server must spell it. As another user it may not
// pass through the folders above, so it goes in by the descriptor it inherits.
func (h *home) serverPath(name string) string {
	if h.owner != nil && runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return h.path(name)
}

func (h *home) writeFile(name, content string) error {
	if err := os.WriteFile(h.path(name), []byte(content), 0o600); err != nil || h.owner == nil {
		return err
	}
	return os.Lchown(h.path(name), int(h.owner.Uid), int(h.owner.Gid))
}

// command prepares a Postgres program. It gets a process group of its own, so
// that Ctrl-C reaches it only after the store has drained.
func (h *home) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.ExtraFiles, cmd.Env = "/", []*os.File{h.dir}, []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.owner, Setpgid: true}
	StopWithParent(cmd.SysProcAttr)
	return cmd
}
