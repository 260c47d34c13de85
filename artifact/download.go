package artifact

import (
	"context"
	"io"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// ticket travels encrypted. Only its use is stored.
type ticket struct {
	Artifact spec.ArtifactID
	From     int64
	Harness  spec.HarnessID
	Expires  time.Time
	Nonce    string
}

var errTicket = spec.Errorf(spec.Expired, "the ticket has expired, was used, or is another device's; ask for a new one")

// StartDownload returns a ticket for a released file.
func (s *Service) StartDownload(ctx context.Context, caller *identity.Caller, in *spec.NewDownload) (spec.Download, error) {
	f, _, err := s.visible(ctx, caller, in.Artifact)
	if err != nil {
		return spec.Download{}, err
	}
	if in.From > f.Size {
		return spec.Download{}, spec.Errorf(spec.InvalidRequest, "the file has only %d bytes", f.Size)
	}
	if _, err := s.disclose(ctx, caller, in.Artifact, nil); err != nil {
		return spec.Download{}, err
	}
	issued := ticket{in.Artifact, in.From, caller.Harness.ID, s.ledger.Now().Add(spec.DownloadLifetime).UTC(), spec.RandomName()}
	return spec.Download{Ticket: s.tickets.Encode(spec.MustEncode(issued)), ExpiresAt: issued.Expires}, nil
}

// Download uses up a ticket, and writes the file to what open returns.
func (s *Service) Download(ctx context.Context, caller *identity.Caller, text string, open func(name string, size int64) io.Writer) error {
	var used ticket
	plain, ours := s.tickets.Decode(text)
	if !ours || json.Unmarshal(plain, &used) != nil || used.Harness != caller.Harness.ID {
		return errTicket
	}
	release, err := s.transfers.Take(ctx, "down "+string(caller.Harness.ID))
	if err != nil {
		return err
	}
	defer release()
	f, err := s.disclose(ctx, caller, used.Artifact, &used)
	if err != nil {
		return err
	}
	return s.send(ctx, open(f.Name, f.Size-used.From), f, used.From, f.Size)
}

// disclose decides in the sequencer, and so in order with a removal, a deletion or
// a revocation. It returns once the decision is in the audit log.
func (s *Service) disclose(ctx context.Context, caller *identity.Caller, id spec.ArtifactID, used *ticket) (f *file, err error) {
	err = s.ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
		if f, err = s.load(tx.Context(), id); err != nil {
			return err
		}
		change, err := s.rooms.ChangeAs(tx, caller, f.roomID, downloadAction)
		if err == nil {
			change.Caller, err = s.readerOf(tx.Context(), change.Caller, f)
		}
		if err != nil {
			return err
		}
		record, err := change.Authorize(downloadAction)
		if err != nil {
			return err
		}
		if message, err := change.VisibleEvent(f.event); err != nil {
			return err
		} else if message.Deleted() {
			return errNoSuchFile
		} else if message.Quarantined() {
			return roomserver.ErrQuarantined
		}
		if f.state != spec.FileReleased {
			return f.refusal()
		}
		if stale, err := s.stale(tx.Context(), f); err != nil {
			return err
		} else if stale {
			return spec.Errorf(spec.FileNotReady, "the file must be scanned again")
		}
		if record.Details = map[string]string{"disclosed": "ticket"}; used != nil {
			record.Details["disclosed"], err = "bytes", s.spend(tx, used)
		}
		tx.Record(f.describedIn(record))
		return err
	})
	return f, concealing(err)
}

func (s *Service) spend(tx *ledger.Tx, used *ticket) error {
	spent, err := store.One(tx.Context(), s.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM artifact_tickets WHERE nonce = $1)`, used.Nonce)
	if err == nil && (spent || tx.Now().After(used.Expires)) {
		err = errTicket
	}
	tx.Write(`DELETE FROM artifact_tickets WHERE expires_at < $1`, tx.Now().Add(-spec.DownloadLifetime).UnixMilli())
	tx.Write(`INSERT INTO artifact_tickets VALUES ($1, $2)`, used.Nonce, used.Expires.UnixMilli())
	return err
}

// concealing gives one answer for a missing file, a hidden room and a hidden message.
func concealing(err error) error {
	if spec.CodeOf(err) == spec.NotFound {
		return errNoSuchFile
	}
	return err
}
