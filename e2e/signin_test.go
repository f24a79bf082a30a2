package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/docket/docket/client"
	"github.com/docket/docket/cmd/docket/host"
	"github.com/docket/docket/e2e/harness"
	"github.com/docket/docket/internal/platform/config"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
	docketv1 "github.com/docket/docket/proto/docket/v1"
)

const (
	clientID, clientSecret = "docket", "client secret+MARKER"
	sessionCookie          = "__Host-docket-session"
)

// users lets anyone in whose password is their name.
type users struct{}

func (users) GetUserByID(id string) *storage.User {
	return &storage.User{ID: id, Username: id, Password: id, Email: id + "@example.com", EmailVerified: id != "stranger"}
}
func (u users) GetUserByUsername(name string) *storage.User { return u.GetUserByID(name) }
func (users) ExampleClientID() string                       { return "service" }

// providerDefaults guards a variable that the library writes whenever it sets a provider up.
var providerDefaults sync.RWMutex

func newOpenIDProvider(issuer string, clients map[string]*storage.Client) http.Handler {
	records := storage.NewStorageWithClients(users{}, clients)
	providerDefaults.Lock()
	defer providerDefaults.Unlock()
	routes := exampleop.SetupServer(issuer, records, slog.New(slog.DiscardHandler), false)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		providerDefaults.RLock()
		defer providerDefaults.RUnlock()
		routes.ServeHTTP(w, r)
	})
}

// provider is ZITADEL's OpenID provider, behind a relay.
type provider struct {
	*harness.Relay
	issuer, redirect string
}

func withProvider(t *testing.T, adjust func(*host.Config)) (*fixture, *provider) {
	p := &provider{}
	return tenants(t, staff, func(c *host.Config) {
		front := httptest.NewUnstartedServer(nil)
		p.issuer, p.redirect = "http://"+front.Listener.Addr().String(), "http://"+c.HTTP.Addr().String()+config.CallbackPath
		clients := map[string]*storage.Client{}
		for _, id := range []string{clientID, "another service"} {
			clients[id] = storage.WebClient(id, clientSecret, p.redirect)
		}
		back := httptest.NewServer(newOpenIDProvider(p.issuer, clients))
		p.Relay = harness.NewRelay(must(url.Parse(back.URL)))
		front.Config.Handler = p.Relay
		front.Start()
		t.Cleanup(back.Close)
		t.Cleanup(front.Close)
		c.Bearer = config.Bearer{Issuer: p.issuer, ClientID: clientID, ClientSecret: clientSecret}
		c.Console = config.Console{ConsoleIssuer: p.issuer, ConsoleClientID: clientID, ConsoleClientSecret: clientSecret, Redirect: p.redirect, SessionLife: time.Hour}
		if adjust != nil {
			adjust(c)
		}
	}), p
}

// browser follows no redirect by itself, and sends Secure cookies to loopback, as real ones do.
type browser struct {
	*fixture
	cookies map[string]*http.Cookie
}

func (f *fixture) browser() *browser { return &browser{f, map[string]*http.Cookie{}} }

func (b *browser) do(req *http.Request, headers ...string) *http.Response {
	req.Header.Del("Authorization")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	for _, cookie := range b.cookies {
		req.AddCookie(cookie)
	}
	response := must(httpClient.Transport.RoundTrip(req))
	b.t.Cleanup(func() { _ = response.Body.Close() })
	for _, cookie := range response.Cookies() {
		if b.cookies[cookie.Name] = cookie; cookie.MaxAge < 0 {
			delete(b.cookies, cookie.Name)
		}
	}
	return response
}

func (b *browser) visit(address string) *http.Response {
	if strings.HasPrefix(address, "/") {
		address = "http://" + b.config.HTTP.Addr().String() + address
	}
	return b.do(must(http.NewRequestWithContext(b.ctx, http.MethodGet, address, nil)))
}

// authorize fills in the provider's form, and returns where it sends the browser back to.
func (b *browser) authorize(page *url.URL, user string) *url.URL {
	form := must(b.visit(page.String()).Location())
	values := url.Values{"username": {user}, "password": {user}, "id": {form.Query().Get("authRequestID")}}
	filled := b.do(must(http.NewRequestWithContext(b.ctx, http.MethodPost, form.String(), strings.NewReader(values.Encode()))),
		"Content-Type", "application/x-www-form-urlencoded")
	return must(b.visit(must(filled.Location()).String()).Location())
}

func (b *browser) begin() *url.URL { return must(b.visit("/console/session/login").Location()) }

func (b *browser) signIn(user string) *browser {
	b.t.Helper()
	done := b.visit(b.authorize(b.begin(), user).String())
	b.body(done, http.StatusSeeOther)
	b.Equal("/console", done.Header.Get("Location"))
	return b
}

func (b *browser) principal() string {
	caller, response := &docketv1.GetCallerResponse{}, b.visit("/console/session")
	if response.StatusCode != http.StatusUnauthorized {
		b.NoError(proto.Unmarshal([]byte(b.body(response, http.StatusOK)), caller))
	}
	return caller.GetPrincipal()
}

// accessToken signs a user in at some client of the provider's.
func (p *provider) accessToken(f *fixture, id, user string) string {
	config := oauth2.Config{
		ClientID: id, ClientSecret: clientSecret, RedirectURL: p.redirect, Scopes: []string{"openid", "email"},
		Endpoint: oauth2.Endpoint{AuthURL: p.issuer + "/auth", TokenURL: p.issuer + "/oauth/token"},
	}
	back := f.browser().authorize(must(url.Parse(config.AuthCodeURL("state"))), user)
	return must(config.Exchange(context.WithValue(f.ctx, oauth2.HTTPClient, httpClient), back.Query().Get("code"))).AccessToken
}

func (p *provider) asked() (count int) {
	for _, req := range p.Seen() {
		if strings.HasSuffix(req.URL.Path, "/introspect") {
			count++
		}
	}
	return count
}

// amend changes the provider's JSON answers at some path.
func (p *provider) amend(path string, change func(map[string]any)) {
	p.Meddle(func(x *harness.Exchange) bool {
		if x.Request.URL.Path != path {
			return false
		}
		var claims map[string]any
		must(0, json.NewDecoder(x.Record().Body).Decode(&claims))
		change(claims)
		x.Header().Del("Content-Length")
		return json.NewEncoder(x).Encode(claims) == nil
	})
}

func (f *fixture) principal() (string, error) {
	caller, err := f.Grants.GetCaller(f.ctx, &docketv1.GetCallerRequest{})
	return caller.GetPrincipal(), err
}

func (f *fixture) unknown(words ...any) {
	f.t.Helper()
	f.Equal(repov2.Reason_UNAUTHENTICATED, client.Failure(second(f.principal())).GetReason(), words...)
}

func TestProviderTokensAreIntrospected(t *testing.T) {
	f, p := withProvider(t, nil)
	f.save(f.request(f.ruled("d", usualRules), 0))
	reader := f.bearing(p.accessToken(f, clientID, "reader"))
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { must(reader.Manifest(f.ctx, f.at("d"), 0)) })
	}
	calls.Wait()
	f.Contains(f.body(f.send(reader.post("new", nil)), http.StatusForbidden), "WRITE_DENIED")
	f.Equal(1, p.asked(), "one answer serves all calls, on both listeners")
	f.True(f.as("writer").sees("d", 0))
	f.bearing("dkt_" + rand.Text()).unknown()
	f.Equal(1, p.asked(), "the store's own tokens go to no provider")

	f.bearing(rand.Text()).unknown()
	f.bearing(p.accessToken(f, "another service", "reader")).unknown()
	f.bearing(p.accessToken(f, clientID, "operator")).unknown()
	for name, claims := range map[string]map[string]any{
		"for another service": {"client_id": "another service", "aud": []string{"another service"}},
		"expired":             {"exp": time.Now().Unix() - 1},
		"a refresh token":     {"token_type": "refresh_token"},
		"nobody's":            {"sub": nil},
		"active in name only": {"active": "true"},
	} {
		p.amend("/oauth/introspect", func(answer map[string]any) {
			maps.Copy(answer, claims)
		})
		f.bearing(p.accessToken(f, clientID, "reader")).unknown(name)
	}
	p.amend("/oauth/introspect", func(answer map[string]any) { answer["client_id"], answer["aud"] = "a crawler", clientID })
	f.Equal("reader", must(f.bearing(p.accessToken(f, clientID, "reader")).principal()))
}

func TestProviderOutageLetsNobodyIn(t *testing.T) {
	f, p := withProvider(t, func(c *host.Config) { c.TokenCache, c.PrincipalClaim = time.Second, "email" })
	token := p.accessToken(f, clientID, "reader")
	reader := f.bearing(token)
	down := func(x *harness.Exchange) bool { x.WriteHeader(http.StatusBadGateway); return true }
	p.Meddle(down)
	f.fails(second(reader.principal()), codes.Unavailable, repov2.Reason_UNAVAILABLE, "OpenID")
	p.Meddle(nil)
	f.Equal("reader@example.com", must(reader.principal()))
	f.bearing(p.accessToken(f, clientID, "stranger")).unknown("an address that is not verified")

	for _, fault := range []func(*harness.Exchange) bool{
		down,
		func(*harness.Exchange) bool { panic(http.ErrAbortHandler) },
		func(x *harness.Exchange) bool { _, _ = io.WriteString(x, "<html>"); return true },
	} {
		p.Meddle(fault)
		f.until("the cached answer has run out", func() bool { return second(reader.principal()) != nil })
		f.fails(second(reader.principal()), codes.Unavailable, repov2.Reason_UNAVAILABLE)
		f.body(f.send(reader.fetch("d")), http.StatusServiceUnavailable)
		f.Equal("UNAVAILABLE", f.byConnect(getManifest, &repov2.GetManifestRequest{}, "Authorization", "Bearer "+token).ending)
	}
	f.Equal("writer", must(f.as("writer").principal()))

	// A caller that is being looked up holds up no other on its connection, and none of its messages is taken.
	asked, held := make(chan struct{}), make(chan struct{})
	p.Meddle(func(*harness.Exchange) bool { close(asked); <-held; return false })
	m := &matrix{fixture: f, conn: f.stock()}
	waiting := make(chan result)
	go func() { waiting <- m.byGRPC(getManifest, "made up", &repov2.GetManifestRequest{}) }()
	<-asked
	f.Equal("NOT_FOUND", m.byGRPC(getManifest, "operator", &repov2.GetManifestRequest{Address: f.at("d")}).ending)
	close(held)
	f.Equal(anonymous, (<-waiting).ending)

	p.Meddle(nil)
	revoke := must(http.NewRequestWithContext(f.ctx, http.MethodPost, p.issuer+"/revoke", strings.NewReader(url.Values{"token": {token}}.Encode())))
	revoke.SetBasicAuth(clientID, url.QueryEscape(clientSecret))
	must(reader.principal())
	f.body(f.send(revoke, "Content-Type", "application/x-www-form-urlencoded"), http.StatusOK)
	f.until("the revoked token is refused", func() bool {
		return client.Failure(second(reader.principal())).GetReason() == repov2.Reason_UNAUTHENTICATED
	})
	f.NotRegexp("MARKER|"+token[:20], f.log.String())
}

var getManifest = repov2.File_ai_protomolt_proto_repo_v2_document_service_proto.Services().Get(0).Methods().ByName("GetManifest")

func TestBrowserSignsInAndOutAcrossCopies(t *testing.T) {
	f, _ := withProvider(t, nil)
	copied, there := *f, *f.store
	there.config.GRPC, there.config.HTTP, copied.store = must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0")), &there
	t.Cleanup(must(host.Start(f.ctx, there.config)).Stop)
	here := f.browser()
	elsewhere := &browser{&copied, here.cookies}
	f.Empty(here.principal())

	// It begins on one copy, and ends on the other.
	page := elsewhere.begin()
	f.Equal("S256", page.Query().Get("code_challenge_method"))
	f.body(here.visit(here.authorize(page, "writer").String()), http.StatusSeeOther)
	cookie := here.cookies[sessionCookie]
	f.Equal(fmt.Sprint(true, true, http.SameSiteStrictMode, 3600, 1), fmt.Sprint(cookie.HttpOnly, cookie.Secure, cookie.SameSite, cookie.MaxAge, len(here.cookies)))
	f.Equal("writer", elsewhere.principal())
	f.Equal(1, f.count(`sessions WHERE sha256 = sha256($1::text::bytea)`, cookie.Value))

	f.body(here.do(f.post("d", []byte("x")), "Sec-Fetch-Site", "same-origin"), http.StatusOK)
	f.Equal("x", f.body(elsewhere.do(copied.fetch("d")), http.StatusOK))
	manifest, signedIn := &repov2.GetManifestRequest{Address: f.at("d")}, sessionCookie+"="+cookie.Value
	f.Equal(served, f.byConnect(getManifest, manifest, "Cookie", signedIn).ending)
	f.Equal(anonymous, f.byConnect(getManifest, manifest, "Cookie", signedIn, "Authorization", "Bearer dkt_wrong").ending)
	f.bearing(cookie.Value).unknown("a cookie is no token")

	logout := func() *http.Request {
		return must(http.NewRequestWithContext(f.ctx, http.MethodPost, "http://"+there.config.HTTP.Addr().String()+"/console/session/logout", nil))
	}
	for _, foreign := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}} {
		for _, req := range []*http.Request{f.post("forged", []byte("x")), f.fetch("d"), logout()} {
			f.Contains(f.body(here.do(req, foreign...), http.StatusForbidden), "CROSS_ORIGIN")
		}
		f.Equal("CROSS_ORIGIN", f.byConnect(getManifest, manifest, append(foreign, "Cookie", signedIn)...).ending)
	}

	f.body(here.do(logout()), http.StatusNoContent)
	f.Empty(here.cookies)
	here.cookies[sessionCookie] = cookie
	f.Empty(here.principal())

	f.Equal("reader", here.signIn("reader").principal())
	f.exec(`UPDATE sessions SET expires_at = now()`)
	f.Empty(here.principal())
	here.signIn("reader")
	f.Equal(1, f.count(`sessions`))
}

func TestSignInRefusesWhatIsNotItsOwn(t *testing.T) {
	f, p := withProvider(t, nil)
	refused := func(b *browser, back *url.URL, words string) {
		f.t.Helper()
		f.Contains(f.body(b.visit(back.String()), http.StatusUnauthorized), words)
		f.Empty(b.principal())
	}
	with := func(u *url.URL, name, value string) *url.URL {
		query, changed := u.Query(), *u
		query.Set(name, value)
		changed.RawQuery = query.Encode()
		return &changed
	}
	one, other := f.browser(), f.browser()
	back := one.authorize(one.begin(), "reader")
	refused(other, back, "did not begin it")
	page := other.begin()
	refused(other, back, "did not begin it")
	refused(other, with(back, "state", page.Query().Get("state")), "does not take the code")
	refused(other, other.authorize(with(page, "nonce", "another"), "reader"), "another sign-in's")
	refused(other, with(other.authorize(page, "reader"), "error", "access_denied"), "access_denied")

	// An ID token that the provider did not sign, and one that it signed for another client.
	var foreign any
	p.amend("/oauth/token", func(tokens map[string]any) { foreign = tokens["id_token"] })
	p.accessToken(f, "another service", "reader")
	for _, swap := range []func(any) any{func(own any) any { return own.(string)[:len(own.(string))-8] + "AAAAAAAA" }, func(any) any { return foreign }} {
		p.amend("/oauth/token", func(tokens map[string]any) { tokens["id_token"] = swap(tokens["id_token"]) })
		refused(other, other.authorize(page, "reader"), "ID token is not valid")
	}
	p.amend("/oauth/introspect", func(answer map[string]any) { answer["active"] = false })
	refused(other, other.authorize(page, "reader"), "not active")
	f.Zero(f.count(`sessions`))
}

func TestSignInRoutesNameTheirSettings(t *testing.T) {
	b := shared(t).browser()
	for _, route := range []string{"", "/login", "/callback"} {
		b.Regexp("PROTOMOLT_CONSOLE_OIDC_ISSUER.*PROTOMOLT_CONSOLE_SESSION_TTL", b.body(b.visit("/console/session"+route), http.StatusServiceUnavailable))
	}
}
