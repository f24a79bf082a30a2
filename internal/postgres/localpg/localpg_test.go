package localpg

import (
	"archive/zip"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

func TestServerThatWasLeftBehindIsReplaced(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "with space")
	orphan, err := Start(ctx, dir, "secret")
	require.NoError(t, err)
	defer orphan.Stop()
	require.NoError(t, orphan.CreateDatabases(ctx, "kept"))
	// All that the death of its parent does, where no signal follows.
	require.NoError(t, orphan.home.dir.Close())

	server, err := Start(ctx, dir, "secret")
	require.NoError(t, err)
	defer server.Stop()
	<-orphan.Exited
	conn, err := pgx.Connect(ctx, server.URL("kept"))
	require.NoError(t, err)
	require.NoError(t, conn.Close(ctx))
	_, err = pgx.Connect(ctx, strings.Replace(server.URL("kept"), "secret", "wrong", 1))
	require.ErrorContains(t, err, "28P01")
}

func TestSettingThatNamesNoServer(t *testing.T) {
	t.Setenv(BinSetting, t.TempDir())
	_, err := findBinaries(t.Context(), 0)
	require.ErrorContains(t, err, BinSetting)
}

func TestDownload(t *testing.T) {
	build := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(build, "bin"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(build, "bin", "initdb"), []byte("#!/bin/sh\nexit 1\n"), 0o700))
	archive, err := exec.Command("tar", "-C", build, "-cJf", "-", "bin").Output()
	require.NoError(t, err)
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/17.") || !strings.HasSuffix(r.URL.Path, ".jar") {
			http.NotFound(w, r)
			return
		}
		jar := zip.NewWriter(w)
		member, _ := jar.Create("postgres.txz")
		_, _ = member.Write(archive)
		_ = jar.Close()
	}))
	defer repository.Close()

	cache := t.TempDir()
	_, err = download(cache, 16, repository.URL)
	require.Error(t, err)
	bin, err := download(cache, 17, repository.URL)
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(bin, "initdb"))
}
