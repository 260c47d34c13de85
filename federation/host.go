package federation

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"parley/federation/peers"
	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// takeForward decides what a partner's members have sent, like any other command.
func (s *Service) takeForward(ctx context.Context, peer peers.Peer, in *spec.Forward) (answer spec.ForwardAnswer, err error) {
	if max(len(in.Sends), len(in.Revoked), len(in.Answers)) > spec.MaxForwarded {
		return answer, spec.Errorf(spec.TooLarge, "a request forwards at most %d of each thing", spec.MaxForwarded)
	}
	s.link(peer.Domain).heardFrom()
	if err := s.revokeKeys(ledger.Urgent(ctx), peer.Domain, in.Revoked); err != nil {
		return answer, err
	}
	for _, transfer := range in.Answers {
		if err := s.takeAnswer(ctx, peer.Domain, transfer); err != nil {
			return answer, err
		}
	}
	if len(in.Sends) > 0 { // Revocations cost nothing, and have had their effect by now.
		release, err := s.Peers.Admit(ctx, peer, len(in.Sends))
		if err != nil {
			return answer, err
		}
		defer release()
	}
	faults := checkSends(peer.Domain, in.Sends)
	answer.Results, err = s.link(peer.Domain).decide(ctx, in.Sends, func(run *run, i int) {
		send := &in.Sends[i]
		if err := faults[i]; err != nil {
			run.answer(i, send.Room, nil, s.refuse(ctx, "relay.submit", peer.Domain, "", err))
		} else if send.Submission.Origin == nil {
			run.alone(i, send.Room, func() error {
				return s.refuse(ctx, "relay.submit", peer.Domain, send.Room, s.onHomesWord(ctx, peer.Domain, send))
			})
		} else {
			run.submit(i, send, func() (*identity.Caller, error) { return s.guestOf(ctx, peer, send) })
		}
	})
	for i, result := range answer.Results {
		if refusal := result.Error; refusal != nil && refusal.Code == spec.IdempotencyConflict { // It is found after the sequencer has decided.
			answer.Results[i].Error = forPartner(ctx, s.refuse(ctx, "relay.submit", peer.Domain, in.Sends[i].Room, refusal))
		}
	}
	return answer, err
}

// checkSends uses every core, since signatures are most of a host's work.
func checkSends(peer string, sends []spec.ForwardedSend) []error {
	faults, shares := make([]error, len(sends)), min(len(sends), runtime.GOMAXPROCS(0))
	var checking sync.WaitGroup
	for first := range shares {
		checking.Go(func() {
			for i := first; i < len(sends); i += shares {
				faults[i] = checkSend(peer, &sends[i])
			}
		})
	}
	checking.Wait()
	return faults
}

func checkSend(peer string, send *spec.ForwardedSend) error {
	from := send.From
	switch sent := withContent(send); {
	case !spec.IsRoomID(string(send.Room)) || len(send.Payload) > spec.MaxRequestBytes || from.Subject == "" || spec.CheckLine("", from.Subject, 100) != nil:
		return spec.Errorf(spec.InvalidRequest, "the send is malformed")
	case !from.Address.Valid() || from.Address.Home() != peer:
		return spec.Errorf(spec.ForgedSender, "%s speaks only for its own people", peer)
	case sent.Origin != nil && !sent.Signed(send.Room):
		return spec.Errorf(spec.ForgedSender, "%s did not sign this submission", from.Address)
	}
	return nil
}

// vouch is a home's word that a key is someone's.
type vouch struct {
	spec.Assertion
	fingerprint string
}

var errNotInvited = spec.Errorf(spec.NotFound, "there is no such room, or you are not in it")

// guestOf returns the caller that signed a send. The sequencer checks their standing for each event.
func (s *Service) guestOf(ctx context.Context, peer peers.Peer, send *spec.ForwardedSend) (*identity.Caller, error) {
	word := vouch{send.From, send.Submission.Origin.Fingerprint()}
	harness := spec.ForeignHarnessIDOf(s.domain, word.Address, word.fingerprint)
	guest, known := s.vouched.Get(word)
	if !known {
		roll, err := s.Directory.Roll(ctx, peer.Domain, []spec.Label{word.Label})
		if err != nil {
			return nil, err
		}
		if err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error { return s.enrol(tx, send, word, harness, roll) }); err != nil {
			return nil, err
		}
		if guest, err = s.Directory.Caller(ctx, harness); err != nil {
			return nil, err
		}
		s.vouched.Add(word, guest)
	}
	return guest, s.reproved(ctx, peer, guest, send.Submission.Type)
}

// enrol makes a key a harness of a guest who has been invited, unless it is one already.
func (s *Service) enrol(tx *ledger.Tx, send *spec.ForwardedSend, word vouch, id spec.HarnessID, roll *identity.Roll) error {
	member, person := roll.Person(word.Address), roll.Person(word.Address.Owner())
	record := spec.AuditRecord{Action: "guest.key", Allowed: true, Person: person.PersonID, Harness: id, Details: map[string]string{"key": word.fingerprint}}
	pinned, err := s.checkSubject(tx, person.PersonID, word.Subject)
	if err != nil {
		return err
	}
	_, err = account.LoadHarness(tx.Context(), s.db, id)
	fresh := errors.Is(err, store.ErrNoRows)
	if seated := member.PersonID; fresh {
		if send.Submission.Type.InCustody() { // An agent has its tasks in its owner's rooms.
			seated = person.PersonID
		}
		err = s.checkNewKey(tx, send.Room, word, seated, person.PersonID)
	}
	if err != nil || !fresh && pinned && !roll.Unsaved() {
		return err
	}
	tx.Record(record)
	roll.Save(tx)
	tx.Write(`INSERT INTO guests VALUES ($1, $2) ON CONFLICT DO NOTHING`, person.PersonID, word.Subject)
	if fresh {
		account.AddHarness(tx, account.Harness{
			Harness: spec.Harness{HarnessID: id, Kind: word.Harness, Thumbprint: word.fingerprint, EnrolledAt: tx.Now()}, Person: person.PersonID, Member: member.PersonID,
		})
	}
	return nil
}

// checkSubject keeps a guest's name from passing to someone else at their home.
func (s *Service) checkSubject(tx *ledger.Tx, guest spec.PersonID, asserted string) (pinned bool, err error) {
	subjects, err := store.List(tx.Context(), s.db, store.Value[string], `SELECT subject FROM guests WHERE person = $1`, guest)
	if len(subjects) > 0 && subjects[0] != asserted {
		return true, spec.Errorf(spec.ForgedSender, "the name belongs to someone else than before")
	}
	return len(subjects) > 0, err
}

func (s *Service) checkNewKey(tx *ledger.Tx, room spec.RoomID, word vouch, member, person spec.PersonID) error {
	if kinds := []spec.HarnessKind{spec.Browser, spec.CLI, spec.SDK, spec.Agent}; !slices.Contains(kinds, word.Harness) || word.Address.IsAgent() != (word.Harness == spec.Agent) {
		return spec.Errorf(spec.InvalidRequest, "the kind of harness does not fit %s", word.Address)
	}
	if _, err := s.hosted(tx, room, member); err != nil {
		return err
	}
	keys, err := store.One(tx.Context(), s.db, store.Value[int64], `SELECT count(*) FROM harnesses WHERE person = $1 AND revoked_at = 0`, person)
	if keys >= spec.MaxGuestKeys {
		return spec.Errorf(spec.TooLarge, "a guest can have %d devices here; revoke some at home", spec.MaxGuestKeys)
	}
	return cmp.Or(err, account.CheckKeyUnused(tx.Context(), s.db, word.fingerprint))
}

// hosted starts the server's change to a room, if someone knows of it and it can be changed here.
func (s *Service) hosted(tx *ledger.Tx, room spec.RoomID, who spec.PersonID) (*roomserver.Change, error) {
	change, err := s.Rooms.ChangeAsWorkload(tx, room, roomserver.PartnerWorkload, "")
	if errors.Is(err, store.ErrNoRows) {
		return nil, errNotInvited
	} else if err != nil {
		return nil, err
	}
	member, err := change.Member(who)
	switch {
	case err != nil:
		return nil, err
	case change.Remote() && (member.Knows() || change.Room.Last.From == s.domain):
		return nil, change.Room.Sequences(s.domain)
	case !member.Knows() || change.Room.State == spec.Deleted:
		return nil, errNotInvited
	}
	return change, nil
}

// revokeKeys takes a home's word that its own harnesses have lost their access.
func (s *Service) revokeKeys(ctx context.Context, home string, fingerprints []string) error {
	fingerprints = slices.DeleteFunc(fingerprints, func(text string) bool { return spec.CheckLine("", text, 100) != nil })
	if len(fingerprints) == 0 {
		return nil
	}
	return s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		harnesses, err := store.List(tx.Context(), s.db, func(row store.Row) (h account.Harness, err error) {
			err = row.Scan(&h.HarnessID, &h.Person)
			return h, err
		}, `SELECT h.id, h.person FROM harnesses h CROSS JOIN people p WHERE h.thumbprint = ANY($1) AND h.revoked_at = 0 AND p.id = h.person AND p.home = $2`, fingerprints, home)
		for _, harness := range harnesses {
			tx.Record(spec.AuditRecord{Action: "guest.revoke", Allowed: true, Person: harness.Person, Resource: string(harness.HarnessID), Reason: "Its home has revoked it."})
			account.RevokeHarness(tx, harness)
		}
		return err
	})
}

// onHomesWord adds one of the few events that a home may ask for about its own
// members, without their signature. Each is harmless to repeat.
func (s *Service) onHomesWord(ctx context.Context, home string, send *spec.ForwardedSend) error {
	roll, err := s.Directory.Roll(ctx, home, []spec.Label{send.From.Label})
	if err != nil {
		return err
	}
	member, owner := roll.Person(send.From.Address), roll.Person(send.From.Address.Owner())
	sent := spec.Submission{Type: send.Submission.Type, Refs: spec.Refs{Subject: member.PersonID}}
	if sent.Type == spec.MemberAdd && roll.Unsaved() { // The event must be able to find its subject.
		err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			_, err := s.hosted(tx, send.Room, owner.PersonID)
			tx.Record(spec.AuditRecord{Action: "guest.label", Allowed: true, Person: owner.PersonID, Resource: string(member.PersonID)})
			roll.Save(tx)
			return err
		})
		if err != nil {
			return err
		}
	}
	err = s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		known := member.PersonID
		if sent.Type == spec.MemberAdd {
			known = owner.PersonID
		}
		change, err := s.hosted(tx, send.Room, known)
		if err != nil {
			return err
		}
		tx.Record(spec.AuditRecord{Action: "relay.submit", Allowed: true, Person: owner.PersonID, Resource: string(send.Room), Details: map[string]string{"peer": home}})
		change.Because()
		switch agent := member.PersonID.IsAgent(); {
		case sent.Type == spec.MemberRemove:
		case sent.Type == spec.MemberAdd && agent:
			err = s.admitAgent(change, owner.Profile, member.PersonID)
		case sent.Type == spec.AgentNotice && agent:
			sent.ReplyTo = send.Submission.ReplyTo
			sent.Content, err = s.notice(change, member.Profile, sent.ReplyTo, send.Payload)
		default:
			err = spec.Errorf(spec.ForgedSender, "%s did not sign this submission", send.From.Address)
		}
		if err == nil {
			_, err = change.Enact(sent, "The member's home asked for it.")
		}
		return err
	})
	if code := spec.CodeOf(err); code == spec.NoChange || code == spec.NotFound && sent.Type == spec.MemberRemove {
		return nil
	}
	return err
}

// admitAgent lets a guest's agent in, if this domain's policy would let the guest do that.
func (s *Service) admitAgent(change *roomserver.Change, owner spec.Profile, agent spec.PersonID) error {
	if !change.Room.IsGuest(agent) { // It was on its way when the room moved here, and has its grant.
		return nil
	}
	guest := &identity.Caller{Person: policy.Principal{ID: owner.PersonID, Handle: owner.Handle}, Member: owner, Guest: true}
	if allowed, err := change.Allows(guest, policy.AllowAgent, ""); err != nil || !allowed || !change.Room.Writable(change.Now()) {
		return cmp.Or(err, error(spec.Errorf(spec.Forbidden, "policy does not let this guest bring an agent into the room")))
	}
	if err := s.CheckVisit(change, owner.PersonID); err != nil {
		return err
	}
	s.Grants.AdmitAgent(change, owner.PersonID, agent)
	return nil
}

// notice says in this server's own words why a guest's agent did not answer, once for each mention.
func (s *Service) notice(change *roomserver.Change, agent spec.Profile, mention spec.EventID, payload []byte) ([]byte, error) {
	var said spec.NoticeContent
	if json.Unmarshal(payload, &said) != nil || spec.Reasons[said.Reason] == "" || spec.CheckLine("", string(mention), 400) != nil {
		return nil, spec.Errorf(spec.InvalidRequest, "the notice is malformed")
	}
	about := string(agent.PersonID) + " " + string(mention)
	told, err := store.One(change.Context(), s.db, store.Value[bool], `
		SELECT EXISTS (SELECT 1 FROM agent_notices WHERE about = $1) OR NOT EXISTS (SELECT 1 FROM mentions WHERE room = $2 AND person = $3 AND seq = $4)`,
		about, change.Room.Number, agent.PersonID, mention.Seq())
	if err == nil && (told || !change.Room.Writable(change.Now())) {
		err = spec.Errorf(spec.NoChange, "there is nothing to tell the room")
	}
	change.Write(`INSERT INTO agent_notices VALUES ($1)`, about)
	return spec.MustEncode(spec.NewNotice(agent.Handle, said.Reason)), err
}
