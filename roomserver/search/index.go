package search

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// These terms hold a space, so no word can be mistaken for one.
const editTerm = "is edit"

func roomTerm(room spec.RoomID) string       { return "in " + string(room) }
func authorTerm(person spec.PersonID) string { return "by " + string(person) }

// blind replaces each term by a short keyed hash. Two terms can collide, which
// is harmless: every hit is checked against the text.
func (s *Service) blind(terms []string) []int64 {
	mac := hmac.New(sha256.New, s.termKey)
	sum := make([]byte, 0, sha256.Size)
	blinded := make([]int64, len(terms))
	for i, term := range terms {
		mac.Reset()
		mac.Write([]byte(term))
		blinded[i] = int64(binary.BigEndian.Uint64(mac.Sum(sum)) >> (64 - hashBits))
	}
	return blinded
}

// hit is a text that the index proposes.
type hit struct{ position, room int64 }

// find returns, newest first, the texts in (after, until] that have all the terms, and one of the rooms if any are given.
func (s *Service) find(ctx context.Context, terms, rooms []string, after, until int64, limit int) ([]hit, error) {
	query, args := s.dialect.find(s.blind(terms), s.blind(rooms))
	return store.List(ctx, s.index, func(row store.Row) (h hit, err error) {
		err = row.Scan(&h.position, &h.room)
		return h, err
	}, query, append([]any{after, until, limit}, args...)...)
}

func (s *Service) indexed(ctx context.Context) (int64, error) {
	return store.One(ctx, s.index, store.Value[int64], `SELECT position FROM search_progress`)
}

// Backlog counts the log entries that are not indexed yet.
func (s *Service) Backlog(ctx context.Context) (int64, error) {
	indexed, err := s.indexed(ctx)
	return max(0, s.ledger.Position()-indexed), err
}

const (
	positionsPerStep = 2048
	// Every search reads what has not settled, once for each era.
	positionsPerSettle = 128
	// While the log grows faster than this, indexing leaves the cores to sends...
	burstPerSecond = 500
	// ...but not past this backlog, which every search has to scan.
	maxBacklog = 200_000
)

// Maintain is a background step that erases what was deleted and indexes what is
// new. Doing both in turn means that no erased event can be indexed afterwards.
func (s *Service) Maintain(ctx context.Context) (more bool, err error) {
	purging, err := s.rooms.Purge(ctx, func(ctx context.Context, positions []int64) error {
		return s.index.Commit(ctx, store.Exec(s.dialect.remove, positions))
	})
	if err != nil {
		return false, err
	}
	indexed, err := s.indexed(ctx)
	head := s.ledger.Position()
	if bursting := s.bursting(head); err != nil || indexed >= head || bursting && head-indexed < maxBacklog {
		return purging, err
	}
	until, err := s.rooms.Reach(ctx, indexed, min(head, indexed+positionsPerStep))
	if err != nil {
		return false, err
	}
	return purging || until < head, s.indexBetween(ctx, indexed, until)
}

func (s *Service) bursting(head int64) bool {
	now := s.ledger.Now()
	grown, elapsed := head-s.lastHead, now.Sub(s.lastLook)
	s.lastHead, s.lastLook = head, now
	return time.Duration(grown)*time.Second > burstPerSecond*elapsed && elapsed < time.Minute
}

func (s *Service) indexBetween(ctx context.Context, after, until int64) error {
	events, err := s.rooms.TextsBetween(ctx, after, until)
	if err != nil {
		return err
	}
	slices.Reverse(events) // FTS5 flushes whenever rowids go down.
	var writes []store.Write
	err = s.rooms.EachBody(ctx, events, func(event *roomserver.Stored, body string) {
		terms := append(termsOf(units(body)), roomTerm(event.Envelope.Room), authorTerm(event.Actor.Author()))
		if event.Type == spec.MessageEdit {
			terms = append(terms, editTerm)
		}
		writes = append(writes, store.Exec(s.dialect.insert, event.Position, event.Room, s.dialect.document(event.Position, s.blind(terms))))
	})
	if err != nil {
		return err
	}
	if s.dialect.settle != "" && after/positionsPerSettle != until/positionsPerSettle {
		writes = append(writes, store.Exec(s.dialect.settle))
	}
	return s.index.Commit(ctx, append(writes, store.Exec(`UPDATE search_progress SET position = $1 WHERE position < $1`, until))...)
}
