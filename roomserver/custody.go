package roomserver

import (
	"context"
	"errors"

	"parley/internal/identity"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// What tasks need of rooms. No view opens an event that is in custody: its content
// leaves only through [Change.Unseal], in a command that records the disclosure.

// taskKey is here, and not with the other task events, so that every class of room guards it like a message.
var taskKey = EventType{
	Name: spec.TaskKey, Apply: func(*Event) error { return nil },
	Parse: func([]byte) (any, error) { // A ciphertext does not come here.
		return nil, spec.Errorf(spec.InvalidRequest, "only a task in an encrypted room has a key")
	},
}

// withhold makes an event what a generic read may show of it.
func withhold(event *spec.Event, envelope *spec.Envelope) {
	if envelope.Type.InCustody() {
		event.Content, event.Withheld, event.PayloadAccess, event.Digest = nil, true, spec.TaskGrantRequired, envelope.Digest
	}
}

// Unseal returns an event's content and salt, or nil if this domain does not hold them.
func (c *Change) Unseal(id spec.EventID) (content, salt []byte, err error) {
	stored, err := c.committedEvent(id)
	switch {
	case errors.Is(err, errNoSuchEvent):
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	case stored.Quarantined():
		return nil, nil, ErrQuarantined
	case stored.hidden != 0 || stored.sealed.Secret == nil:
		return nil, nil, nil
	}
	return c.state.key.Open(stored.sealed, stored.Digest)
}

// Recorded returns an event of the room, whoever may see it.
func (c *Change) Recorded(id spec.EventID) (*Stored, error) { return c.committedEvent(id) }

// Sibling returns the event of another type that the sender submitted with the same idempotency key.
func (e *Event) Sibling(eventType spec.EventType) (*Stored, error) {
	stored, err := store.One(e.Context(), e.DB(), scanStored, selectEnvelopes+`WHERE once = $1`, onceKey(e.actor.Member, eventType, e.Key))
	if errors.Is(err, store.ErrNoRows) {
		return nil, errNoSuchEvent
	}
	return stored, err
}

// Stored returns an event in custody as a later command would load it, without its content.
func (e *Event) Stored() *Stored { return e.stored }

// Follow ties an event to a leader, along with which it is then deleted, expired and held.
func (c *Change) Follow(leader, seq int64) {
	c.Write(insertRelationOnce, c.Room.Number, relationFollower, leader, seq)
}

// Followers returns, in order, the events of one type that follow a leader.
func (c *Change) Followers(leader int64, eventType spec.EventType) ([]spec.Event, error) {
	return c.service.followers(c.Context(), c.state.key, c.Room.Number, rules.Interval{From: leader, Until: rules.Forever}, eventType)
}

// Followers is [Change.Followers] for a leader that the reader can see, as of the view.
func (v *View) Followers(ctx context.Context, leader *Stored, eventType spec.EventType) ([]spec.Event, error) {
	key, err := v.Key()
	if err != nil || v.Sees(leader.fact()) == rules.Nothing {
		return nil, err
	}
	return v.service.followers(ctx, key, v.Room.Number, rules.Interval{From: leader.Seq, Until: v.AsOf}, eventType)
}

const whereFollower = `WHERE room = $1 AND seq IN (SELECT seq FROM relations WHERE room = $1 AND kind = 'follower' AND target = $2) AND type = $3`

// followers takes those of the event at the start of seqs.
func (s *Service) followers(ctx context.Context, key *keys.Room, room int64, seqs rules.Interval, eventType spec.EventType) ([]spec.Event, error) {
	return store.List(ctx, s.db, func(row store.Row) (event spec.Event, err error) {
		stored, err := scanStored(row)
		if err != nil {
			return event, err
		}
		event = eventOf(stored.Envelope, stored.Seq, stored.ID)
		event.Content, _, err = key.Open(stored.sealed, stored.Digest)
		withhold(&event, stored.Envelope)
		return event, err
	}, selectStored+whereFollower+` AND hidden <> $4 AND secret IS NOT NULL AND seq <= $5 ORDER BY seq`, room, seqs.From, eventType, int64(ledger.Deleted), seqs.Until)
}

// Follower returns the first event of a type that follows a leader, or nil. It has its payload if the holds cover it.
func (h *HeldView) Follower(ctx context.Context, leader int64, eventType spec.EventType) (*Evidence, error) {
	seq, err := store.One(ctx, h.view.service.db, store.Value[int64], `SELECT coalesce(min(seq), 0) FROM log `+whereFollower, h.Number(), leader, eventType)
	if seq == 0 {
		return nil, err
	}
	page, err := h.Read(ctx, rules.Interval{From: seq, Until: seq})
	if err != nil {
		return nil, err
	}
	return &page[0], nil
}

// AsWorkload continues a change in the server's own name, because of parent.
func (c *Change) AsWorkload(workload, parent string) *Change {
	as := *c
	as.Caller, as.actor, as.last = nil, workloadActor(workload, parent), ""
	return &as
}

// StandIn says whether an agent, which may not have joined a room, takes its owner's place there for one action.
type StandIn func(ctx context.Context, agent *identity.Caller, room spec.RoomID, joined bool, action policy.Action) (bool, error)

// standsIn never lets an agent past a ban, nor into a room whose keys it lacks.
func (s *Service) standsIn(ctx context.Context, caller *identity.Caller, room spec.RoomID, own rules.Member, action policy.Action) (bool, error) {
	if s.StandIn == nil || caller.Agent() == "" || own.Membership == spec.Banned || own.Membership != spec.Joined && room.Encrypted() {
		return false, nil
	}
	return s.StandIn(ctx, caller, room, own.Membership == spec.Joined, action)
}

// place returns the membership by which the caller's action is judged, and from then on what they see.
func (c *Change) place(action policy.Action) (rules.Member, error) {
	own, err := c.Member(c.Caller.Member.PersonID)
	if err != nil {
		return own, err
	}
	if stands, err := c.service.standsIn(c.Context(), c.Caller, c.Room.ID, own, action); err != nil || !stands {
		return own, err
	}
	c.standingIn = true
	return c.Member(c.Caller.Person.ID)
}

// ViewTo returns the view from which the caller would take an action, if policy allows it.
func (s *Service) ViewTo(ctx context.Context, caller *identity.Caller, id spec.RoomID, action policy.Action) (*View, error) {
	view, err := s.Peek(ctx, caller, id)
	stands := false
	if view != nil {
		stands, err = s.standsIn(ctx, caller, id, view.Member, action)
	}
	if stands {
		view, err = s.Peek(ctx, InOwnersPlace(caller), id)
	}
	if err != nil {
		return nil, err
	}
	return view, s.require(ctx, caller, action, id, view)
}

// InOwnersPlace returns an agent's harness with its owner's memberships.
func InOwnersPlace(caller *identity.Caller) *identity.Caller {
	owner := *caller
	owner.Member = spec.Profile{PersonID: caller.Person.ID, Handle: caller.Person.Handle, Name: caller.Name}
	return &owner
}
