package store

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// BlobQuery runs a query for exactly one blob, which may be NULL.
type BlobQuery func(query string) ([]byte, error)

type vetting struct {
	check atomic.Pointer[func(BlobQuery) error]
}

// Vet has every later connection pass a check before it is used. If it fails, the URL's next host is tried.
func (c *Cluster) Vet(check func(BlobQuery) error) {
	if c != nil {
		c.engine.check.Store(&check)
	}
}

func (v *vetting) vet(ctx context.Context, conn *pgconn.PgConn) error {
	check := v.check.Load()
	if check == nil {
		return nil
	}
	return (*check)(func(query string) ([]byte, error) {
		result := conn.ExecParams(ctx, query, nil, nil, nil, []int16{pgx.BinaryFormatCode}).Read()
		if result.Err != nil {
			return nil, result.Err
		}
		return result.Rows[0][0], nil
	})
}
