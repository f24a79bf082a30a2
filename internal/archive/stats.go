package archive

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/docket/docket/internal/auth"
	archivev1 "github.com/docket/docket/proto/ai/protomolt/proto/repo/archive/v1"
)

// GetStats counts an archive's live entries. One statement sees one moment.
func (a *Store) GetStats(ctx context.Context, caller *auth.Caller, req *archivev1.GetArchiveStatsRequest) (*archivev1.GetArchiveStatsResponse, error) {
	archive, err := a.Get(ctx, caller, req.GetAccountId(), req.GetArchive())
	if err != nil {
		return nil, err
	}
	stats := &archivev1.GetArchiveStatsResponse{}
	for state := range len(archivev1.ClassificationState_name) - 1 {
		stats.Classifications = append(stats.Classifications, &archivev1.ClassificationCount{State: archivev1.ClassificationState(state + 1)})
	}
	for state := range len(archivev1.ProcessingState_name) {
		stats.Processing = append(stats.Processing, &archivev1.ProcessingCount{State: archivev1.ProcessingState(state)})
	}
	return stats, a.db.Query(ctx, func(row pgx.Row) error {
		var (
			name                       *string
			classification, processing int
			count, sum, current        int64
		)
		if err := row.Scan(&name, &classification, &processing, &count, &sum, &current); err != nil {
			return err
		}
		if name != nil {
			stats.Renditions = append(stats.Renditions, &archivev1.RenditionStats{Name: *name, Objects: count, Bytes: sum})
			stats.RetainedBytes, stats.CurrentBytes = stats.GetRetainedBytes()+sum, stats.GetCurrentBytes()+current
			return nil
		}
		stats.Entries, stats.Versions = stats.GetEntries()+count, stats.GetVersions()+sum
		stats.Classifications[classification-1].Entries += count
		stats.Processing[processing].Entries += count
		return nil
	}, `
		WITH live AS (SELECT document_id, versions, classification, processing`+inArchive+`NOT deleted)
		SELECT NULL, classification, processing, count(*), sum(CASE WHEN $3 THEN versions ELSE 1 END)::bigint, 0 FROM live GROUP BY 2, 3
		UNION ALL
		SELECT name, 0, 0, count(*), sum(size)::bigint, sum(size * current::int)::bigint FROM live JOIN renditions USING (document_id) WHERE $3 OR current GROUP BY 1
		ORDER BY 1`, req.GetAccountId(), req.GetArchive(), archive.GetVersioning() != archivev1.Versioning_VERSIONING_NONE)
}
