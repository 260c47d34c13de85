package authority

import (
	"cmp"
	"context"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/roomserver"
	"parley/spec"
)

// A seat is a grant on a room. An agent is in a room exactly while it holds one there, and
// it holds one only while its owner is in the room. So it never sees more than they do.

// Allow gives the caller's agent a grant in a room, with a fresh budget.
func (s *Service) Allow(ctx context.Context, caller *identity.Caller, in *spec.ToAgent[spec.Terms]) (grant spec.Grant, err error) {
	if !spec.IsRoomID(string(in.Body.Room)) {
		return grant, spec.Errorf(spec.InvalidRequest, "room_id is not the ID of a room")
	}
	var entry *roomserver.Event
	err = s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		entry = nil
		change, err := s.rooms.ChangeAs(tx, caller, in.Body.Room, policy.AllowAgent)
		if err != nil {
			return err
		}
		record, err := change.Authorize(policy.AllowAgent)
		if err != nil {
			return err
		}
		if !change.Room.Writable(tx.Now()) {
			return roomserver.ErrArchived
		}
		agent, err := account.FindAgent(tx.Context(), s.db, caller.Person.ID, in.Agent)
		if err != nil {
			return err
		}
		grant = spec.Grant{Issuer: caller.Person.ID, Holder: agent.PersonID, RoomName: change.Room.Name}
		if grant.Terms, err = Complete(in.Body, tx.Now()); err != nil {
			return err
		}
		grant = s.issue(tx, grant)
		record.Details = map[string]string{"grant": string(grant.GrantID), "agent": agent.Handle, "terms": string(spec.MustEncode(grant.Terms))}
		tx.Record(record)
		entry, err = enter(change, agent.PersonID)
		return err
	})
	if err == nil && entry != nil {
		err = entry.Landed()
	}
	return grant, err
}

// Seat lets the caller's agent into a room of this domain, as part of a command that has asked policy.
func (s *Service) Seat(change *roomserver.Change, agent spec.PersonID, terms spec.Terms) (grant spec.Grant, err error) {
	terms.Room = change.Room.ID
	if terms, err = Complete(terms, change.Now()); err != nil {
		return grant, err
	}
	grant = s.issue(change.Tx, spec.Grant{Issuer: change.Caller.Person.ID, Holder: agent, Terms: terms})
	_, err = enter(change, agent)
	return grant, err
}

// enter returns the event that adds an agent to the room, or nil if it is there already.
func enter(change *roomserver.Change, agent spec.PersonID) (*roomserver.Event, error) {
	if member, err := change.Member(agent); err != nil || member.Membership == spec.Joined {
		return nil, err
	}
	return change.Enact(spec.Submission{Type: spec.MemberAdd, Refs: spec.Refs{Subject: agent}}, "Its owner gave it a grant.")
}

func (s *Service) issue(tx *ledger.Tx, grant spec.Grant) spec.Grant {
	end(tx, spec.EndReplaced, `kind = 'room' AND room = $3 AND holder = $4`, grant.Room, grant.Holder)
	seat := s.seats.Issue(tx, spec.GrantState{Issuer: grant.Issuer, Holder: grant.Holder, Room: grant.Room, ExpiresAt: grant.ExpiresAt}, grant.Terms)
	grant.GrantID, grant.CreatedAt = seat.GrantID, seat.CreatedAt
	return grant
}

// unseat ends what someone holds in a room, and all but the seats that they issued there.
func unseat(tx *ledger.Tx, why spec.Ending, room spec.RoomID, member spec.PersonID) {
	end(tx, why, `room = $3 AND (holder = $4 OR issuer = $4 AND kind <> 'room')`, room, member)
}

func endWithRoom(e *roomserver.Event) error {
	end(e.Tx, spec.EndDeparted, `room = $3`, e.Room.ID)
	return nil
}

// depart ends the grant of whoever leaves, and takes a person's agents along. Their guests stay, unsponsored.
func (s *Service) depart(e *roomserver.Event) error {
	if unseat(e.Tx, spec.EndDeparted, e.Room.ID, e.Person.PersonID); e.Person.PersonID.IsAgent() {
		return nil
	}
	grants, err := s.live(e.Context(), `g.room = $1 AND g.issuer = $2`, e.Room.ID, e.Person.PersonID)
	for _, grant := range grants {
		if err == nil && grant.Holder.IsAgent() {
			unseat(e.Tx, spec.EndDeparted, e.Room.ID, grant.Holder)
			err = e.Remove(grant.Holder, "Its owner has left the room.")
		}
	}
	return err
}

// endWithSeat is depart in a copy. A removal that this domain asked for ended the grant
// then, and must not end one that has been given since.
func endWithSeat(e *roomserver.Event) error {
	if e.Author.Workload != roomserver.PartnerWorkload {
		unseat(e.Tx, spec.EndDeparted, e.Room.ID, e.Person.PersonID)
	}
	return nil
}

// Revoke ends one of the caller's grants.
func (s *Service) Revoke(ctx context.Context, caller *identity.Caller, in *spec.ByID) (spec.Empty, error) {
	return spec.Empty{}, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.directory.Authorize(tx, caller, policy.Question{Action: policy.ManageAgent, Own: true})
		if err != nil {
			return err
		}
		grants, err := s.live(tx.Context(), `g.id = $1 AND g.issuer = $2`, in.ID, caller.Person.ID)
		if len(grants) == 0 {
			return cmp.Or(err, error(spec.Errorf(spec.NotFound, "you have no such grant")))
		}
		record.Action, record.Resource = "grant.revoke", in.ID
		tx.Record(record)
		change, err := s.rooms.ChangeAs(tx, caller, grants[0].Room, policy.ManageAgent)
		if err != nil {
			return err
		}
		End(tx, spec.EndRevoked, grants[0].GrantID)
		_, err = change.Enact(spec.Submission{Type: spec.MemberRemove, Refs: spec.Refs{Subject: grants[0].Holder}}, "Its owner revoked its grant.")
		return err
	})
}

// unseatExpired takes an agent or guest out of a room where their grant has expired.
func (s *Service) unseatExpired(ctx context.Context) (more bool, err error) {
	const expired = `g.expires_at <= $1 LIMIT 1`
	if due, err := s.live(ctx, expired, s.ledger.Now().UnixMilli()); len(due) == 0 {
		return false, err
	}
	return true, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		due, err := s.live(tx.Context(), expired, tx.Now().UnixMilli())
		if len(due) == 0 {
			return err
		}
		tx.Record(spec.AuditRecord{Action: "grant.expire", Allowed: true, Resource: string(due[0].GrantID)})
		change, err := s.rooms.ChangeAsWorkload(tx, due[0].Room, "expiry", roomserver.AuditParent(tx))
		if err != nil {
			return err
		}
		unseat(tx, spec.EndExpired, due[0].Room, due[0].Holder)
		return change.Remove(due[0].Holder, "The grant has expired.")
	})
}
