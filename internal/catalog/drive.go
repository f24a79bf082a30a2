package catalog

import (
	"context"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/postgres"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// Drive says where an account's new objects go. An empty Stack, or HostThreshold, leaves that to the host.
type Drive struct {
	Stack, Prefix   string
	InlineThreshold int64
}

const (
	// HostThreshold is the InlineThreshold of a drive that has none of its own.
	HostThreshold = -1
	// DriveColumnsSQL are the fields of a Drive, in order.
	DriveColumnsSQL = `coalesce(stack, ''), coalesce(prefix, ''), coalesce(inline_threshold, -1)`
)

// ChooseDriveSQL returns the expression for the name of a drive of a row of accounts: nameSQL, or if that is empty,
// the account's default for intake or for pipelines.
func ChooseDriveSQL(nameSQL, isIntakeSQL string) string {
	return `coalesce(nullif(` + nameSQL + `, ''), CASE WHEN ` + isIntakeSQL + ` THEN intake_drive ELSE pipeline_drive END)`
}

// UsesIntakeDrive reports whether a document's default drive is the one for intake. That includes an archive's entries,
// which have the drive and the grants of the datasource of its name.
func UsesIntakeDrive(address *repov2.NodeAddress) bool {
	return document.AtIntake(address) || document.IsEntry(address)
}

// FindDrive returns the drive of this name in the account of address, or without a name the default for address.
// It has no Prefix if there is no such drive or account.
func (c *Catalog) FindDrive(ctx context.Context, address *repov2.NodeAddress, name string) (Drive, error) {
	var found Drive
	err := c.db.Query(ctx, postgres.Into(&found.Stack, &found.Prefix, &found.InlineThreshold), `
		SELECT `+DriveColumnsSQL+` FROM accounts JOIN drives USING (account_id)
		WHERE account_id = $1 AND name = `+ChooseDriveSQL("$2", "$3"), address.GetAccountId(), name, UsesIntakeDrive(address))
	return found, err
}
