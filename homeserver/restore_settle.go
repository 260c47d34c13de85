package homeserver

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"parley/authority"
	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

const (
	// firstReckoning is how long a restored server waits for its partners before it serves.
	firstReckoning = 5 * time.Second
	// respite is how long the legal team has to place the holds again that a restore has lost.
	respite = 7 * 24 * time.Hour
)

// settleRestore voids whatever may have been revoked or used up in the part of the log that is lost.
// It runs before the server serves or does any work, and from the start again after a crash.
func (s *Server) settleRestore(ctx context.Context) error {
	if s.storage.domain.RestoredMS == 0 {
		return nil
	}
	if unsettled, err := ledger.Unsettled(ctx, s.storage.db); !unsettled || err != nil {
		return err
	}
	if err := s.ledger.Do(ctx, s.voidAll); err != nil {
		return err
	}
	if err := s.rotation.Resume(ctx); err != nil {
		return err
	}
	if err := s.federation.Freeze(ctx); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, firstReckoning)
	defer cancel()
	if _, err := s.federation.Reckon(asking); err != nil {
		slog.Warn("shared rooms stay frozen until their partners answer", "error", err)
	}
	if err := s.federation.Unseat(ctx); err != nil {
		return err
	}
	return s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		tx.Record(spec.AuditRecord{Action: "domain.restored", Allowed: true, Resource: s.storage.domain.Name})
		tx.Settle()
		return nil
	})
}

// voidAll leaves out tokens, cursors, tickets and links, which are of the incarnation that made them.
func (s *Server) voidAll(tx *ledger.Tx) error {
	db, now := s.storage.db, tx.Now().UnixMilli()
	if unsettled, err := ledger.Unsettled(tx.Context(), db); !unsettled || err != nil { // Another replica may have finished meanwhile.
		return err
	}
	incarnations, err := ledger.Incarnations(tx.Context(), db)
	if err != nil {
		return err
	}
	tx.Record(spec.AuditRecord{
		Action: "domain.incarnate", Allowed: true, Resource: s.storage.domain.Name,
		Details: map[string]string{"incarnation": string(spec.MustEncode(&incarnations[len(incarnations)-1]))},
	})
	// A guest's keys stay, since their home vouches for each of their sends. They lose their grants.
	tx.Write(`UPDATE harnesses SET revoked_at = $1 WHERE revoked_at = 0 AND person IN (SELECT id FROM people WHERE home = '')`, now)
	tx.Write(`UPDATE workloads SET revoked_at = $1 WHERE revoked_at = 0`, now)
	tx.Write(`UPDATE links SET is_open = FALSE`)
	tx.Write(`UPDATE approvals SET state = 'closed'`)
	tx.Write(`UPDATE effects SET due_at = $1 WHERE state = ANY($2)`, now, []string{string(spec.EffectPrepared), string(spec.EffectProcessing)})
	for _, table := range []string{"key_packages", "parcels", "legal_nominees"} {
		tx.Write(`DELETE FROM ` + table)
	}
	account.BarAll(tx)
	authority.EndAll(tx, spec.EndRevoked)
	connected, err := store.List(tx.Context(), db, store.Value[spec.PersonID], `SELECT DISTINCT person FROM connections`)
	if err != nil {
		return err
	}
	for _, person := range connected {
		disownConnections(tx, person)
	}
	related, err := store.List(tx.Context(), db, store.Value[spec.PersonID], `SELECT DISTINCT administrator FROM relationships WHERE ended_at = 0`)
	if err != nil {
		return err
	}
	return s.relations.Depart(tx, related...)
}

// afterRespite puts off retention's step, which would otherwise erase at once what a lost hold had covered.
func (s *Server) afterRespite(step func(context.Context) (bool, error)) func(context.Context) (bool, error) {
	until := time.UnixMilli(s.storage.domain.RestoredMS).Add(respite)
	tell := sync.OnceFunc(func() {
		slog.Warn("retention is paused after the restore, so that lost holds can be placed again", "until", until)
	})
	return func(ctx context.Context) (bool, error) {
		if s.ledger.Now().Before(until) {
			tell()
			return false, nil
		}
		return step(ctx)
	}
}
