package e2e

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/zitadel/oidc/v3/example/server/storage"

	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/console"
	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/platform/config"
)

// signInLinks returns those that a `docket dev` has printed so far.
func signInLinks(d *harness.Dev) []string {
	return regexp.MustCompile(`http\S+#code=\w+`).FindAllString(d.Output.String(), -1)
}

// TestConsoleInChromium runs the tests in console/tests on a seeded `docket dev` and an OpenID provider.
// PLAYWRIGHT_ARGS narrows them.
func TestConsoleInChromium(t *testing.T) {
	t.Parallel()
	f, data, root := bareFixture(t), t.TempDir(), must(harness.Root())
	address := harness.Loopback(must(harness.Ports(1))[0])
	provider := httptest.NewUnstartedServer(nil)
	// By this name the provider is another site to the browser, as a real one is.
	issuer := "http://" + strings.Replace(provider.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	redirect := "http://" + address + config.CallbackPath
	provider.Config.Handler = newOpenIDProvider(issuer, map[string]*storage.Client{clientID: storage.WebClient(clientID, clientSecret, redirect)})
	provider.Start()
	defer provider.Close()
	dev, err := harness.StartDevAt(f.ctx, data, address, "PROTOMOLT_CORPUS_SEED=dev", "DOCKET_ALLOW_OPAQUE=true",
		"PROTOMOLT_ACCOUNT_BINDINGS="+filepath.Join(root, "console", "tests", "bindings.yaml"),
		"PROTOMOLT_CONSOLE_OIDC_ISSUER="+issuer, "PROTOMOLT_CONSOLE_OIDC_CLIENT_ID="+clientID, "PROTOMOLT_CONSOLE_OIDC_CLIENT_SECRET="+clientSecret,
		"PROTOMOLT_CONSOLE_REDIRECT_URI="+redirect, "PROTOMOLT_CONSOLE_SESSION_TTL=1h")
	f.NoError(err)
	defer dev.Stop(syscall.SIGINT)

	browsers := exec.CommandContext(t.Context(), "make", "--silent", "-C", root, "console-test")
	browsers.Env = harness.Environ("CONSOLE_DATA="+data, "CONSOLE_LINK="+signInLinks(dev)[0])
	report, err := browsers.CombinedOutput()
	f.NoError(err, "%s\n%s", report, dev.Output)
	t.Logf("%s", report)
}

func TestConsoleIsServedToAnyoneUnderAStrictPolicy(t *testing.T) {
	b := shared(t).browser()
	index := string(must(fs.ReadFile(must(console.Open("")), console.Index)))
	for _, screen := range []string{"/console", "/console/", "/console/document?doc=a.txt"} {
		page := b.visit(screen)
		b.Equal(index, b.body(page, http.StatusOK))
		b.Regexp(`^default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self';.* frame-ancestors 'none'`, page.Header.Get("Content-Security-Policy"))
		b.Equal("no-cache", page.Header.Get("Cache-Control"))
	}
	script := b.visit(regexp.MustCompile(`/console/assets/[^"]+\.js`).FindString(index))
	b.True(script.Uncompressed, "it came in gzip")
	b.Contains(script.Header.Get("Cache-Control"), "immutable")
	b.Contains(script.Header.Get("Content-Type"), "text/javascript")
	b.body(b.visit("/console/assets/gone.js"), http.StatusNotFound)
}

func TestConsoleDirTakesTheBundlesPlace(t *testing.T) {
	t.Parallel()
	pages := bareFixture(t).tree(map[string]string{"secret.txt": "outside", "site/index.html": "mine", "site/.git/HEAD.txt": "hidden"})
	f := own(t, func(c *host.Config) { c.ConsoleDir = filepath.Join(pages, "site") })
	f.Equal("mine", f.body(f.browser().visit("/console/documents"), http.StatusOK))
	for _, path := range []string{"/console/..%2Fsecret.txt", "/console/%2E%2E/secret.txt", "/console/.git/HEAD.txt"} {
		f.body(f.browser().visit(path), http.StatusNotFound)
	}

	config := f.config
	config.ConsoleDir = pages
	f.Regexp("DOCUMENT_PLATFORM_CONSOLE_DIR.*index.html", second(host.Start(f.ctx, config)))
}

func TestSeedRunsWhenAskedAndOnlyInItsOwnAccounts(t *testing.T) {
	t.Parallel()
	f := own(t, nil)
	seed := func(setting string) *command {
		c := f.docket("seed")
		c.Env = append(c.Env, "PROTOMOLT_CORPUS_SEED="+setting)
		return c
	}
	stored := func() []int {
		return []int{f.count(`accounts`), f.count(`revisions`), f.count(`operations`), f.count(`holds`)}
	}
	empty := stored()
	f.Contains(seed("").failed(), "set PROTOMOLT_CORPUS_SEED=dev")
	f.Contains(seed("prod").failed(), `"prod" is unknown`)
	f.Equal(empty, stored())

	f.Contains(seed("dev").ok(), "has not mounted the schemes")
	seeded := stored()
	f.Equal(empty[0]+3, seeded[0])
	f.Greater(seeded[1], 100)
	seed("dev").ok()
	f.Equal(seeded, stored())

	schemes := t.TempDir()
	f.command(nil, "seed", "--write-schemes", schemes).ok()
	f.Len(must(os.ReadDir(schemes)), 2)

	other := own(t, nil)
	other.account = "demo-library"
	other.docket("account", "create", other.account).ok()
	other.docket("put", "console_test.go").ok()
	refused := other.docket("seed")
	refused.Env = append(refused.Env, "PROTOMOLT_CORPUS_SEED=dev")
	f.Regexp(`"demo-library" holds the document "console_test.go"`, refused.failed())
	f.Equal(1, other.count(`revisions`))
}
