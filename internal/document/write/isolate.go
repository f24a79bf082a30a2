package write

import (
	"errors"

	"github.com/docket/docket/internal/catalog"
	"github.com/docket/docket/internal/platform/errs"
)

// mayHaveCommitted reports whether a transaction that ended in err may have committed all the same.
func mayHaveCommitted(err error) bool {
	return errs.IsInterrupted(err) && !errors.Is(err, catalog.ErrLeaseLost)
}

// isolateFailures runs one transaction for items. If that cannot succeed, it bisects them until each item that fails is
// alone, and passes that to reject. It stops at an error after which the transaction may have committed.
func isolateFailures[Item any](items []Item, run func([]Item) error, reject func(Item, error) error) error {
	err := run(items)
	if err == nil || mayHaveCommitted(err) {
		return err
	}
	if len(items) == 1 {
		return reject(items[0], err)
	}
	if err := isolateFailures(items[:len(items)/2], run, reject); err != nil {
		return err
	}
	return isolateFailures(items[len(items)/2:], run, reject)
}
