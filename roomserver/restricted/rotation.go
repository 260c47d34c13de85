package restricted

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// A key is made for one audience. The commit that changes the audience thereby ends the key,
// with no word to the enclave, and the next device that wants to send causes its successor.
// So the events under one key are all visible to someone, or none of them is.

func audienceOf(room rules.Room) string {
	return fmt.Sprintf("%d/%d/%d", room.OwnerEpoch, room.MembershipEpoch, room.SharedFrom)
}

type latestKey struct {
	spec.RoomKey
	// audience is empty if the room has no key yet, or one of its holders was revoked.
	audience string
	upsets   int64 // when it was loaded
}

func keyChanged(room spec.RoomID) string { return "key:" + string(room) }

const (
	keyColumns = `id, epoch, first_seq, wrapped`
	// usable leaves out keys that are still to be fetched, and those of an enclave that was lost.
	usable        = `enclave <> '' AND enclave = (SELECT fingerprint FROM known_enclave)`
	revokedHolder = `key_holders k CROSS JOIN harnesses h WHERE h.id = k.harness AND h.revoked_at > 0`

	latestKeyQuery = `
		SELECT id, epoch, first_seq, audience FROM room_keys
		WHERE room = $1 AND audience <> '' AND ` + usable + ` AND NOT EXISTS (SELECT 1 FROM ` + revokedHolder + ` AND k.room = $1)`
	// "+ 0" keeps SQLite from walking all of the room's keys to save a sort.
	keysByIDQuery = `SELECT ` + keyColumns + ` FROM room_keys WHERE room = $1 AND id = ANY($2) AND ` + usable + ` ORDER BY first_seq + 0`
)

func scanKey(row store.Row) (key spec.RoomKey, err error) {
	err = row.Scan(&key.ID, &key.Epoch, &key.FirstSeq, &key.Wrapped)
	return key, err
}

// keysByID returns those of the keys that the enclave can use.
func (s *Service) keysByID(ctx context.Context, room int64, ids ...spec.RoomKeyID) ([]spec.RoomKey, error) {
	return store.List(ctx, s.db, scanKey, keysByIDQuery, room, store.Strings(ids))
}

// within keeps the keys whose events are in the intervals.
func within(keys []spec.RoomKey, intervals []rules.Interval) []spec.RoomKey {
	return slices.DeleteFunc(keys, func(key spec.RoomKey) bool {
		return !slices.ContainsFunc(intervals, func(i rules.Interval) bool { return i.From <= key.FirstSeq && key.FirstSeq <= i.Until })
	})
}

// current returns the key that the room takes events under, if it has one.
func (s *Service) current(c *roomserver.Change) (key spec.RoomKey, found bool, err error) {
	latest, err := s.latest.Get(c.Tx, keyChanged(c.Room.ID), func() (*latestKey, error) { return new(latestKey), nil })
	if upsets := s.upsets.Load(); err == nil && latest.upsets != upsets {
		loaded := latestKey{upsets: upsets}
		err = s.db.Each(c.Context(), latestKeyQuery,
			[]any{c.Room.Number}, func(row store.Row) error {
				return row.Scan(&loaded.ID, &loaded.Epoch, &loaded.FirstSeq, &loaded.audience)
			})
		if err == nil {
			*latest = loaded
		}
	}
	if err != nil {
		return key, false, err
	}
	return latest.RoomKey, latest.audience == audienceOf(c.Room), nil
}

func (s *Service) guard(e *roomserver.Event, sent *spec.Ciphertext) error {
	key, found, err := s.current(e.Change)
	if err == nil && (!found || sent.KeyID() != key.ID || sent.Epoch != key.Epoch) {
		return spec.Errorf(spec.StaleEpoch, "that is not the room's current key; get that, and encrypt again")
	}
	return err
}

// keyToSend returns the room's current key, which it makes if need be.
func (s *Service) keyToSend(c *roomserver.Change) (spec.RoomKey, error) {
	key, found, err := s.current(c)
	if found || err != nil {
		return key, err
	}
	if err := c.Room.Sequences(s.domain()); err != nil { // A transfer's manifest lists the keys.
		return key, err
	}
	head, err := c.Head(c.Room.Number)
	if err != nil {
		return key, err
	}
	last, err := store.One(c.Context(), s.db, store.Value[spec.KeyEpoch], `SELECT coalesce(max(epoch), 0) FROM room_keys WHERE room = $1`, c.Room.Number)
	id := make([]byte, spec.RoomKeyIDBytes)
	rand.Read(id)
	key = spec.RoomKey{ID: spec.RoomKeyID(hex.EncodeToString(id)), Epoch: last + 1, FirstSeq: head.Seq + 1}
	c.Record(spec.AuditRecord{Action: "key.rotate", Allowed: true, Resource: string(c.Room.ID), RoomRevision: c.Room.Revision, Details: map[string]string{
		"key_epoch": strconv.FormatInt(int64(key.Epoch), 10),
	}})
	retire(c.Tx, c.Room)
	c.Write(`DELETE FROM key_holders WHERE room = $1`, c.Room.Number)
	c.Write(`INSERT INTO room_keys VALUES ($1, $2, $3, $4, (SELECT fingerprint FROM known_enclave), NULL, $5)`,
		c.Room.Number, key.ID, int64(key.Epoch), key.FirstSeq, audienceOf(c.Room))
	return key, err
}

func retire(tx *ledger.Tx, room rules.Room) {
	tx.Write(`UPDATE room_keys SET audience = '' WHERE room = $1 AND audience <> ''`, room.Number)
	tx.Changed(keyChanged(room.ID))
}
