package agents

import (
	"cmp"
	"slices"

	"parley/authority"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// stamp decides an agent's message under its grant, and says where it came from.
func (s *Service) stamp(e *roomserver.Event) error {
	agent, claimed := e.Caller.Agent(), e.Provenance
	if (agent == "") != (claimed == nil) {
		return spec.Errorf(spec.InvalidRequest, "an agent's message needs a provenance, and a person's has none")
	}
	if agent == "" || e.Carried { // What is carried was stamped when it was queued.
		e.Stamp = claimed
		return nil
	}
	if err := s.Vouch(e); err != nil {
		return err
	}
	grant, err := s.grantToSend(e)
	switch {
	case err != nil:
		return err
	case claimed.Cause == "":
		return s.speak(e, grant)
	case e.Type != spec.Message:
		return spec.Errorf(spec.InvalidRequest, "only a message can have a cause")
	case e.Thread == "":
		return s.Delivers(e)
	}
	if !authority.Allows(grant, spec.GrantWake, e.Now()) {
		return deny(e, spec.Reasons[spec.NoGrant])
	}
	mention, err := e.VisibleEvent(claimed.Cause)
	if err != nil {
		return err
	}
	if mention.Deleted() { // The answer might quote it.
		return spec.Errorf(spec.Conflict, "the mention was deleted, and takes no answer")
	} else if mention.Quarantined() {
		return roomserver.ErrQuarantined
	}
	if e.Thread != cmp.Or(mention.Thread, mention.ID) {
		return deny(e, "it may answer only in the thread of the mention")
	}
	e.Stamp.Depth, e.Stamp.Root = depthOf(mention)
	e.Stamp.Depth++
	if e.Caller.Guest {
		return s.hostAnswer(e, mention)
	}
	return nil
}

// Vouch turns what an agent claims of its words into the event's provenance.
func (s *Service) Vouch(e *roomserver.Event) error {
	claimed := e.Provenance
	if err := checkClaims(claimed); err != nil {
		return err
	}
	e.Stamp = &spec.Provenance{Assurance: claimed.Assurance, Cause: claimed.Cause, Subagent: claimed.Subagent, Tainted: true, Class: e.Room.Class, Depth: 1}
	if e.Caller.Guest || e.Carried { // Which rooms it has read is its home's business.
		e.Stamp.Class = min(max(e.Stamp.Class, claimed.Class), spec.Sealed)
		return nil
	}
	return s.checkSinks(e)
}

// hostAnswer holds a guest's agent to this domain's own grant. Its home gave it the turn.
func (s *Service) hostAnswer(e *roomserver.Event, mention *roomserver.Stored) error {
	grant, verdict, err := s.judge(e.Context(), e.Caller.Agent(), e.Room, mention, e.Now())
	if err != nil {
		return err
	} else if verdict.Reason != "" {
		return deny(e, spec.Reasons[verdict.Reason])
	}
	authority.TakeTurn(e.Tx, grant, spec.Usage{})
	return nil
}

// noteAnswer completes the fact that was asserted when the answer went into the outbox.
func noteAnswer(e *roomserver.Event) error {
	if e.Stamp != nil && e.Stamp.Cause.Seq() > 0 && spec.CheckLine("", string(e.Stamp.Cause), 400) == nil {
		e.Write(`UPDATE delivery_facts SET answer = $3 WHERE agent = $1 AND event = $2 AND state = 'completed' AND answer = ''`, e.Person.PersonID, e.Stamp.Cause, e.ID)
	}
	return nil
}

func (s *Service) grantToSend(e *roomserver.Event) (spec.Grant, error) {
	if reason, err := s.PausedBy(e.Context(), e.Caller.Agent()); err != nil {
		return spec.Grant{}, err
	} else if reason != "" {
		return spec.Grant{}, deny(e, spec.Reasons[reason])
	}
	return s.grants.Held(e.Context(), e.Caller.Agent(), e.Room.ID)
}

// raiseHand lets an agent ask for the floor only when it could use it.
func (s *Service) raiseHand(e *roomserver.Event) error {
	if e.Caller.Agent() == "" {
		return nil
	}
	grant, err := s.grantToSend(e)
	if err != nil || authority.Allows(grant, spec.GrantSpeak, e.Now()) {
		return err
	}
	running, err := store.One(e.Context(), s.db, store.Value[bool], `
		SELECT EXISTS (SELECT 1 FROM turn_accounts a CROSS JOIN grants g WHERE a.agent = $1 AND a.running AND g.id = a.grant_id AND g.room = $2)`,
		e.Caller.Agent(), e.Room.ID)
	if err == nil && !running {
		return deny(e, "it has no turn running here")
	}
	return err
}

func checkClaims(claimed *spec.Provenance) error {
	switch used := claimed.Used; {
	case claimed.Subagent != "" && spec.CheckHandle(claimed.Subagent) != nil:
		return spec.Errorf(spec.InvalidRequest, "a subagent's name is spelt like a handle")
	case min(used.Tokens, used.SpendMicros) < 0 || max(used.Tokens, used.SpendMicros) > 1e12:
		return spec.Errorf(spec.InvalidRequest, "used is out of range")
	case len(claimed.Sources) > spec.MaxListItems || slices.ContainsFunc(claimed.Sources, func(id spec.RoomID) bool { return !spec.IsRoomID(string(id)) }):
		return spec.Errorf(spec.InvalidRequest, "sources must be the IDs of at most %d rooms", spec.MaxListItems)
	}
	return roomserver.OneOf("assurance", claimed.Assurance, spec.Sandboxed, spec.Launched)
}

// deny records that a grant refused what policy allowed.
func deny(e *roomserver.Event, because string) error {
	e.Record(spec.AuditRecord{
		Action: string(e.Type), Person: e.Caller.Person.ID, Harness: e.Caller.Harness.ID, Resource: string(e.Room.ID),
		Reason: "The agent may not send: " + because + ".",
	})
	return spec.Errorf(spec.Forbidden, "%s may not send this: %s", e.Caller.Member.Handle, because)
}

func (s *Service) checkSinks(e *roomserver.Event) error {
	for _, source := range slices.Compact(slices.Sorted(slices.Values(e.Provenance.Sources))) {
		if source == e.Room.ID {
			continue
		}
		grant, err := s.grants.Held(e.Context(), e.Caller.Agent(), source)
		if err != nil {
			return err
		}
		if !slices.Contains(grant.Sinks, e.Room.ID) || !e.Now().Before(grant.ExpiresAt) {
			return deny(e, "it has read "+string(source)+", where its grant does not name this room as a sink")
		}
		from, err := s.rooms.ChangeAs(e.Tx, e.Caller, source, policy.ReadRoom)
		if err != nil {
			return err
		}
		e.Stamp.Sources, e.Stamp.Class = append(e.Stamp.Sources, source), max(e.Stamp.Class, from.Room.Class)
	}
	return nil
}

// speak makes a turn of a message that answers no mention.
func (s *Service) speak(e *roomserver.Event, grant spec.Grant) error {
	verdict, err := s.grants.Judge(e.Context(), grant, authority.Request{Action: spec.GrantSpeak}, e.Now())
	switch {
	case err != nil:
		return err
	case verdict.Reason == spec.NoGrant:
		return deny(e, "its grant here does not let it speak unless it is mentioned")
	case verdict.Reason == spec.RateSpent:
		return deny(e, "it has had its turns for this hour")
	case verdict.Reason != "":
		return deny(e, spec.Reasons[verdict.Reason])
	}
	authority.TakeTurn(e.Tx, grant, spec.Usage{})
	return nil
}

// complete ends an answer's turn in the transaction that sequences the answer, or queues it for the room's owner.
func (s *Service) complete(e *roomserver.Event) error {
	if e.Stamp == nil || e.Stamp.Cause == "" || e.Thread == "" { // An answer is always in a thread, and a task's files never.
		return nil
	}
	t, err := s.load(e.Context(), e.Caller.Agent(), spec.Mention{Room: e.Room.ID, Event: e.Stamp.Cause})
	if err != nil {
		return err
	}
	// An answer that went to the outbox may have been rejected, and can be sent again. The room's owner takes only one.
	if t.State == spec.Completed && t.Answer == "" {
		return noteAnswer(e)
	}
	if t.State != spec.Processing && (!e.Caller.Guest || t.State != spec.Queued) {
		return spec.Errorf(spec.Conflict, "the turn for that mention is %s, and takes no answer", t.State)
	}
	t.Answer = e.ID
	t.assert(e.Tx, spec.Completed, "")
	t.settle(e.Tx, e.Caller.Harness.ID, e.Provenance.Used)
	return nil
}
