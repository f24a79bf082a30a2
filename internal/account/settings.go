package account

import (
	"context"
	"fmt"

	"github.com/docket/docket/internal/platform/errs"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Generation is an account's count of the changes to one of its settings.
type Generation string

// The settings that have generations, by column.
const (
	SchemaGeneration Generation = "schema_generation"
	PolicyGeneration Generation = "policy_generation"
)

// IncrementGeneration locks an account until tx ends, and returns its new generation, or 0 if it does not exist.
// It flushes tx.
func IncrementGeneration(ctx context.Context, tx *postgres.Tx, accountID string, of Generation) (int64, error) {
	var generation int64
	tx.Query(postgres.Into(&generation),
		fmt.Sprintf(`UPDATE accounts SET %[1]s = %[1]s + 1 WHERE account_id = $1 RETURNING %[1]s`, of), accountID)
	err := tx.Flush(ctx)
	return generation, err
}

// RaiseGeneration sets an account's generation to minimum if it is lower.
func RaiseGeneration(tx *postgres.Tx, accountID string, of Generation, minimum int64) {
	tx.Exec(fmt.Sprintf(`UPDATE accounts SET %[1]s = $2 WHERE account_id = $1 AND %[1]s < $2`, of), accountID, minimum)
}

// ExtendDefaultRetention sets an account's default retention to dayCount if it is shorter.
func ExtendDefaultRetention(tx *postgres.Tx, accountID string, dayCount int32) {
	tx.Exec(`UPDATE accounts SET retention_days = greatest(retention_days, $2) WHERE account_id = $1`, accountID, dayCount)
}

// SetDefaultDrive makes a drive the account's default of its type. A custom drive changes nothing.
func SetDefaultDrive(tx *postgres.Tx, accountID, name string, driveType repov2.DriveType) {
	switch driveType {
	case repov2.DriveType_DRIVE_TYPE_INTAKE:
		tx.Exec(`UPDATE accounts SET intake_drive = $2 WHERE account_id = $1`, accountID, name)
	case repov2.DriveType_DRIVE_TYPE_PIPELINE:
		tx.Exec(`UPDATE accounts SET pipeline_drive = $2 WHERE account_id = $1`, accountID, name)
	}
}

// NewImportConflictError refuses an import into an account whose setting has a different history.
func NewImportConflictError(setting string) error {
	return errs.New(repov2.Reason_HISTORY_DIFFERS,
		"the account has changed its %s here, and otherwise in the export; import into an empty store", setting)
}
