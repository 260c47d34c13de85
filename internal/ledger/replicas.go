package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/store"
	"parley/spec"
)

const (
	// maxFollowed is how many missed entries are applied one by one. Past it, memory is dropped.
	maxFollowed = 8 * maxBatchEntries
	// A writer that has lost this many races in a row asks the others to give way, which they do for a turn.
	lostBeforeAsking = 2
	turn             = 25 * time.Millisecond

	grownTopic   = "grown"
	giveWayTopic = "give-way"
)

// effects is what another replica needs, beyond an entry's row, to keep its memory true. A send has none.
type effects struct {
	Changed  []string `json:"changed,omitempty"` // by the whole batch, on its last entry
	Reshapes bool     `json:"reshapes,omitzero"`
	Earlier  bool     `json:"earlier,omitzero"`
}

var sharedLogTable = store.NewTable("log", slices.Concat(logColumns, []store.Column{
	{Name: "durable", Type: store.Integer},
	{Name: "effects", Type: store.Blob},
}))

// shared reports whether other processes may write to the log.
func (l *Ledger) shared() bool { return l.db.Dialect() == store.Postgres }

// sharedRows adds to a batch's rows what only a shared log needs.
func (b *batch) sharedRows(rows [][]any) [][]any {
	for i, entry := range b.entries {
		e := effects{Reshapes: entry.Reshapes, Earlier: entry.Earlier}
		if i == len(rows)-1 {
			e.Changed = b.changed
		}
		var durable int64
		if entry.State == spec.AcceptedDurable {
			durable = 1
		}
		var encoded []byte
		if e.Reshapes || e.Earlier || len(e.Changed) > 0 {
			encoded = spec.MustEncode(&e)
		}
		rows[i] = append(rows[i], durable, encoded)
	}
	return rows
}

func (l *Ledger) joinCluster() {
	// A database goes back only by a restart or a failover, and so only between connections.
	l.db.Cluster.Vet(func(value store.BlobQuery) error { return l.Landmark().find(value) })
	for topic, heard := range map[string]chan struct{}{grownTopic: l.grown, giveWayTopic: l.askedWay} {
		l.db.Cluster.Hear(topic, func(string) {
			select {
			case heard <- struct{}{}:
			default:
			}
		})
	}
}

// makeWay comes before a batch. It lets in a replica that keeps losing, and applies what is known to be new.
// Nothing is locked, so a replica that is paused holds nobody up.
func (l *Ledger) makeWay(ctx context.Context) {
	select {
	case <-l.askedWay:
		select {
		case <-l.grown:
		case <-time.After(turn):
		}
	case <-l.grown:
	default:
		return
	}
	_, _ = l.catchUp(ctx) // The commit that follows finds any fault.
}

// catchUp applies what other writers have committed.
func (l *Ledger) catchUp(ctx context.Context) (moved bool, err error) {
	if !l.shared() {
		return l.reload(ctx)
	}
	known := l.Position()
	commit, found, err := l.readAfter(ctx, known)
	switch {
	case err != nil:
		return false, err
	case !found || len(commit.Entries) >= maxFollowed:
		return l.reload(ctx)
	case len(commit.Entries) == 0:
		return false, nil
	}
	for _, entry := range commit.Entries {
		delete(l.heads, entry.Room)
		l.timeMS = entry.TimeMS
	}
	l.forget(commit.Changed)
	l.publish(commit)
	return true, nil
}

// readAfter returns the entries after a position, and whether the log still has that one.
func (l *Ledger) readAfter(ctx context.Context, known int64) (commit Commit, found bool, err error) {
	commit.Elsewhere = true
	ids := map[int64]spec.RoomID{}
	err = l.db.Each(ctx, `SELECT position, time, room, seq, type, record, envelope, effects FROM log WHERE position >= $1 ORDER BY position LIMIT $2`,
		[]any{known, maxFollowed + 1}, func(row store.Row) error {
			var entry Entry
			var encoded []byte
			if err := row.Scan(&entry.Position, &entry.TimeMS, &entry.Room, &entry.Seq, &entry.Type, &entry.record, &entry.Envelope, &encoded); err != nil {
				return err
			}
			if entry.Position == known {
				found = true
				return nil
			}
			var e effects
			err := json.Unmarshal(entry.record, &entry.Record)
			if encoded != nil {
				err = errors.Join(err, json.Unmarshal(encoded, &e))
			}
			if entry.Envelope != nil && ids[entry.Room] == "" {
				if envelope, err := spec.ParseEnvelope(entry.Envelope); err == nil {
					ids[entry.Room] = envelope.Room
				}
			}
			entry.RoomID, entry.Reshapes, entry.Earlier = ids[entry.Room], e.Reshapes, e.Earlier
			commit.Position, commit.Entries, commit.Changed = entry.Position, append(commit.Entries, &entry), append(commit.Changed, e.Changed...)
			return err
		})
	return commit, found, err
}

// SettleDurability decides what db's receipts promise, before anything else reads its log.
// If wanted is empty, they are durable if PostgreSQL names a standby or if they last were,
// so that a failover never lowers the promise by itself.
func SettleDurability(ctx context.Context, db *store.DB, wanted spec.Acceptance) error {
	switch {
	case wanted == spec.AcceptedLocal, wanted == "" && db.Cluster == nil:
		return nil
	case db.Cluster == nil:
		return errors.New("durability is accepted_durable, which needs PostgreSQL and a synchronous standby")
	case wanted == "":
		named, err := db.Cluster.NamesStandby(ctx)
		if err != nil {
			return err
		}
		was, err := store.One(ctx, db, store.Value[bool], `SELECT coalesce((SELECT durable = 1 FROM log ORDER BY position DESC LIMIT 1), FALSE)`)
		if err != nil || !named && !was {
			return err
		}
	}
	if err := db.Cluster.RequireStandby(ctx, lastPosition); err != nil {
		return fmt.Errorf(`receipts here say accepted_durable, so put this right, or set durability = "accepted_local": %w`, err)
	}
	return nil
}

// Acceptance returns what this ledger's receipts promise.
func (l *Ledger) Acceptance() spec.Acceptance { return spec.AcceptedIf(l.db.Cluster.Durable()) }

// Profile returns the security profile that a server on this ledger offers.
func (l *Ledger) Profile() spec.SecurityProfile {
	profile := spec.Baseline
	profile.Durability = l.Acceptance()
	return profile
}
