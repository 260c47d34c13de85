package roomserver

import (
	"slices"

	"parley/internal/identity"
	"parley/internal/policy"
	"parley/roomserver/rules"
	"parley/spec"
)

func (s *Service) question(action policy.Action, room *rules.Room, member rules.Member) policy.Question {
	return policy.Question{
		Action:     action,
		Room:       policy.Room{ID: room.ID, Name: room.Name, Kind: room.Kind, Visibility: room.Visibility, Class: room.Class, Owner: room.OwnerDomain},
		Membership: member.Membership, Role: member.Role, Guest: room.OwnerDomain != s.domain(),
	}
}

// refusal explains a denial only to someone who may know that the room exists.
func (s *Service) refusal(caller *identity.Caller, room *rules.Room, member rules.Member, denial spec.AuditRecord) error {
	if !s.directory.Allows(caller, s.question(policy.SeeRoom, room, member)) {
		return errNoSuchRoom
	}
	refused := identity.Refusal(denial)
	if member.Membership == spec.Waiting {
		return spec.Errorf(spec.CodeOf(refused), "you are in the meeting's lobby, and have not been admitted yet")
	}
	return refused
}

// authorize gathers the facts of the event, and asks policy.
func (e *Event) authorize() (record spec.AuditRecord, err error) {
	member, err := e.place(policy.Action(e.Type))
	if err != nil {
		return record, err
	}
	asked := e.service.question(policy.Action(e.Type), &e.Room, member)
	if e.Target != "" && member.Membership == spec.Joined {
		if e.TargetEvent, err = e.VisibleEvent(e.Target); err != nil {
			return record, err
		}
		// People can take back what their agents said, but not put words in their mouths.
		author := e.TargetEvent.Actor
		asked.Own = author.Author() == member.Person || author.Person == member.Person && e.Type == spec.MessageDelete
	}
	if e.Subject != "" {
		subject, err := e.Member(e.Subject)
		if err != nil {
			return record, err
		}
		asked.SubjectRole, asked.Own = subject.Role, e.Subject == member.Person
	}
	return e.ask(asked, member)
}

// Authorize decides an action in the room that is not an event. It records a
// denial itself. On allow, the command completes the record and commits it.
func (c *Change) Authorize(action policy.Action) (spec.AuditRecord, error) {
	return c.AuthorizeWith(action, "", false)
}

// AuthorizeWith is [Change.Authorize] for an action that concerns a partner, or for which the caller may be named.
func (c *Change) AuthorizeWith(action policy.Action, partner string, named bool) (spec.AuditRecord, error) {
	asked, member, err := c.question(action, partner)
	if err != nil {
		return spec.AuditRecord{}, err
	}
	asked.Own = named
	return c.ask(asked, member)
}

// Allows asks policy whether a member may do something about a partner, and records nothing.
func (c *Change) Allows(caller *identity.Caller, action policy.Action, partner string) (bool, error) {
	as := *c
	as.Caller = caller
	asked, _, err := as.question(action, partner)
	return err == nil && c.service.directory.Allows(caller, asked), err
}

func (c *Change) question(action policy.Action, partner string) (policy.Question, rules.Member, error) {
	member, err := c.place(action)
	asked := c.service.question(action, &c.Room, member)
	// Taking a room over is the home's own business, though the room is not its own yet.
	asked.Partner, asked.Guest = partner, asked.Guest && !slices.Contains(homeActions, action)
	return asked, member, err
}

var homeActions = []policy.Action{policy.GovernRoom, policy.AcceptTransfer, policy.SucceedRoom}

func (c *Change) ask(asked policy.Question, member rules.Member) (spec.AuditRecord, error) {
	record, err := c.service.directory.DecideIn(c.Tx, c.Caller, asked)
	if err != nil {
		return record, err
	}
	if record.RoomRevision = c.Room.Revision; !record.Allowed {
		c.Record(record)
		return record, c.service.refusal(c.Caller, &c.Room, member, record)
	}
	return record, nil
}

// committedEvent loads an event of the room. An ID cannot be known before its
// commit, so the batch need not be searched.
func (c *Change) committedEvent(id spec.EventID) (*Stored, error) {
	return c.service.loadByID(c.Context(), c.Room.Number, id)
}

// ContentOf returns an event's content for the server to say again, or nil if this domain does not hold it.
func (c *Change) ContentOf(id spec.EventID) ([]byte, error) {
	content, _, err := c.Unseal(id)
	return content, err
}

// VisibleEvent loads an event of the room that the caller may see.
func (c *Change) VisibleEvent(id spec.EventID) (*Stored, error) {
	stored, err := c.committedEvent(id)
	if err == nil {
		err = c.checkSight(stored.fact())
	}
	if err != nil {
		return nil, err
	}
	return stored, nil
}

// checkSight answers as for a missing event if the caller may see nothing of this one.
func (c *Change) checkSight(event rules.Fact) error {
	seer := c.Caller.Member.PersonID
	if c.standingIn {
		seer = c.Caller.Person.ID
	}
	member, err := c.Member(seer)
	if err != nil {
		return err
	}
	reader := c.service.reader(c.Caller, c.Room, member, rules.Forever)
	if reader.Sees(event) == rules.Nothing {
		return errNoSuchEvent
	}
	return nil
}

func (s *Service) reader(caller *identity.Caller, room rules.Room, member rules.Member, asOf int64) rules.Reader {
	reader := rules.Reader{Member: member, AsOf: asOf, Permitted: s.directory.Allows(caller, s.question(policy.ReadRoom, &room, member))}
	if reader.SeesQuarantined = room.Class != spec.Managed; room.State == spec.Deleted {
		reader.DeletedAt = room.Revision
	}
	return reader
}
