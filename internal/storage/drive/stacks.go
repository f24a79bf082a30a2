package drive

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/backend"
	"github.com/docket/docket/internal/storage/backend/cache"
	"github.com/docket/docket/internal/storage/backend/file"
	"github.com/docket/docket/internal/storage/backend/s3"
)

const (
	// hostEndpoint stands for a setting, since copies may reach one server by different addresses.
	hostEndpoint = "$DOCKET_S3_ENDPOINT"
	// postgresThreshold is the largest object of a postgres drive that names no other.
	postgresThreshold = 64 << 20
)

// location is where a stack is. It holds no secret.
type location struct {
	kind, bucket, region, endpoint, credentialsRef string
}

// name is the same on every copy, and tells nothing of a bucket.
func (l location) name() string {
	if l.kind != backend.S3 {
		return l.kind
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", []string{l.bucket, l.region, l.endpoint, l.credentialsRef}))
	return fmt.Sprintf("s3-%x", digest[:8])
}

// HostConfig is what a host's settings say about storage.
type HostConfig struct {
	// Kind and InlineThreshold are those of the drives that follow the host.
	Kind            string
	InlineThreshold int64
	// Dir is the folder of the file stack, if the host has one.
	Dir string
	// S3 has the host's bucket and endpoint, and what all its s3 stacks share.
	S3 s3.Config
	// Cache, if set, stands before each of those.
	Cache *cache.Redis
}

// Stacks opens the catalog's stacks as this host needs them.
type Stacks struct {
	db   *postgres.DB
	host HostConfig
	own  location
	// ownName spares each save a digest.
	ownName string

	mutex  sync.Mutex
	opened map[string]*openedStack
}

// openedStack is a stack, with a prefix under which it is known to take keys.
type openedStack struct {
	backend.Stack
	binding
	prefix string
	// verified is whether its marker was there when that was last looked for.
	verified atomic.Bool
}

// OpenStacks records and opens the host's own stack. It makes no request to it.
func OpenStacks(ctx context.Context, db *postgres.DB, host HostConfig) (*Stacks, error) {
	s := &Stacks{db: db, host: host, opened: map[string]*openedStack{}}
	s.own = s.applyDefaults(location{kind: host.Kind})
	s.ownName = s.own.name()
	if err := s.insertStack(ctx, s.own, ""); err != nil || host.Kind == backend.Postgres {
		return s, err
	}
	_, err := s.getOrOpen(ctx, s.ownName)
	return s, err
}

// applyDefaults fills in what an s3 location leaves to the host.
func (s *Stacks) applyDefaults(l location) location {
	if l.kind == backend.S3 && l.bucket == "" {
		l.bucket = s.host.S3.Bucket
	}
	if l.kind == backend.S3 && l.endpoint == "" && s.host.S3.Endpoint != "" {
		l.endpoint = hostEndpoint
	}
	return l
}

// insertStack gives a new s3 stack a root, since the keys of a drive may reach no further than its prefix.
func (s *Stacks) insertStack(ctx context.Context, l location, root string) error {
	if l.kind != backend.S3 {
		root = ""
	}
	return s.db.Write(ctx, postgres.Into(), `
		INSERT INTO stacks (stack, kind, bucket, region, endpoint, credentials_ref, root) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		l.name(), l.kind, l.bucket, l.region, l.endpoint, l.credentialsRef, root)
}

// Resolve fills in what a drive leaves to the host.
func (s *Stacks) Resolve(d catalog.Drive) catalog.Drive {
	if d.Stack == "" {
		d.Stack = s.ownName
	}
	if d.InlineThreshold == catalog.HostThreshold {
		if d.InlineThreshold = s.host.InlineThreshold; d.Stack == backend.Postgres {
			d.InlineThreshold = postgresThreshold
		}
	}
	return d
}

// Get returns a stack by its name in the catalog, once it has shown to be this database's.
func (s *Stacks) Get(ctx context.Context, name string) (backend.Stack, error) {
	o, err := s.getVerified(ctx, name)
	if err != nil {
		return nil, err
	}
	return o.Stack, nil
}

func (s *Stacks) getVerified(ctx context.Context, name string) (*openedStack, error) {
	o, err := s.getOrOpen(ctx, name)
	if err == nil && !o.verified.Load() {
		err = s.verify(ctx, name, o)
	}
	return o, err
}

func (s *Stacks) getOrOpen(ctx context.Context, name string) (*openedStack, error) {
	s.mutex.Lock()
	known, ok := s.opened[name]
	s.mutex.Unlock()
	if ok {
		return known, nil
	}
	var l location
	known = &openedStack{}
	err := s.db.Query(ctx, postgres.Into(&l.kind, &l.bucket, &l.region, &l.endpoint, &l.credentialsRef, &known.root, &known.id, &known.prefix), `
		SELECT kind, bucket, region, endpoint, credentials_ref, root, binding::text, coalesce((SELECT prefix FROM drives WHERE stack = $1 LIMIT 1), root)
		FROM stacks WHERE stack = $1`, name)
	if err == nil {
		known.Stack, err = s.open(ctx, l)
	}
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if first, ok := s.opened[name]; ok {
		return first, known.Close()
	}
	s.opened[name] = known
	return known, nil
}

func (s *Stacks) open(ctx context.Context, l location) (backend.Stack, error) {
	if l.kind == backend.File {
		if s.host.Dir == "" {
			return nil, fmt.Errorf("%w: this host has no DOCKET_OBJECTS_DIR", backend.ErrMisconfigured)
		}
		return file.Open(s.host.Dir)
	}
	config := s.host.S3
	config.Bucket, config.Region, config.CredentialsRef = l.bucket, l.region, l.credentialsRef
	config.CreateBucket = config.CreateBucket && l == s.own
	switch {
	case l.endpoint != hostEndpoint:
		config.Endpoint = l.endpoint
	case config.Endpoint == "":
		return nil, fmt.Errorf("%w: this host has no DOCKET_S3_ENDPOINT", backend.ErrMisconfigured)
	}
	bucket, err := s3.Open(ctx, config)
	if err != nil || s.host.Cache == nil {
		return bucket, err
	}
	return s.host.Cache.Wrap(bucket, l.name()), nil
}

// bindStack records a stack and pairs it with the database, if this host can store keys under a prefix there.
func (s *Stacks) bindStack(ctx context.Context, l location, prefix string) error {
	if l.kind == backend.Postgres {
		return s.insertStack(ctx, l, "")
	}
	tried, err := s.open(ctx, l)
	if err != nil {
		return err
	}
	defer tried.Close()
	if err = tried.Check(ctx, prefix); err == nil && l.kind == backend.S3 {
		err = s.checkUnclaimed(ctx, tried, prefix)
	}
	if err == nil {
		err = s.insertStack(ctx, l, prefix)
	}
	if err != nil {
		return err
	}
	o, err := s.getVerified(ctx, l.name())
	if err == nil && l.kind == backend.S3 {
		_, err = s.ensureMarker(ctx, tried, binding{prefix, o.id}, true)
	}
	return err
}

// Check asks the host's own stack, and each that it has used, whether it works. It returns the failures by name.
func (s *Stacks) Check(ctx context.Context) map[string]error {
	s.mutex.Lock()
	stacks := maps.Clone(s.opened)
	s.mutex.Unlock()
	names := slices.Collect(maps.Keys(stacks))
	results := make([]error, len(names))
	var checks sync.WaitGroup
	for i, name := range names {
		checks.Go(func() {
			if results[i] = stacks[name].Check(ctx, stacks[name].prefix); results[i] == nil {
				results[i] = s.verify(ctx, name, stacks[name])
			}
		})
	}
	checks.Wait()
	failures := map[string]error{}
	for i, err := range results {
		if err != nil {
			failures[names[i]] = err
		}
	}
	return failures
}

// Close closes every stack. Nothing may use them any more.
func (s *Stacks) Close() {
	for _, each := range s.opened {
		_ = each.Close() // none holds anything unwritten
	}
}
