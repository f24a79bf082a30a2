package e2e

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"
)

func TestRetentionOfOverACenturyNeedsConfirmation(t *testing.T) {
	f := shared(t)
	f.file("d", []byte("x"))
	f.Regexp(`(?s)purge d .* until 9035-.*cannot be undone.*--yes`, f.docket("retain", "d", "--until", "9035-01-01").failed())
	f.Regexp(`(?s)any document .* 40000 days.*--yes`, f.docket("retain", "--default-days", "40000").failed())
	f.Contains(f.docket("retain", "d").ok(), "no minimum retention")

	f.docket("retain", "d", "--until", fmt.Sprint(time.Now().Year()+99, "-01-01")).ok()
	f.Regexp(`kept until 9035`, f.docket("retain", "d", "--until", "9035-01-01", "--yes").ok())
}

func TestPurgeOfALiveNamesakeNeedsConfirmation(t *testing.T) {
	f := shared(t)
	admin := f.admin()
	path := filepath.Join(f.tree(map[string]string{"d": "x"}), "d")
	for _, id := range []string{"d", "all deleted"} {
		f.docket("put", path, "--id", id).ok()
		f.docket("put", path, "--id", id, "--datasource", "mail").ok()
		f.remove(id)
	}
	f.Regexp(`(?s)mail.*which is live.*--yes`, admin.docket("purge", "d", "--all-addresses", "--reason", "r").failed())
	f.Equal("x", f.docket("get", "d", "--datasource", "mail").ok())
	f.Equal("x", f.docket("get", "d", "--revision", "1").ok())

	admin.docket("purge", "d", "--all-addresses", "--reason", "r", "--yes").ok()
	f.docket("get", "d", "--datasource", "mail").failed()
	f.docket("rm", "all deleted", "--datasource", "mail").ok()
	admin.docket("purge", "all deleted", "--all-addresses", "--reason", "r").ok()
}
