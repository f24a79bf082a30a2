package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/client"
	"github.com/docket/docket/e2e/harness"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// site is what copies of serve and worker share: an empty database, and a namespace and a bucket that do not exist yet.
type site struct {
	*fixture
	name    string
	environ []string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{fixture: bareFixture(t), name: newName()}
	adminExec(`CREATE DATABASE ` + s.name)
	s.db = must(pgxpool.New(s.ctx, databaseURL(dev, s.name)))
	t.Cleanup(s.db.Close)
	s.environ = append(slices.Clone(harness.S3Keys), "PROTOMOLT_API_TOKEN="+token, "DOCKET_DATABASE_URL="+databaseURL(dev, s.name),
		"DOCKET_TEMPORAL_ADDR="+dev.Env["DOCKET_TEMPORAL_ADDR"], "DOCKET_TEMPORAL_NAMESPACE="+s.name,
		"DOCKET_S3_ENDPOINT="+versity.Endpoint, "DOCKET_S3_BUCKET="+s.name, "DOCKET_S3_CREATE_BUCKET=true")
	return s
}

var (
	serve  = []string{"serve", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	worker = []string{"worker", "--http", "127.0.0.1:0"}
)

func (s *site) with(settings ...string) []string { return slices.Concat(s.environ, settings) }

// replica is a running serve or worker, and the account as seen through it.
type replica struct {
	*fixture
	*harness.Process
	grpc, http string
}

// adopt ends a process with the test.
func (f *fixture) adopt(p *harness.Process, err error) *harness.Process {
	f.NoError(err)
	f.t.Cleanup(func() {
		if _ = p.Stop(syscall.SIGKILL); f.t.Failed() {
			fmt.Fprintf(f.t.Output(), "process %d:\n%.6000s\n", p.Pid, p.Output)
		}
	})
	return p
}

func (f *fixture) launch(environ []string, args ...string) *harness.Process {
	return f.adopt(harness.Start(harness.Command("docket", environ, args...)))
}

func (f *fixture) ready(p *harness.Process) *replica {
	f.NoError(p.AwaitDocket(f.ctx))
	addresses := regexp.MustCompile(`Docket is ready"(?:,"grpc":"(.+?)")?,"http":"(.+?)"`).FindStringSubmatch(p.Output.String())
	through := *f
	through.store = &store{db: f.db}
	if addresses[1] != "" {
		through.Client = must(client.New(client.Config{Address: addresses[1], Token: token, Tries: 1}))
		f.t.Cleanup(func() { _ = through.Close() })
	}
	return &replica{fixture: &through, Process: p, grpc: addresses[1], http: addresses[2]}
}

func (r *replica) createAccount() {
	must(r.Accounts.CreateAccount(r.ctx, &repov2.CreateAccountRequest{AccountId: r.account}))
}

func (r *replica) reports(pattern string) {
	r.t.Helper()
	r.until("/readyz matches "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(r.readyz(r.http)) })
}

func TestWrongSettingStopsTheBoot(t *testing.T) {
	s := newSite(t)
	closed := harness.Loopback(must(harness.Ports(1))[0])
	for setting, words := range map[string]string{
		"PROTOMOLT_API_TOKEN=":                                     "PROTOMOLT_API_TOKEN",
		"PROTOMOLT_API_TOKEN=WORD9-15-chars.":                      "PROTOMOLT_API_TOKEN .*at least 16 characters.*openssl rand",
		"DOCKET_DATABASE_URL=":                                     "DOCKET_DATABASE_URL is not set",
		"DOCKET_DATABASE_URL=postgres://u:PASS/WORD9@127.0.0.1":    "DOCKET_DATABASE_URL: it is not a URL",
		"DOCKET_DATABASE_URL=postgres://u:WORD9@" + closed:         "(?s)DOCKET_DATABASE_URL: .*refused",
		"DOCKET_TEMPORAL_ADDR=":                                    "DOCKET_TEMPORAL_ADDR is not set",
		"DOCKET_TEMPORAL_ADDR=" + warm.config.GRPC.Addr().String(): "DOCKET_TEMPORAL_",
		"DOCKET_TEMPORAL_TLS=true":                                 "DOCKET_TEMPORAL_ADDR: .*speaks none",
		"DOCKET_S3_BUCKET=":                                        "DOCKET_S3_BUCKET is not set",
		"DOCKET_S3_BUCKET=absent DOCKET_S3_CREATE_BUCKET=":         "DOCKET_S3_BUCKET.*does not exist",
		"PROTOMOLT_ACCOUNT_BINDINGS=absent.yaml":                   "PROTOMOLT_ACCOUNT_BINDINGS: .*absent.yaml",
		"PROTOMOLT_CONSOLE_SESSION_TTL=8h":                         "PROTOMOLT_CONSOLE_OIDC_ISSUER, .* must be set too",
		"DOCKET_TLS_CERT_FILE=alone.pem":                           "DOCKET_TLS_KEY_FILE",
		"DOCKET_S3_BUKET=b":                                        "no setting DOCKET_S3_BUKET",
		"AWS_SECRET_ACCESS_KEY=WORD9":                              `AWS_\*.*refuses the credentials`,
		"AWS_SECRET_ACCESS_KEY=":                                   "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
		"DOCUMENT_PLATFORM_BLOB_STORE=redis":                       "DOCUMENT_PLATFORM_BLOB_STORE: .*retired",
		"DOCUMENT_PLATFORM_BLOB_STORE=tape":                        "DOCUMENT_PLATFORM_BLOB_STORE: .*unknown",
		"DOCUMENT_PLATFORM_BLOB_STORE=file":                        "has no DOCKET_OBJECTS_DIR",
	} {
		message := s.command(s.with(strings.Fields(setting)...), serve...).failed()
		s.Regexp(words, message, setting)
		s.NotContains(message, "WORD9")
	}
	s.Regexp("(?s)DOCKET_DATABASE_URL.*DOCKET_S3_BUCKET", s.command(nil, "worker").failed())
	s.Contains(s.command(s.environ, "serve", "--grpc", dev.Env["DOCKET_ADDR"]).failed(), "--grpc")
}

func TestCopyStartsWhileTemporalAndS3AreDown(t *testing.T) {
	s := newSite(t)
	first := s.ready(s.launch(s.environ, serve...))
	first.createAccount()
	first.file("small", []byte("x"))
	s.NoError(first.Stop(syscall.SIGTERM))

	engine, storage := dev.Env["DOCKET_TEMPORAL_ADDR"], strings.TrimPrefix(versity.Endpoint, "http://")
	proxies := []*harness.Proxy{behindProxy(t, &engine), behindProxy(t, &storage)}
	for _, proxy := range proxies {
		proxy.Requests.Store(new(harness.Filter(func([]byte) bool { return false })))
	}
	second := s.ready(s.launch(s.with("DOCKET_TEMPORAL_ADDR="+engine, "DOCKET_S3_ENDPOINT=http://"+storage), serve...))
	s.Equal("x", string(second.download("small")))
	s.Regexp("^degraded\nstack s3-.*\ntemporal: ", second.readyz(second.http))
	s.Contains(second.Output.String(), "DOCKET_S3_ENDPOINT")

	for _, proxy := range proxies {
		proxy.Requests.Store(nil)
	}
	second.reports("^ok")
	second.save(second.largeSave("large"))
}

// startPgBouncer pools a database in transaction mode, on so few connections that transactions keep changing sessions.
func (s *site) startPgBouncer() string {
	database, port := must(url.Parse(databaseURL(dev, s.name))), must(harness.Ports(1))[0]
	password, _ := database.User.Password()
	// PgBouncer refuses to be root, and reads its files before it becomes another user.
	user := ""
	if os.Geteuid() == 0 {
		user = "user = nobody"
	}
	dir := s.tree(map[string]string{
		"users": fmt.Sprintf("%q %q\n", database.User.Username(), password),
		"pgbouncer.ini": fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
%s
`, database.Port(), port, user),
	})
	pooler := harness.Command("pgbouncer", nil, "pgbouncer.ini")
	pooler.Dir = dir
	database.Host = harness.Loopback(port)
	s.NoError(s.adopt(harness.Start(pooler)).AwaitPort(s.ctx, database.Host))
	return database.String()
}

func TestCopiesStartTogetherThroughPgBouncer(t *testing.T) {
	s := newSite(t)
	environ := s.with("DOCKET_DATABASE_URL=" + s.startPgBouncer())
	var started []*harness.Process
	for _, args := range [][]string{serve, append(serve, "--no-worker"), serve, worker} {
		started = append(started, s.launch(environ, args...))
	}
	var copies []*replica
	for _, process := range started {
		copies = append(copies, s.ready(process))
	}
	s.Equal(len(must(filepath.Glob("../migrations/*.sql"))), s.count(`goose_db_version WHERE version_id > 0`))
	s.Equal(1, s.count(`stacks`))
	engine := temporalClient(dev.Env["DOCKET_TEMPORAL_ADDR"], s.name)
	defer engine.Close()
	s.Equal(time.Minute, must(engine.ScheduleClient().GetHandle(s.ctx, "recover").Describe(s.ctx)).Schedule.Spec.Intervals[0].Every)

	apis := copies[:3]
	apis[0].createAccount()
	apis[1].createDrive(&repov2.CreateDriveRequest{Name: "rows", Stack: "postgres"})
	typed := apis[2].newlyRegistered()
	var callers errgroup.Group
	for i := range 24 {
		req := apis[0].onDrive([]string{"", "rows"}[i%2], fmt.Sprint(i), noise(i*10_000))
		req.Document.StructuredData = typed
		// Each save is sent to every copy at once.
		for _, api := range apis {
			callers.Go(func() error { return api.try(req) })
		}
		// More at once could overload the Temporal that other tests share.
		if i%3 == 2 {
			s.NoError(callers.Wait())
		}
	}
	s.holds(24)
	for i := range 24 {
		s.Equal(digest(noise(i*10_000)), digest(apis[i%3].download(fmt.Sprint(i))))
	}
	for _, each := range copies {
		each.reports("^ok")
		s.NoError(each.Stop(syscall.SIGTERM))
		s.NotContains(each.Output.String(), `"level":"ERROR"`)
	}
}

// keyPair writes a new certificate that is its own authority, and its key.
func (f *fixture) keyPair() (pair tls.Certificate, certFile, keyFile string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	dir := f.tree(map[string]string{
		"cert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})),
		"key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
	})
	certFile, keyFile = filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	return must(tls.LoadX509KeyPair(certFile, keyFile)), certFile, keyFile
}

// guardTemporal stands before Temporal as a hosted service does: with TLS, and for callers with a key or a certificate.
func (s *site) guardTemporal(key string, server, caller tls.Certificate) string {
	plain := &http.Transport{Protocols: &http.Protocols{}}
	plain.Protocols.SetUnencryptedHTTP2(true)
	s.t.Cleanup(plain.CloseIdleConnections)
	quiet := log.New(io.Discard, "", 0)
	relay := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: dev.Env["DOCKET_TEMPORAL_ADDR"]})
		},
		Transport: plain, ErrorLog: quiet,
	}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key && len(r.TLS.VerifiedChains) == 0 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		relay.ServeHTTP(w, r)
	}))
	front.EnableHTTP2, front.Config.ErrorLog = true, quiet
	front.TLS = &tls.Config{Certificates: []tls.Certificate{server}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: x509.NewCertPool()}
	front.TLS.ClientCAs.AddCert(caller.Leaf)
	front.StartTLS()
	s.t.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

func TestTemporalBehindTLS(t *testing.T) {
	s := newSite(t)
	const key = "api-key-MARKER"
	server, authority, _ := s.keyPair()
	caller, certFile, keyFile := s.keyPair()
	s.environ = s.with("DOCKET_TEMPORAL_ADDR="+s.guardTemporal(key, server, caller), "DOCKET_TEMPORAL_TLS_CA_FILE="+authority)

	s.Contains(s.command(s.with("DOCKET_TEMPORAL_API_KEY=wrong"), worker...).failed(), "DOCKET_TEMPORAL_API_KEY")
	for _, distrust := range []string{"DOCKET_TEMPORAL_TLS_CA_FILE=", "DOCKET_TEMPORAL_TLS_SERVER_NAME=another"} {
		s.Contains(s.command(s.with("DOCKET_TEMPORAL_API_KEY="+key, distrust), worker...).failed(), "TLS is not trusted")
	}

	api := s.ready(s.launch(s.with("DOCKET_TEMPORAL_API_KEY="+key), append(serve, "--no-worker")...))
	api.reports("^degraded\nworker: none")
	s.ready(s.launch(s.with("DOCKET_TEMPORAL_TLS_CERT_FILE="+certFile, "DOCKET_TEMPORAL_TLS_KEY_FILE="+keyFile, "PROTOMOLT_API_TOKEN="), worker...))
	api.createAccount()
	api.save(api.largeSave("d"))
	api.reports("^ok")
	s.NotContains(api.Output.String(), "MARKER")
}
