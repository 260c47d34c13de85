package roomserver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// Arrival is one entry of a page that a room's owner has relayed, and that has been verified.
type Arrival struct {
	spec.ChainEntry
	Link spec.Hash
	// Durable says in which state its own signature, if it has one, was made.
	Durable bool
	// Envelope has this domain's IDs. It is nil for an entry that is only a hash.
	Envelope       *spec.Envelope
	Sender         spec.Sender
	SubjectProfile *spec.Profile

	draft *draft
}

// Parse holds an arrival to the rules of its type, outside the sequencer. An event of
// a type that this server does not know is kept, and has no effect.
func (s *Service) Parse(a *Arrival) (err error) {
	if a.Envelope == nil {
		return nil
	}
	envelope := a.Envelope
	a.draft = &draft{
		Submission: spec.Submission{Type: envelope.Type, Key: envelope.Key, Refs: envelope.Refs, Content: a.Payload},
		eventType:  cmp.Or(s.types[envelope.Type], &EventType{}), mentions: envelope.Mentions, mentionsRoom: envelope.MentionsRoom,
	}
	switch known := a.draft.eventType.Name != ""; {
	case spec.CheckLine("", string(envelope.Type)+envelope.Key, 400) != nil, a.Deleted && a.Payload != nil, len(a.Payload) > spec.MaxRequestBytes:
		return spec.Errorf(spec.InvalidRequest, "the event at seq %d is malformed", a.Seq)
	case known && !a.Deleted && !a.draft.eventType.Withheld && !envelope.Type.InCustody() && (a.Withheld || a.Payload == nil):
		return spec.Errorf(spec.InvalidRequest, "the %s at seq %d lacks its content", envelope.Type, a.Seq)
	case known && a.Payload != nil:
		a.draft.Parsed, err = a.draft.eventType.parse(spec.ClassOf(envelope.Room), a.draft.Submission)
	case a.Payload != nil && !a.draft.Content.IsValid():
		return spec.Errorf(spec.MalformedJSON, "the content at seq %d is not JSON", a.Seq)
	}
	return err
}

func (a *Arrival) once() []byte {
	if e := a.Envelope; e != nil && e.Actor.Member != "" && e.Key != "" && e.Type != spec.RoomCreate {
		return onceKey(e.Actor.Member, e.Type, e.Key)
	}
	return nil
}

// DropRepeats leaves only the hash of each event that the copy or the page has at another seq, and returns their seqs.
func (s *Service) DropRepeats(ctx context.Context, page []*Arrival) (dropped []int64, err error) {
	inPage := map[string]bool{}
	for _, a := range page {
		once := a.once()
		if once == nil {
			continue
		}
		held, err := store.One(ctx, s.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM log WHERE once = $1 AND seq <> $2)`, once, a.Seq)
		if err != nil {
			return nil, err
		} else if held || inPage[string(once)] {
			*a, dropped = Arrival{ChainEntry: spec.ChainEntry{Seq: a.Seq, EnvelopeHash: a.EnvelopeHash}, Link: a.Link}, append(dropped, a.Seq)
		}
		inPage[string(once)] = true
	}
	return dropped, nil
}

// ForkError says that a page contradicts what a copy holds.
type ForkError struct {
	Seq           int64
	Held, Claimed spec.Hash
}

func (e *ForkError) Error() string { return fmt.Sprintf("two different events at seq %d", e.Seq) }

// CheckLinks returns a [ForkError] if a room has another link at any of the seqs.
func (s *Service) CheckLinks(ctx context.Context, room spec.RoomID, links map[int64]spec.Hash) error {
	seqs := slices.Sorted(maps.Keys(links))
	if len(seqs) == 0 {
		return nil
	}
	// Given only the list, PostgreSQL reads all of a room that it expects to be small.
	return s.db.Each(ctx, `SELECT seq, link FROM log WHERE room = (SELECT number FROM rooms WHERE id = $1) AND seq = ANY($2) AND seq BETWEEN $3 AND $4`,
		[]any{room, seqs, seqs[0], seqs[len(seqs)-1]}, func(row store.Row) error {
			var fork ForkError
			var link []byte
			err := row.Scan(&fork.Seq, &link)
			copy(fork.Held[:], link)
			if fork.Claimed = links[fork.Seq]; err == nil && fork.Held != fork.Claimed {
				return &fork
			}
			return err
		})
}

// Receive adds to a copy those of a page's events that it lacks. The head is what the last one's signature is of.
func (c *Change) Receive(previous spec.Hash, page []*Arrival, head spec.RoomHead, signature []byte) error {
	first, last := page[0].Seq, page[len(page)-1]
	stored, err := c.service.loadRange(c.Context(), c.Room.Number, first-1, last.Seq+1)
	if err != nil {
		return err
	}
	held := map[int64]*Stored{}
	for _, event := range stored {
		held[event.Seq] = event
	}
	if err := checkAgainst(held, previous, page); err != nil {
		return err
	}
	redated, err := c.redate(page, held)
	if err != nil {
		return err
	}
	for _, arrival := range page {
		reading, known := copied{SentMS: redated[arrival.Seq], Durable: arrival.Durable}, held[arrival.Seq]
		if arrival.Seq == first || known != nil {
			reading.Previous = previous
		}
		entry := &ledger.Entry{Signature: arrival.Signature}
		if arrival == last && entry.Signature == nil {
			reading.Head, entry.Signature = head, signature
		} else if known != nil && entry.Signature == nil && known.signature != nil {
			reading.Head, entry.Signature = known.SignedHead()
		}
		previous = arrival.Link
		if known != nil && (!known.OnlyHash() || arrival.Envelope == nil) {
			c.fill(known, arrival.ChainEntry)
			continue
		} else if known != nil {
			c.Vacate(c.Room.Number, arrival.Seq)
		}
		if err := c.copy(arrival, entry, reading, held); err != nil {
			return err
		}
	}
	return nil
}

func checkAgainst(held map[int64]*Stored, previous spec.Hash, page []*Arrival) error {
	for _, arrival := range page {
		if event := held[arrival.Seq]; event != nil && event.link != arrival.Link {
			return &ForkError{Seq: arrival.Seq, Held: event.link, Claimed: arrival.Link}
		}
	}
	last := page[len(page)-1]
	if before := held[page[0].Seq-1]; before != nil && before.link != previous {
		return &ForkError{Seq: before.Seq, Held: before.link, Claimed: previous}
	}
	if after := held[last.Seq+1]; after != nil {
		if link := spec.Link(last.Link, after.Seq, after.EnvelopeHash()); link != after.link {
			return &ForkError{Seq: after.Seq, Held: after.link, Claimed: link}
		}
	}
	return nil
}

// Fill gives held events the payloads that were withheld when they arrived.
func (c *Change) Fill(entries []spec.ChainEntry) error {
	for _, entry := range entries {
		held, err := c.service.loadRange(c.Context(), c.Room.Number, entry.Seq, entry.Seq)
		if err != nil {
			return err
		}
		if len(held) > 0 && held[0].EnvelopeHash() == entry.EnvelopeHash {
			c.fill(held[0], entry)
		}
	}
	return nil
}

func (c *Change) fill(held *Stored, entry spec.ChainEntry) {
	if held.hidden == ledger.Withheld && held.sealed.Secret == nil && entry.Payload != nil {
		sealed, _, _ := c.state.key.SealSalted(entry.Payload, entry.Salt)
		c.Write(`UPDATE log SET hidden = $2, secret = $3, payload = $4 WHERE position = $1`, held.Position, int64(hiddenOf(entry)), sealed.Secret, sealed.Ciphertext)
		c.applyQuarantine()
	}
}

func hiddenOf(entry spec.ChainEntry) ledger.Hidden {
	switch {
	case entry.Deleted:
		return ledger.Deleted
	case entry.Withheld, entry.Payload == nil:
		return ledger.Withheld
	}
	return 0
}

// copy adds one event, and notes it in known for those that refer to it.
func (c *Change) copy(a *Arrival, entry *ledger.Entry, reading copied, known map[int64]*Stored) error {
	entry.Record = spec.AuditRecord{Action: "relay.receive", Allowed: true, Resource: string(c.Room.ID)}
	entry.Room, entry.RoomID, entry.Seq, entry.Link, entry.Hidden = c.Room.Number, c.Room.ID, a.Seq, a.Link, hiddenOf(a.ChainEntry)
	envelope := a.Envelope
	if envelope == nil {
		reading.Hash = a.EnvelopeHash
		entry.Copied = spec.MustEncode(&reading)
		return c.Copy(entry)
	}
	actor := envelope.Actor
	reading.Person, reading.Agent, reading.Harness, reading.Subject, reading.Mentions = actor.Person, actor.Agent, actor.Harness, envelope.Subject, envelope.Mentions
	entry.Record.Person, entry.Type, entry.Person = actor.Person, envelope.Type, actor.Author()
	entry.Envelope, entry.Copied = a.ChainEntry.Envelope, spec.MustEncode(&reading)
	if a.Payload != nil {
		entry.Sealed, _, _ = c.state.key.SealSalted(a.Payload, a.Salt)
	}
	entry.Once = a.once() // So a retry finds it, whoever owns the room by then.
	if err := c.Copy(entry); err != nil {
		return err
	}
	event := &Event{Change: c, draft: a.draft, Seq: a.Seq, ID: spec.EventIDOf(envelope.Domain, a.Seq, a.Link), Stamp: envelope.Provenance, Author: actor, entry: entry}
	event.Person.Profile = *cmp.Or(a.SubjectProfile, &spec.Profile{PersonID: a.Sender.PersonID, Handle: a.Sender.Handle, Name: a.Sender.Name})
	known[a.Seq] = &Stored{Envelope: envelope, ID: event.ID, Room: c.Room.Number, Seq: a.Seq, hidden: entry.Hidden, raw: entry.Envelope}
	event.stored = known[a.Seq]
	if !a.draft.eventType.Reread && !a.Deleted {
		live := eventOf(envelope, a.Seq, event.ID)
		if live.Content, live.SubjectProfile = a.Payload, a.SubjectProfile; actor.Harness != "" {
			live.Sender = c.service.attribute(a.Sender, &live)
		}
		withhold(&live, envelope)
		entry.Live = &live
	}
	if isMembership(envelope.Type) {
		c.Changed(string(event.Person.PersonID)) // Their seat may have come before, and left them no longer listening.
	}
	return event.mirror(known)
}

func (e *Event) mirror(known map[int64]*Stored) (err error) {
	if e.eventType.Targets == nil {
		return e.run(e.eventType.Mirror)
	}
	if e.TargetEvent = known[e.Target.Seq()]; e.TargetEvent == nil {
		if e.TargetEvent, err = e.committedEvent(e.Target); spec.CodeOf(err) == spec.NotFound {
			return nil
		} else if err != nil {
			return err
		}
	}
	switch target := e.TargetEvent; {
	case target.OnlyHash():
		return nil
	case target.ID != e.Target || target.Seq >= e.Seq || !slices.Contains(e.eventType.Targets, target.Type):
		return spec.Errorf(spec.InvalidRequest, "the %s at seq %d cannot apply to its target", e.Type, e.Seq)
	case e.Type == spec.MessageEdit && target.Actor.Member != e.Author.Member:
		return spec.Errorf(spec.ForgedSender, "the edit at seq %d is not by the message's author", e.Seq)
	}
	return e.run(e.eventType.Mirror)
}

// Lacks returns the start of the first of the ranges in which the copy has a hole, up to a seq, or 0.
func (c *Change) Lacks(ranges []rules.Interval, until int64) (int64, error) {
	for _, r := range within(ranges, 1, until) {
		held, err := store.One(c.Context(), c.DB(), store.Value[int64], `SELECT count(*) FROM log WHERE room = $1 AND seq BETWEEN $2 AND $3`, c.Room.Number, r.From, r.Until)
		if err != nil || held <= r.Until-r.From {
			return r.From, err
		}
	}
	return 0, nil
}

// Expects returns the first seq in a range that one of this domain's members is to see, or 0.
func (c *Change) Expects(from, until int64) (int64, error) {
	roster, err := c.Roster()
	var visible []rules.Interval
	for _, member := range roster {
		if member.Membership == spec.Joined && spec.DomainOf(member.Person) == c.service.domain() {
			visible = append(visible, member.Visible()...)
		}
	}
	if expected := within(rules.Merge(visible), from, until); len(expected) > 0 {
		return expected[0].From, err
	}
	return 0, err
}
