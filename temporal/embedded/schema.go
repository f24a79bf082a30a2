//go:build !slim

package embedded

import (
	"fmt"

	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/tools/common/schema"
	"go.temporal.io/server/tools/sql"
)

// installedMark is a table of ours, made once a schema is whole. Temporal's
// migrations are not transactional, so an install that was cut off starts over.
const installedMark = "docket_installed"

func install(database *config.SQL, name string, logger log.Logger) error {
	conn, err := sql.NewConnection(database, logger)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Exec(fmt.Sprintf(`DO $$ BEGIN
		IF to_regclass('%s') IS NULL THEN DROP SCHEMA public CASCADE; CREATE SCHEMA public; END IF;
	END $$`, installedMark)); err != nil {
		return err
	}
	if _, err := conn.ReadSchemaVersion(); err != nil {
		if err := schema.NewSetupSchemaTask(conn, &schema.SetupConfig{InitialVersion: "0.0"}, logger).Run(); err != nil {
			return err
		}
	}
	update := &schema.UpdateConfig{DBName: database.DatabaseName, SchemaName: "postgresql/v12/" + name}
	if err := schema.NewUpdateSchemaTask(conn, update, logger).Run(); err != nil {
		return err
	}
	return conn.Exec(`CREATE TABLE IF NOT EXISTS ` + installedMark + ` ()`)
}
