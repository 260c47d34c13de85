package artifact

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

const (
	tendWorkers = 8
	// A file that waits for someone else is tried again after a tenth of the time
	// that it has waited, within these bounds.
	minRetry, maxRetry = time.Second, 10 * time.Minute
)

// nextDue returns when the file next needs [Service.tend], or 0.
func (f *file) nextDue(now time.Time) int64 {
	switch {
	case f.state == spec.FileFetching:
		return now.UnixMilli()
	case f.retries():
		return f.retryAt(now)
	}
	return f.expiresMS
}

// retries reports whether the file waits for a partner, or for its objects to be restored.
func (f *file) retries() bool {
	return f.source != "" && !f.verified && f.reason != spec.HeldMismatch || f.damaged() && f.verified && f.seq != 0
}

// hurry brings forward the next try of a file that someone wants.
func (s *Service) hurry(ctx context.Context, f *file) error {
	soon := s.ledger.Now().Add(minRetry).UnixMilli()
	if !f.retries() || f.dueMS <= soon {
		return nil
	}
	return s.db.Save(ctx, store.Exec(`UPDATE artifacts SET due_at = $2 WHERE id = $1 AND due_at > $2`, f.ArtifactID, soon))
}

func (f *file) retryAt(now time.Time) int64 {
	return now.Add(min(max(now.Sub(f.Since)/10, minRetry), maxRetry)).UnixMilli()
}

func (s *Service) nudge() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

// Run does the background work of files until ctx ends. A slow partner takes one worker, and holds up no other file.
func (s *Service) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	busy, done := map[spec.ArtifactID]bool{}, make(chan spec.ArtifactID, tendWorkers)
	ticker := time.NewTicker(minRetry)
	defer ticker.Stop()
	for {
		due, err := s.find(ctx, `due_at > 0 AND due_at <= $1 ORDER BY due_at LIMIT $2`, s.ledger.Now().UnixMilli(), int64(2*tendWorkers))
		if err = errors.Join(err, s.wakeScanners(ctx)); err != nil && ctx.Err() == nil {
			failureLog.Do(func() { slog.Error("cannot look for files that need work", "error", err) })
		}
		for _, f := range due {
			if len(busy) < tendWorkers && !busy[f.ArtifactID] {
				busy[f.ArtifactID] = true
				workers.Go(func() { s.attempt(ctx, f); done <- f.ArtifactID })
			}
		}
		select {
		case id := <-done:
			delete(busy, id)
		case <-s.due:
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

var failureLog = rate.Sometimes{Interval: time.Minute}

// attempt tends a file, and puts it off if that left it as it was.
func (s *Service) attempt(ctx context.Context, f *file) {
	err := s.tend(ctx, f)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		failureLog.Do(func() {
			slog.Warn("work on a file failed, and will be tried again", "artifact", f.ArtifactID, "error", err)
		})
	}
	now := s.ledger.Now()
	if s.db.Save(ctx, store.Exec(`UPDATE artifacts SET due_at = $3 WHERE id = $1 AND due_at BETWEEN 1 AND $2 AND (state <> 'erased' OR $4)`,
		f.ArtifactID, now.UnixMilli(), f.retryAt(now), f.state == spec.FileErased)) != nil {
		time.Sleep(minRetry) // The file is still due, and would be tried at once.
	}
}

func (s *Service) tend(ctx context.Context, f *file) error {
	switch abandoned, err := s.abandoned(ctx, f); {
	case err != nil:
		return err
	case f.state == spec.FileErased:
		return s.collect(ctx, f)
	case abandoned:
		return s.db.Save(ctx, store.Exec(`UPDATE artifacts SET due_at = 0 WHERE id = $1 AND state <> 'erased'`, f.ArtifactID))
	case f.expired(s.ledger.Now()):
		return s.expire(ctx, f)
	case !f.verified:
		return s.fetch(ctx, f)
	}
	return s.recheck(ctx, f)
}

// abandoned reports whether a file's message was deleted before all its parts came.
// No more will come, and to go on asking a partner would tell it of a hold.
func (s *Service) abandoned(ctx context.Context, f *file) (bool, error) {
	if f.verified || f.seq == 0 {
		return false, nil
	}
	if deleted, err := s.deleted(ctx, f); !deleted {
		return false, err
	}
	missing, err := s.missingParts(ctx, f)
	return len(missing) > 0, err
}

func (s *Service) expire(ctx context.Context, f *file) error {
	if f.seq == 0 {
		return s.discard(ctx, f.ArtifactID, byServer("file.expire"), func(tx *ledger.Tx, f *file) error {
			if f.seq != 0 || !f.expired(tx.Now()) {
				return errMovedOn
			}
			return nil
		})
	}
	_, err := s.change(ctx, f.ArtifactID, byServer("file.expire"), func(_ *ledger.Tx, f *file) error {
		if f.takesParts() {
			f.become(spec.FileHeld, spec.HeldIncomplete)
		}
		f.expiresMS = 0
		return nil
	})
	return err
}

// recheck returns a damaged file to quarantine once its objects have been restored.
func (s *Service) recheck(ctx context.Context, f *file) error {
	if fault, err := s.readBack(ctx, f); fault != "" || err != nil {
		return err
	}
	s.claims.end(f.ArtifactID)
	_, err := s.change(ctx, f.ArtifactID, byServer("file.quarantine"), func(_ *ledger.Tx, f *file) error {
		if !f.damaged() {
			return errMovedOn
		}
		s.quarantine(f)
		return nil
	})
	return err
}
