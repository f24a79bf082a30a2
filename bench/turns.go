package main

import (
	"cmp"
	"context"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// inTurn returns a peer's side of a row, and pauses the peer outside its runs. Each side has work of its own
// in the background, at times a quarter of the machine. This way it pays for that, and not for another's.
func (s *store) inTurn(ctx context.Context, p *peer, work string, measure func() (float64, error)) contender {
	paused := p.Signal(syscall.SIGSTOP)
	return contender{p.Name + ", " + work, 0, func() (value float64, err error) {
		err = s.withoutUpkeep(ctx, func() error {
			if err := cmp.Or(paused, p.Signal(syscall.SIGCONT)); err != nil {
				return err
			}
			value, err = measure()
			return cmp.Or(err, p.Signal(syscall.SIGSTOP))
		})
		return value, err
	}}
}

// withoutUpkeep pauses the vacuums and checkpoints of the store's Postgres while work runs.
func (s *store) withoutUpkeep(ctx context.Context, work func() error) error {
	conn, err := pgx.Connect(ctx, s.dev.Env["DOCKET_DATABASE_URL"])
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var processes []int
	if err := conn.QueryRow(ctx, `
		SELECT array_agg(pid) FROM pg_stat_activity WHERE backend_type IN ('autovacuum launcher', 'autovacuum worker', 'checkpointer')`).Scan(&processes); err != nil {
		return err
	}
	signal := func(sent syscall.Signal) {
		for _, process := range processes {
			_ = syscall.Kill(process, sent) // a vacuum may have ended
		}
	}
	signal(syscall.SIGSTOP)
	defer signal(syscall.SIGCONT)
	return work()
}
