package catalog_test

import (
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/docket/docket/internal/app/apptest"
	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	"github.com/docket/docket/internal/postgres/pgtest"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestDatabaseKeepsRecordsImmutable(t *testing.T) {
	f := apptest.New(t)
	f.Save(apptest.NewSave(apptest.NewDocument("d", "T"), 0))
	for _, change := range []string{
		`UPDATE revisions SET caller = 'x'`, `DELETE FROM revisions`, `TRUNCATE revisions`,
		`UPDATE object_references SET revision = 9`, `DELETE FROM object_references`, `UPDATE objects SET size = 0`,
		`UPDATE operations SET revision = 9`, `DELETE FROM operations`,
	} {
		f.Contains(errs.From(f.DB.Write(f.Ctx, postgres.Into(), change)).Code(), "_immutable", change)
	}
}

// Two transactions that name the same documents in opposite orders would otherwise deadlock.
func TestLockDocumentsLocksInCallNumberOrder(t *testing.T) {
	f := apptest.New(t)
	var ascending []*repov2.NodeAddress
	for _, docID := range []string{"B", "a", "a_z", "ab", "é"} {
		ascending = append(ascending, apptest.NewAddress(docID))
	}
	descending := slices.Clone(ascending)
	slices.Reverse(descending)
	var group errgroup.Group
	for _, mode := range []catalog.LockMode{catalog.LockOrInsert, catalog.LockExclusive, catalog.LockShared} {
		for _, addresses := range [][]*repov2.NodeAddress{ascending, descending} {
			group.Go(func() (err error) {
				for i := 0; err == nil && i < 100; i++ {
					err = f.DB.Transact(f.Ctx, func(tx *postgres.Tx) error {
						catalog.LockDocuments(tx, mode, addresses)
						return nil
					})
				}
				return err
			})
		}
	}
	f.NoError(group.Wait())
	f.Equal(len(ascending), f.CountRows(`documents`))
}
