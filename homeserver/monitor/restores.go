package monitor

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"parley/internal/store"
	"parley/spec"
)

// staleBackup lets a daily backup be missed once.
const staleBackup = 50 * time.Hour

func (s *Service) checkBackups(ctx context.Context, r *report) (string, error) {
	const fix = "Have a timer run 'parley admin backup --out FILE' each day."
	takenMS, err := store.One(ctx, s.DB, store.Value[int64], `SELECT coalesce(max(taken_at), 0) FROM backups`)
	found := "the last was taken " + humanize.RelTime(spec.TimeOf(takenMS), s.Ledger.Now(), "ago", "from now")
	if err == nil && takenMS == 0 {
		r.add(spec.CheckWarns, fix, "none has been taken")
	} else if err == nil && s.Ledger.Now().Sub(spec.TimeOf(takenMS)) > staleBackup {
		r.add(spec.CheckWarns, fix, "%s", found)
	}
	return found, err
}

func (s *Service) checkReadmission(ctx context.Context, r *report) (string, error) {
	waiting, err := store.One(ctx, s.DB, store.Value[int64], `SELECT count(*) FROM awaiting_readmission`)
	if waiting > 0 {
		r.add(spec.CheckWarns, "Offboard again whoever left after the backup was taken, then run 'parley admin readmit --all'.",
			"since the restore, %d of its people cannot sign in", waiting)
	}
	return "", err
}
