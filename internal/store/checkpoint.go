package store

import (
	"context"
	"time"
)

const (
	// walPages is the size at which the write-ahead log is copied into the database. A hot index
	// page is then copied once for many commits. At twice the size, commits wait while SQLite does it.
	walPages = 4096
	// walCheckPause spaces out the looks at that size, while commits keep coming.
	walCheckPause = 20 * time.Millisecond
)

// checkpointSoon has the log copied while commits go on, which then wait only for its last few pages.
// The caller holds the lock. Errors are left for SQLite's own checkpoint to meet.
func (e *sqliteEngine) checkpointSoon() {
	if e.checkpointing.Swap(true) {
		return
	}
	e.background.Go(func() {
		defer e.checkpointing.Store(false)
		time.Sleep(walCheckPause)
		if pages, copied := e.checkpoint("NOOP"); pages < walPages || copied == pages {
			return
		}
		e.checkpoint("PASSIVE")
		_ = e.file.Sync() // SQLite flushes the database only once it has copied all.
		e.mu.Lock()
		defer e.mu.Unlock()
		_, _ = e.writer.Exec(`PRAGMA wal_checkpoint(PASSIVE)`)
	})
}

func (e *sqliteEngine) checkpoint(mode string) (pages, copied int64) {
	_ = e.Each(context.Background(), `PRAGMA wal_checkpoint(`+mode+`)`, nil, func(row Row) error {
		return row.Scan(new(bool), &pages, &copied)
	})
	return pages, copied
}
