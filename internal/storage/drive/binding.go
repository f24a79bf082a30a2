package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/storage/backend"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// recordsDirectory is the folder, at a stack's root, of the keys that are not objects. None is ever given other content.
const recordsDirectory = "_docket"

var recordKey = regexp.MustCompile(`(^|/)` + recordsDirectory + `/(bindings|passes/[^/]+|purges)/[^/]+$`)

// IsRecord reports whether a key is one of those.
func IsRecord(key string) bool { return recordKey.MatchString(key) }

// binding pairs a stack with this database.
type binding struct {
	root, id string
}

// getPrefix returns the prefix of one kind of record.
func (b binding) getPrefix(kind ...string) string {
	return path.Join(b.root, recordsDirectory, path.Join(kind...)) + "/"
}

func listNames(ctx context.Context, s backend.Stack, directory string) (found []string, _ error) {
	for key, err := range s.Keys(ctx, directory, "") {
		if err != nil {
			return nil, err
		}
		found = append(found, key[len(directory):])
	}
	return found, nil
}

func putEmptyKey(ctx context.Context, s backend.Stack, key string) error {
	if err := backend.BypassCache(s).Put(ctx, key, strings.NewReader(""), 0); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// verify finds the stack's marker, and writes it if the two have never been paired.
func (s *Stacks) verify(ctx context.Context, name string, o *openedStack) (err error) {
	defer func() {
		if err == nil || errors.Is(err, backend.ErrMisconfigured) {
			o.verified.Store(err == nil)
		}
	}()
	var (
		bound  bool
		former string
	)
	if err := s.db.Query(ctx, postgres.Into(&bound, &former), `
		SELECT bound, coalesce((
			SELECT bucket FROM stacks old WHERE $2 AND NOT s.bound AND s.kind = 's3' AND kind = 's3' AND hosted
				AND EXISTS (SELECT FROM placements WHERE stack = old.stack) LIMIT 1), '')
		FROM stacks s WHERE stack = $1`, name, name == s.ownName); err != nil {
		return err
	}
	if former != "" {
		return fmt.Errorf(`%w: this database keeps its objects in the bucket %s; to change buckets, first create a drive in the new one`, backend.ErrMisconfigured, former)
	}
	switch marked, err := s.ensureMarker(ctx, o.Stack, o.binding, !bound); {
	case err != nil:
		return err
	case !marked:
		return fmt.Errorf("%w: it lacks this database's marker %s, so it is empty or the wrong one; restore it, or name the right one",
			backend.ErrMisconfigured, o.getPrefix("bindings")+o.id)
	case o.verified.Load():
		return nil
	}
	return s.db.Write(ctx, postgres.Into(), `UPDATE stacks SET bound = true, hosted = hosted OR $2 WHERE stack = $1`, name, name == s.ownName)
}

// ensureMarker reports whether a stack has a marker, which it may write, and refuses one that has another database's. Two that write theirs at once see each other's.
func (s *Stacks) ensureMarker(ctx context.Context, in backend.Stack, b binding, write bool) (bool, error) {
	var foreign bool
	markers, err := listNames(ctx, in, b.getPrefix("bindings"))
	if err == nil && slices.ContainsFunc(markers, func(id string) bool { return id != b.id }) {
		err = s.db.Query(ctx, postgres.Into(&foreign), `SELECT NOT $1::text[] <@ ARRAY(SELECT binding::text FROM stacks)`, markers)
	}
	if foreign {
		return false, fmt.Errorf("%w: it belongs to another database, whose marker is in %s", errForeign, b.getPrefix("bindings"))
	}
	if found := slices.Contains(markers, b.id); err != nil || found || !write {
		return found, err
	}
	if err := putEmptyKey(ctx, in, b.getPrefix("bindings")+b.id); err != nil {
		return false, err
	}
	return s.ensureMarker(ctx, in, b, false)
}

var errForeign = fmt.Errorf("%w", backend.ErrMisconfigured)

// checkUnclaimed refuses a prefix of a bucket that another database has, since each would take the other's objects for strays.
func (s *Stacks) checkUnclaimed(ctx context.Context, in backend.Stack, prefix string) error {
	// A drive's keys may not reach the top of the bucket, so only a marker that shows there counts.
	if _, err := s.ensureMarker(ctx, in, binding{}, false); errors.Is(err, errForeign) {
		return err
	}
	_, err := s.ensureMarker(ctx, in, binding{root: prefix}, false)
	return err
}

// readPassCounts returns a stack, checked afresh, with the counts that it holds in rising order.
func (s *Stacks) readPassCounts(ctx context.Context, name string) (o *openedStack, counts []int64, err error) {
	if o, err = s.getOrOpen(ctx, name); err == nil {
		err = s.verify(ctx, name, o)
	}
	if err != nil {
		return nil, nil, err
	}
	found, err := listNames(ctx, o, o.getPrefix("passes", o.id))
	counts = []int64{0}
	for _, each := range found {
		if count, err := strconv.ParseInt(each, 10, 64); err == nil {
			counts = append(counts, count)
		}
	}
	slices.Sort(counts)
	return o, counts, err
}

// ErrBehind stops a database that has been restored, or copied, from deleting what a newer one may need.
var ErrBehind = errs.New(repov2.Reason_UNAVAILABLE, `this database is older than its stack, so it deletes nothing until "docket reconcile --accept-restore"`).
	WithDetail("the database is behind its stack")

// AdvancePass must come before each pass that deletes from a stack. The stack is read first and written last, so a database that is up to date is never found behind.
func (s *Stacks) AdvancePass(ctx context.Context, name string) error {
	o, counts, err := s.readPassCounts(ctx, name)
	if err != nil {
		return err
	}
	var next int64
	if err := s.db.Write(ctx, postgres.Into(&next), `
		UPDATE stacks SET behind = behind OR passes < $2, passes = passes + (passes >= $2 AND NOT `+anyBehindSQL+`)::int WHERE stack = $1
		RETURNING CASE WHEN behind OR `+anyBehindSQL+` THEN 0 ELSE passes END`, name, counts[len(counts)-1]); err != nil || next == 0 {
		return cmp.Or(err, error(ErrBehind))
	}
	err = putEmptyKey(ctx, o.Stack, fmt.Sprint(o.getPrefix("passes", o.id), next))
	// The last one stays, for whoever is listing them just now.
	for i := 1; err == nil && i < len(counts)-1; i++ {
		_ = backend.BypassCache(o.Stack).Delete(ctx, fmt.Sprint(o.getPrefix("passes", o.id), counts[i])) // the next pass tries again
	}
	return err
}

const anyBehindSQL = `EXISTS (SELECT FROM stacks WHERE behind)`

// IsBehind reports whether some stack has been found to have seen a newer database than this one.
func (s *Stacks) IsBehind(ctx context.Context) (behind bool, err error) {
	err = s.db.Query(ctx, postgres.Into(&behind), `SELECT `+anyBehindSQL)
	return behind, err
}

// AcceptRestore has this database take the place of any newer one that a stack has seen, and reports whether there was one. A stack that fails is judged anew once it answers.
func (s *Stacks) AcceptRestore(ctx context.Context, name string) (was bool, _ error) {
	_, counts, failure := s.readPassCounts(ctx, name)
	err := s.db.Write(ctx, postgres.Into(&was), `
		UPDATE stacks SET passes = greatest(passes, $2), behind = false WHERE stack = $1 AND (behind OR passes < $2) RETURNING true`, name, slices.Max(append(counts, 0)))
	return was, cmp.Or(err, failure)
}

// ListBound returns the names of the stacks that are paired with this database.
func (s *Stacks) ListBound(ctx context.Context) (bound []string, err error) {
	err = s.db.Query(ctx, postgres.Into(&bound), `SELECT ARRAY(SELECT stack FROM stacks WHERE bound ORDER BY stack)`)
	return bound, err
}

// GetOwnName returns the name of the host's stack.
func (s *Stacks) GetOwnName() string { return s.ownName }

// GetRecordPrefix returns a stack of record, and the prefix there of one kind of record.
func (s *Stacks) GetRecordPrefix(ctx context.Context, name, kind string) (backend.Stack, string, error) {
	o, err := s.getVerified(ctx, name)
	if err != nil {
		return nil, "", err
	}
	return backend.BypassCache(o.Stack), o.getPrefix(kind), nil
}
