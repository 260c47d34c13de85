package artifact

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

const (
	// wholeDomain is the payer under which every file is counted again.
	wholeDomain = ""
	// nobody pays for a file that only a hold keeps, and it is counted nowhere.
	nobody = "(nobody)"
)

func inUnits(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func (s *Service) chargePerson(tx *ledger.Tx, f *file) error {
	if f.Size > s.options.MaxBytes {
		return spec.Errorf(spec.TooLarge, "the file is %d bytes; this server takes files of up to %s", f.Size, inUnits(s.options.MaxBytes))
	}
	open, err := store.One(tx.Context(), s.db, store.Value[int64], `SELECT count(*) FROM artifacts WHERE payer = $1 AND seq = 0`, f.payer)
	if err != nil {
		return err
	}
	if open >= spec.MaxOpenUploads {
		return spec.Errorf(spec.QuotaExceeded, "you have %d uploads that are in no message; send or cancel some, or wait a day for them to expire", open)
	}
	return s.charge(tx, f, s.options.PersonQuota)
}

// charge takes room for a file from its payer's quota and the domain's.
func (s *Service) charge(tx *ledger.Tx, f *file, quota int64) error {
	if f.payer == nobody {
		f.charged = f.Size
		return nil
	}
	ctx := tx.Context()
	if left, err := s.roomLeft(ctx, f, f.payer, quota); err != nil {
		return err
	} else if left < f.Size {
		return spec.Errorf(spec.QuotaExceeded, "the file is %s, and %s is left of your quota of %s; delete messages with files that you no longer need",
			inUnits(f.Size), inUnits(left), inUnits(quota))
	}
	if left, err := s.roomLeft(ctx, f, wholeDomain, s.options.DomainQuota); err != nil {
		return err
	} else if left < f.Size {
		return spec.Errorf(spec.QuotaExceeded, "the server has no room for the file; tell an administrator")
	}
	f.charged = f.Size
	for _, payer := range []string{f.payer, wholeDomain} {
		tx.Write(`INSERT INTO artifact_usage VALUES ($1, $2) ON CONFLICT (payer) DO UPDATE SET bytes = artifact_usage.bytes + $2`, payer, f.Size)
	}
	return nil
}

// refund gives back what some files were charged.
func refund(tx *ledger.Tx, condition string, args ...any) {
	files := ` FROM artifacts WHERE payer <> '` + nobody + `' AND ` + condition
	tx.Write(`
		UPDATE artifact_usage SET bytes = bytes - (SELECT sum(charged)`+files+` AND artifact_usage.payer IN (payer, ''))
		WHERE payer IN (SELECT payer`+files+` UNION SELECT ''`+files+`)`, args...)
}

// owedTo sums what the purge is about to refund to a payer.
const owedTo = `
	SELECT CAST(coalesce(sum(charged), 0) AS BIGINT) FROM (
		SELECT DISTINCT a.id, a.charged FROM purges p CROSS JOIN artifacts a
		WHERE a.room = p.room AND a.seq BETWEEN p.first_seq AND p.last_seq AND $1 IN (a.payer, '') AND a.payer <> '` + nobody + `') deleted`

// roomLeft is exact if it is less than the file needs. A file counts for nothing from the moment of its deletion.
func (s *Service) roomLeft(ctx context.Context, f *file, payer string, quota int64) (int64, error) {
	used, err := store.One(ctx, s.db, store.Value[int64], `SELECT coalesce(max(bytes), 0) FROM artifact_usage WHERE payer = $1`, payer)
	if err != nil || quota-used >= f.Size {
		return quota - used, err
	}
	owed, err := store.One(ctx, s.db, store.Value[int64], owedTo, payer)
	return quota - used + owed, err
}

// isDeleted is true of a file that is gone for members, whether it is erased or a hold keeps it.
// Such a file must cause no answer and no audit record that an erased one would not.
var isDeleted = fmt.Sprintf(`(state = 'erased'
	OR EXISTS (SELECT 1 FROM log WHERE room = artifacts.room AND seq = artifacts.seq AND hidden = %d)
	OR EXISTS (SELECT 1 FROM rooms WHERE number = artifacts.room AND state = 'deleted'))`, ledger.Deleted)

func (s *Service) deleted(ctx context.Context, f *file) (bool, error) {
	return store.One(ctx, s.db, store.Value[bool], `SELECT NOT EXISTS (SELECT 1 FROM artifacts WHERE id = $1 AND NOT `+isDeleted+`)`, f.ArtifactID)
}
