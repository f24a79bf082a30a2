package postgres

import (
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Into scans the one row of a statement, and leaves the targets alone if there is none.
func Into(targets ...any) func(pgx.Row) error {
	return func(row pgx.Row) error { return row.Scan(targets...) }
}

// IntoSet adds the one column of each row to a set.
func IntoSet[Member comparable](set map[Member]bool) func(pgx.Row) error {
	return func(row pgx.Row) error {
		var member Member
		err := row.Scan(&member)
		set[member] = true
		return err
	}
}

func scanRows(rows pgx.Rows, each func(pgx.Row) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Encode marshals a column. The messages hold validated text and no required fields, so it cannot fail.
func Encode(message proto.Message) []byte {
	if !message.ProtoReflect().IsValid() {
		return nil
	}
	column, err := proto.Marshal(message)
	if err != nil {
		panic(fmt.Sprintf("encoding a %s", proto.MessageName(message)))
	}
	return column
}

// column scans a binary column into a new message, and leaves the target nil for NULL.
type column[M any, P interface {
	*M
	proto.Message
}] struct{ target *P }

// Decoded returns a target for Scan.
func Decoded[M any, P interface {
	*M
	proto.Message
}](target *P) pgtype.BytesScanner {
	return column[M, P]{target}
}

func (c column[M, P]) ScanBytes(value []byte) error {
	if value == nil {
		return nil
	}
	*c.target = new(M)
	return proto.Unmarshal(value, *c.target)
}

type timeColumn struct{ target **timestamppb.Timestamp }

// Time returns a target for Scan, which NULL leaves nil.
func Time(target **timestamppb.Timestamp) pgtype.TimestamptzScanner { return timeColumn{target} }

func (c timeColumn) ScanTimestamptz(value pgtype.Timestamptz) error {
	if value.Valid {
		*c.target = timestamppb.New(value.Time)
	}
	return nil
}
