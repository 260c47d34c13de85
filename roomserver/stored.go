package roomserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// Stored is an event as the log holds it. Its payload opens only through a [View].
// In a copy, the envelope's IDs of people and harnesses are this domain's, and not those in its bytes.
type Stored struct {
	*spec.Envelope
	ID                  spec.EventID
	Position, Room, Seq int64

	hidden    ledger.Hidden
	editBytes int64
	link      spec.Hash
	signature []byte
	durable   int64 // 1 if this domain took it as durable
	loggedMS  int64
	raw       []byte
	sealed    keys.Sealed
	copied    *copied
}

// copied is how this domain reads an event that another sequenced.
type copied struct {
	Person   spec.PersonID   `json:"p,omitzero"`
	Agent    spec.PersonID   `json:"a,omitzero"`
	Harness  spec.HarnessID  `json:"h,omitzero"`
	Subject  spec.PersonID   `json:"s,omitzero"`
	Mentions []spec.PersonID `json:"m,omitempty"`
	// Hash stands for the envelope of an event that none of this domain's members may see.
	Hash spec.Hash `json:"hash,omitzero"`
	// Previous is kept where the event before may be missing.
	Previous spec.Hash `json:"previous,omitzero"`
	// SentMS is the time that holds go by, if the envelope's is out of order.
	SentMS int64 `json:"sent,omitzero"`
	// Head is what the row's signature is of, if the envelope does not say.
	Head spec.RoomHead `json:"head,omitzero"`
	// Durable is what the owner signed, if there is no Head.
	Durable bool `json:"durable,omitzero"`
}

func (c *copied) translate(envelope *spec.Envelope) {
	envelope.Actor.Person, envelope.Actor.Agent, envelope.Actor.Harness = c.Person, c.Agent, c.Harness
	envelope.Subject, envelope.Mentions = c.Subject, c.Mentions
}

// OnlyHash reports whether this is a copy's placeholder, whose envelope is empty.
func (e *Stored) OnlyHash() bool { return e.raw == nil }

// EnvelopeHash returns what stands for the event in the chain.
func (e *Stored) EnvelopeHash() spec.Hash {
	if e.OnlyHash() {
		return e.copied.Hash
	}
	return spec.EnvelopeHash(e.raw)
}

// Link returns the chain's link at this event.
func (e *Stored) Link() spec.Hash { return e.link }

// SignedHead returns the statement that ends at this event. Most have no signature of their own.
func (e *Stored) SignedHead() (head spec.RoomHead, signature []byte) {
	switch {
	case e.copied == nil:
		return e.Head(e.Seq, e.link, e.state()), e.signature
	case e.copied.Head.Seq != 0:
		return e.copied.Head, e.signature
	}
	return e.Head(e.Seq, e.link, spec.AcceptedIf(e.copied.Durable)), e.signature
}

// state is how this domain took the event, whatever it promises now.
func (e *Stored) state() spec.Acceptance { return spec.AcceptedIf(e.durable == 1) }

// HasPayload reports whether this domain stores the event's content.
func (e *Stored) HasPayload() bool { return e.sealed.Secret != nil }

// Deleted reports whether the event's content is gone, or about to be.
func (e *Stored) Deleted() bool { return e.hidden == ledger.Deleted }

func (e *Stored) fact() rules.Fact {
	return rules.Fact{
		Seq: e.Seq, TargetSeq: e.Target.Seq(), Author: e.Actor.Author(), Deleted: e.Deleted(), Withheld: e.hidden == ledger.Withheld, Unknown: e.OnlyHash(),
		InCustody: e.Type.InCustody(), Quarantined: e.Quarantined() && isWords(e.Type),
	}
}

// Size is about how many bytes the event takes to send.
func (e *Stored) Size() int { return len(e.raw) + max(len(e.sealed.Ciphertext), int(e.editBytes)) }

const selectStored = `SELECT position, room, seq, hidden, edit_bytes, link, signature, envelope, secret, payload, copied, durable, time FROM log `

func scanStored(row store.Row) (*Stored, error) {
	var e Stored
	var link, reading []byte
	err := row.Scan(&e.Position, &e.Room, &e.Seq, (*int64)(&e.hidden), &e.editBytes, &link, &e.signature, &e.raw, &e.sealed.Secret, &e.sealed.Ciphertext, &reading, &e.durable, &e.loggedMS)
	if err != nil {
		return nil, err
	}
	switch e.Envelope = new(spec.Envelope); {
	case e.raw == nil:
	case reading == nil:
		err = spec.DecodeStored(e.raw, e.Envelope)
	default:
		e.Envelope, err = spec.ParseEnvelope(e.raw)
	}
	if err == nil && reading != nil {
		e.copied = new(copied)
		err = json.Unmarshal(reading, e.copied)
		e.copied.translate(e.Envelope)
	}
	if err != nil {
		// Not wrapped: it is the store that is at fault, not the caller's request.
		return nil, fmt.Errorf("log position %d: %s", e.Position, err.Error())
	}
	copy(e.link[:], link)
	e.ID = spec.EventIDOf(e.Domain, e.Seq, e.link)
	return &e, nil
}

func (s *Service) loadRange(ctx context.Context, room, from, until int64) ([]*Stored, error) {
	return store.List(ctx, s.db, scanStored, selectStored+`WHERE room = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`, room, from, until)
}

// leastToHalve is the fewest events that are worth a second query.
const leastToHalve = 32

// loadHalves is loadRange as two queries at once. A room's events lie scattered
// through the log, and one query waits for the disk once for each that is not cached.
func (s *Service) loadHalves(ctx context.Context, room, from, until int64) ([]*Stored, error) {
	if until-from+1 < leastToHalve {
		return s.loadRange(ctx, room, from, until)
	}
	middle := from + (until-from)/2
	var later []*Stored
	var other errgroup.Group
	other.Go(func() (err error) {
		later, err = s.loadRange(ctx, room, middle+1, until)
		return err
	})
	earlier, err := s.loadRange(ctx, room, from, middle)
	if err = cmp.Or(err, other.Wait()); err != nil {
		return nil, err
	}
	return append(earlier, later...), nil
}

func (s *Service) loadByID(ctx context.Context, room int64, id spec.EventID) (*Stored, error) {
	events, err := s.loadRange(ctx, room, id.Seq(), id.Seq())
	if err != nil {
		return nil, err
	}
	if len(events) == 0 || events[0].ID != id || events[0].OnlyHash() {
		return nil, errNoSuchEvent
	}
	return events[0], nil
}

// linkBefore returns the link that an event extends.
func (s *Service) linkBefore(ctx context.Context, event *Stored) (link spec.Hash, err error) {
	if event.copied != nil {
		link = event.copied.Previous
	}
	return link, s.db.Each(ctx, `SELECT link FROM log WHERE room = $1 AND seq = $2`, []any{event.Room, event.Seq - 1}, func(row store.Row) error {
		stored, err := store.Value[[]byte](row)
		copy(link[:], stored)
		return err
	})
}

// untilSigned loads the events after one, up to the first whose signature covers it.
func (s *Service) untilSigned(ctx context.Context, event *Stored) ([]*Stored, error) {
	if event.signature != nil {
		return nil, nil
	}
	run, err := store.List(ctx, s.db, scanStored, selectStored+`
		WHERE room = $1 AND seq > $2 AND seq <= (SELECT seq FROM log WHERE room = $1 AND seq > $2 AND signature IS NOT NULL ORDER BY seq LIMIT 1)
		ORDER BY seq`, event.Room, event.Seq)
	if err == nil && len(run) == 0 {
		err = fmt.Errorf("no signature covers seq %d of room %d", event.Seq, event.Room)
	}
	return run, err
}

// atSeqs picks from the log the events of room $1 at the seqs $2. Given "seq = ANY($2)",
// PostgreSQL reads all of a room that it expects to be small.
const atSeqs = `WHERE position = ANY(ARRAY(SELECT (SELECT position FROM log WHERE room = $1 AND seq = value) FROM unnest($2::bigint[]) value)) `

// loadChunk bounds how far one query can overshoot [spec.MaxPageBytes].
const loadChunk = 128

// loadSeqs loads events by seq, which must be ascending or descending, in that
// order, and without deleted payloads. It stops early once it has maxBytes.
func (s *Service) loadSeqs(ctx context.Context, room int64, seqs []int64, maxBytes int) (events []*Stored, err error) {
	for chunk := range slices.Chunk(seqs, loadChunk) {
		first, last := chunk[0], chunk[len(chunk)-1]
		var loaded []*Stored
		if low, high := min(first, last), max(first, last); high-low+1 == int64(len(chunk)) {
			loaded, err = s.loadHalves(ctx, room, low, high)
		} else {
			loaded, err = store.List(ctx, s.db, scanStored, selectStored+atSeqs, room, chunk)
			slices.SortFunc(loaded, func(a, b *Stored) int { return cmp.Compare(a.Seq, b.Seq) })
		}
		if err != nil {
			return nil, err
		}
		if first > last {
			slices.Reverse(loaded)
		}
		for _, event := range loaded {
			if event.Deleted() { // Or where a page ends would tell of a hold.
				event.sealed = keys.Sealed{}
			}
			events = append(events, event)
			if maxBytes -= event.Size(); maxBytes <= 0 {
				return events, nil
			}
		}
	}
	return events, nil
}

// eventOf returns all of an event that its envelope says.
func eventOf(envelope *spec.Envelope, seq int64, id spec.EventID) spec.Event {
	return spec.Event{
		EventID: id, RoomID: envelope.Room, Seq: seq, Type: envelope.Type, Time: spec.TimeOf(envelope.TimeMS),
		Sender: spec.Sender{Kind: envelope.Actor.Kind, Name: cmp.Or(envelope.Actor.Workload, envelope.Actor.Peer)},
		Key:    envelope.Key, Refs: envelope.Refs, Mentions: envelope.Mentions, MentionsRoom: envelope.MentionsRoom, Provenance: envelope.Provenance,
	}
}
