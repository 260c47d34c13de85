package store

import (
	"context"
	"errors"
)

type saveQueue = Gatherer[Write, error]

// Save commits one write that needs no audit record and no order, such as a
// read marker. Concurrent saves share a flush, and one that is rejected does
// not fail the others.
func (db *DB) Save(ctx context.Context, write Write) error {
	return db.saves.Do(write, func(writes []Write, errs []error) { db.commitApart(context.WithoutCancel(ctx), writes, errs) })
}

// commitApart halves a rejected group until each rejected write stands alone.
func (db *DB) commitApart(ctx context.Context, writes []Write, errs []error) {
	err := db.Commit(ctx, writes...)
	if half := len(writes) / 2; half > 0 && errors.Is(err, ErrRejected) {
		db.commitApart(ctx, writes[:half], errs[:half])
		db.commitApart(ctx, writes[half:], errs[half:])
		return
	}
	for i := range errs {
		errs[i] = err
	}
}
