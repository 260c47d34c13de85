package roomserver

import (
	"errors"
	"slices"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// Change is one actor's work on one room, within one command. It edits copies,
// so the sequencer's cache is untouched if the command or its commit fails.
type Change struct {
	*ledger.Tx
	Room rules.Room
	// Caller is nil when the actor is a workload.
	Caller *identity.Caller
	// Extension is for the feature that extends this kind of room to keep its own copies in.
	Extension any

	service *Service
	state   *roomState
	edited  map[spec.PersonID]rules.Member
	actor   spec.Actor
	last    spec.EventID // the latest event of this change
	// standingIn is set once an agent has taken its owner's place.
	standingIn bool
	// unwilling are this domain's own whom a state that is taken over has as members, though they never asked.
	unwilling []spec.PersonID
}

// Event is an event that is being decided.
type Event struct {
	*Change
	*draft
	Seq int64
	ID  spec.EventID
	// TargetEvent is set if the type needs a target, which the caller can see.
	TargetEvent *Stored
	// Person is the subject or, without one, the caller.
	Person identity.Person
	// Stamp is the provenance that goes into the envelope, as opposed to what was claimed.
	Stamp *spec.Provenance

	// Author is set in a Mirror, where there is no caller.
	Author spec.Actor
	// Queued is the log position at which it went into the outbox, in a room that is owned elsewhere.
	Queued int64

	enacted bool
	entry   *ledger.Entry
	stored  *Stored
	salt    []byte
}

// draft is a submission that has passed the checks which need no room.
type draft struct {
	spec.Submission
	// Parsed is what the type's Parse made of the content.
	Parsed       any
	eventType    *EventType
	mentions     []spec.PersonID
	mentionsRoom bool
	// Carried marks what waited in this domain's outbox until the room moved here. Its Forward has run.
	Carried bool
}

// ChangeAs starts a caller's change to a room.
func (s *Service) ChangeAs(tx *ledger.Tx, caller *identity.Caller, id spec.RoomID, action policy.Action) (*Change, error) {
	caller, err := s.directory.Current(tx, caller)
	if err != nil {
		return nil, err
	}
	state, err := s.state(tx, id)
	if errors.Is(err, store.ErrNoRows) || err == nil && state.room.State == spec.Deleted {
		tx.Record(missingRoom(caller, action, id))
		return nil, errNoSuchRoom
	} else if err != nil {
		return nil, err
	}
	return s.change(tx, state, caller), nil
}

func (s *Service) change(tx *ledger.Tx, state *roomState, caller *identity.Caller) *Change {
	return &Change{Tx: tx, Room: state.room, Caller: caller, service: s, state: state, actor: spec.Actor{
		Kind: caller.Kind(), Person: caller.Person.ID, Harness: caller.Harness.ID, Agent: caller.Agent(),
		Member: spec.MemberIDOf(state.room.ID, caller.Member.Address()),
	}}
}

// ChangeAsWorkload starts a change that the server makes because of parent.
func (s *Service) ChangeAsWorkload(tx *ledger.Tx, id spec.RoomID, workload, parent string) (*Change, error) {
	state, err := s.state(tx, id)
	if err != nil {
		return nil, err
	}
	return &Change{Tx: tx, Room: state.room, service: s, state: state, actor: workloadActor(workload, parent)}, nil
}

func workloadActor(workload, parent string) spec.Actor {
	return spec.Actor{Kind: spec.ActorWorkload, Workload: workload, Parent: parent}
}

// Remote reports whether the room is a copy of one that a partner owns.
func (c *Change) Remote() bool { return c.Room.OwnerDomain != c.service.domain() }

// missingRoom is recorded like the denial for a hidden room, so that the two take the same time.
func missingRoom(caller *identity.Caller, action policy.Action, id spec.RoomID) spec.AuditRecord {
	return spec.AuditRecord{Action: string(action), Person: caller.Person.ID, Harness: caller.Harness.ID, Resource: string(id), Reason: "There is no such room."}
}

// Member returns where a person stands with the room.
func (c *Change) Member(person spec.PersonID) (rules.Member, error) {
	if member, ok := c.edited[person]; ok {
		return member, nil
	}
	if member, ok := c.state.members[person]; ok {
		return member, nil
	}
	member, err := c.service.loadMember(c.Context(), c.Room.Number, person)
	if err == nil {
		c.state.members[person] = member
	}
	return member, err
}

// DB returns the database, for the queries of an event type's Apply.
func (c *Change) DB() *store.DB { return c.service.db }

// Submit decides one submission that the server makes in the caller's name.
func (c *Change) Submit(sent spec.Submission) (*Event, error) {
	d, err := c.service.newDraft(c.Room.Class, sent)
	if err != nil {
		return nil, err
	}
	return c.decide(d)
}

// Enact adds an event that follows from one already allowed, and so asks no policy.
// In a copy it asks the owner to, if the type is one that a home can vouch for.
func (c *Change) Enact(sent spec.Submission, because string) (*Event, error) {
	d, err := c.service.newDraft(c.Room.Class, sent)
	if err != nil {
		return nil, err
	}
	event := &Event{Change: c, draft: d, enacted: true}
	if err := event.findPerson(); err != nil {
		return nil, err
	}
	record := spec.AuditRecord{Action: string(sent.Type), Allowed: true, Reason: because}
	if c.Remote() && d.eventType.Vouched {
		return event, event.forward(record)
	}
	return event, event.sequence(record)
}

func (c *Change) decide(d *draft) (*Event, error) {
	event := &Event{Change: c, draft: d}
	record, err := event.authorize()
	if err != nil {
		return nil, err
	}
	if err := event.checkRoute(); err != nil {
		return nil, err
	}
	if !c.Room.Writable(c.Now()) && !d.eventType.WhileArchived {
		return nil, ErrArchived
	}
	if d.Target != "" {
		if event.TargetEvent == nil {
			return nil, errNoSuchEvent
		}
		if targetType := event.TargetEvent.Type; !slices.Contains(d.eventType.Targets, targetType) {
			return nil, spec.Errorf(spec.InvalidRequest, "%s cannot apply to an event of type %s", d.Type, targetType)
		}
	}
	if err := event.findPerson(); err != nil {
		return nil, err
	}
	if err := event.run(d.eventType.Prepare); err != nil {
		return nil, err
	}
	if c.Remote() {
		return event, event.forward(record)
	}
	if err := event.sequence(record); err != nil || !c.Caller.Guest {
		return event, err
	}
	return event, c.service.Federation.Introduce(event)
}

func (e *Event) findPerson() (err error) {
	if e.Subject != "" {
		e.Person, err = e.service.directory.Find(e.Context(), string(e.Subject))
	} else if e.Caller != nil {
		e.Person.Profile = e.Caller.Member
	}
	return err
}

// sequence seals the event, puts it on the chain and applies it.
func (e *Event) sequence(record spec.AuditRecord) error {
	domain, payload := e.service.ledger.Domain(), e.Payload()
	if e.Caller == nil && e.Room.Frozen(domain.Name) { // A revocation never waits for a transfer.
		e.Room.Ownership = e.Room.Thaw(domain.Name)
		e.Save()
	}
	if err := e.Room.Sequences(domain.Name); err != nil {
		return err
	}
	actor, origin, chosenSalt := e.attribution()
	sealed, salt, digest := e.state.key.SealSalted(payload, chosenSalt)
	envelope := &spec.Envelope{
		Version: spec.Version, Domain: domain.Name, Incarnation: domain.Incarnation,
		Room: e.Room.ID, OwnerEpoch: e.Room.OwnerEpoch, MembershipEpoch: e.Room.MembershipEpoch, Class: e.Room.Class,
		Type: e.Type, Actor: actor, Origin: origin, Key: e.Key, Digest: digest, TimeMS: e.Now().UnixMilli(),
		Refs: e.Refs, Mentions: e.mentions, MentionsRoom: e.mentionsRoom, Provenance: e.Stamp,
	}
	record.Person, record.Harness, record.Resource, record.RoomRevision = "", "", "", e.Room.Revision
	e.salt, e.entry = salt, &ledger.Entry{
		Record: record, Room: e.Room.Number, RoomID: e.Room.ID, OwnerEpoch: e.Room.OwnerEpoch,
		Type: e.Type, Person: actor.Author(), Envelope: spec.MustEncode(envelope), Sealed: sealed,
	}
	if e.eventType.Withheld {
		e.entry.Hidden = ledger.Withheld
	}
	if err := e.Append(e.entry); err != nil {
		return err
	}
	e.Seq, e.ID = e.entry.Seq, spec.EventIDOf(domain.Name, e.entry.Seq, e.entry.Link)
	if e.Type.InCustody() { // Only these are asked for, and a message is spared the allocation.
		e.stored = &Stored{Envelope: envelope, ID: e.ID, Room: e.Room.Number, Seq: e.Seq}
	}
	if !e.eventType.Reread {
		live := eventOf(envelope, e.Seq, e.ID)
		live.Content = payload
		withhold(&live, envelope)
		if actor.Harness != "" {
			live.Sender = e.Caller.Sender()
		}
		if e.Subject != "" {
			live.SubjectProfile = &e.Person.Profile
		}
		e.entry.Live = &live
	}
	e.last = e.ID
	return e.eventType.Apply(e)
}

// attribution keeps a guest's name off anything that they did not sign.
func (e *Event) attribution() (actor spec.Actor, origin *spec.Origin, salt []byte) {
	switch {
	case e.actor.Kind != spec.ActorGuest:
		return e.actor, nil, nil
	case e.Origin != nil:
		return e.actor, e.Origin, e.Salt
	case e.last != "":
		return workloadActor("guests", string(e.last)), nil, nil
	}
	return workloadActor("guests", AuditParent(e.Tx)), nil, nil
}

// Save stores what the command did to Room without an event.
func (c *Change) Save() { updateRoom(c.Tx, c.Room) }

// SaveRoom stores what the event did to Room.
func (e *Event) SaveRoom() {
	e.Room.Revision = e.Seq
	e.Save()
}
