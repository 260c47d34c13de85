package roomserver

import (
	"context"
	"slices"
	"time"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// expiring lists the types that retention takes: what people said. What shapes a
// room, such as its roster or its keys, stays as long as the room does.
func (s *Service) expiring() []string {
	return store.Strings(slices.Concat(s.types[spec.MessageDelete].Targets, spec.TaskReportTypes,
		[]spec.EventType{spec.MessageEdit, spec.ReactionAdd, spec.ReactionRemove, spec.MeetingAgenda, spec.RoundOpen, spec.VoteOpen, spec.TaskKey, spec.TaskFactEvent, spec.TaskPartition}))
}

// Sweep is retention's place in the log: a seq in one room or, for room 0, a position in all.
type Sweep struct{ Room, After int64 }

// rows is the start of a query on $1 and $2 for what lies ahead, and the column that orders it.
func (w Sweep) rows() (from, order string) {
	if w.Room == 0 {
		return ` FROM log WHERE room + 0 >= $1 AND position > $2`, `position`
	}
	return ` FROM log WHERE room = $1 AND seq > $2`, `seq`
}

// CountExpiring counts what members would lose if all that was stored before a time expired.
func (s *Service) CountExpiring(ctx context.Context, sweep Sweep, before time.Time) (events, rooms int64, err error) {
	last, err := s.ledger.PositionBefore(ctx, before, s.ledger.Position())
	if err != nil {
		return 0, 0, err
	}
	from, _ := sweep.rows()
	err = s.db.Each(ctx, `SELECT count(*), count(DISTINCT room)`+from+` AND position <= $3 AND hidden <> $4 AND type = ANY($5)`,
		[]any{sweep.Room, sweep.After, last, int64(ledger.Deleted), s.expiring()}, func(row store.Row) error { return row.Scan(&events, &rooms) })
	return events, rooms, err
}

// Expired is one bounded step of a sweep.
type Expired struct {
	// Until is where the sweep has come to.
	Until     int64
	Positions []int64
	// NextMS is a time before which nothing that lies past Until was stored.
	NextMS int64
}

// FindExpired returns the next events that were stored before a time, and that members still see.
func (s *Service) FindExpired(ctx context.Context, sweep Sweep, before time.Time) (Expired, error) {
	found, young, types := Expired{Until: sweep.After, NextMS: s.ledger.Now().UnixMilli()}, false, s.expiring()
	from, order := sweep.rows()
	err := s.db.Each(ctx, `SELECT `+order+`, position, time, hidden, type`+from+` ORDER BY `+order+` LIMIT $3`,
		[]any{sweep.Room, sweep.After, seqsPerPurge}, func(row store.Row) error {
			var place, position, timeMS, hidden int64
			var eventType string
			err := row.Scan(&place, &position, &timeMS, &hidden, &eventType)
			if young {
				return err
			}
			if found.NextMS, young = timeMS, timeMS >= before.UnixMilli(); !young {
				if found.Until = place; hidden != int64(ledger.Deleted) && slices.Contains(types, eventType) {
					found.Positions = append(found.Positions, position)
				}
			}
			return err
		})
	return found, err
}

// OnExpire has expire called within the command that hides events, whether or not a hold keeps them. Call it before the ledger runs.
func (s *Service) OnExpire(expire func(tx *ledger.Tx, room int64, seqs []int64) error) {
	s.erasure.expiries = append(s.erasure.expiries, expire)
}

// Expire hides events from members as a deletion does, with their edits and followers, and
// leaves them to the purge. So a hold makes no difference that a member could see.
func (s *Service) Expire(tx *ledger.Tx, positions []int64) error {
	events, err := store.List(tx.Context(), s.db, scanStored, selectEnvelopes+`WHERE position = ANY($1) AND hidden <> $2`, positions, int64(ledger.Deleted))
	if err != nil {
		return err
	}
	byRoom := map[int64][]int64{}
	for _, event := range events {
		byRoom[event.Room] = append(byRoom[event.Room], event.Seq)
		if event.Thread != "" {
			tx.Write(`DELETE FROM relations WHERE room = $1 AND kind = 'reply' AND target = $2 AND seq = $3`, event.Room, event.Thread.Seq(), event.Seq)
		}
	}
	for room, seqs := range byRoom {
		edits, err := store.List(tx.Context(), s.db, store.Value[int64], `
			SELECT l.seq FROM relations r CROSS JOIN log l
			WHERE r.room = $1 AND r.kind IN ('edit', 'follower') AND r.target = ANY($2) AND l.room = $1 AND l.seq = r.seq AND l.hidden <> $3`, room, seqs, int64(ledger.Deleted))
		if err != nil {
			return err
		}
		for _, expire := range s.erasure.expiries {
			if err := expire(tx, room, seqs); err != nil {
				return err
			}
		}
		tx.Write(`INSERT INTO relations SELECT room, 'deletion', seq, seq FROM log `+atSeqs+`AND type = 'message'`, room, seqs)
		tx.Write(`DELETE FROM relations WHERE room = $1 AND kind = 'pin' AND target = ANY($2)`, room, seqs)
		tx.Write(`DELETE FROM reactions WHERE room = $1 AND target = ANY($2)`, room, seqs)
		tx.Write(`DELETE FROM mentions WHERE room = $1 AND seq = ANY($2)`, room, seqs)
		for _, run := range rules.Runs(append(seqs, edits...)) {
			tx.Write(`UPDATE log SET hidden = $4 WHERE room = $1 AND seq BETWEEN $2 AND $3`, room, run.From, run.Until, int64(ledger.Deleted))
			schedulePurge(tx, room, run.From, run.Until)
		}
	}
	return nil
}
