package federation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"parley/federation/peers"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/roomserver"
	"parley/spec"
)

// When an owner is lost for good, nobody invents authority. Either the heir that
// the room named beforehand takes it over, or it is closed and a new room follows it.

// NameHeir adds the caller's approval to letting some guests recover the room. They are
// all from one partner, so that no two domains can each take it.
func (s *Service) NameHeir(ctx context.Context, caller *identity.Caller, in *spec.ToRoom[spec.NewHeir]) (spec.Motion, error) {
	recoverers := slices.Compact(slices.Sorted(slices.Values(in.Body.Recoverers)))
	var heir string
	for _, id := range recoverers {
		if heir = cmp.Or(heir, spec.DomainOf(id)); !spec.IsPersonID(string(id)) || id.IsAgent() || spec.DomainOf(id) != heir || heir == s.domain {
			return spec.Motion{}, spec.Errorf(spec.InvalidRequest, "recoverers are people from one partner")
		}
	}
	return s.approve(ctx, caller, in.Room, heir, func(change *roomserver.Change) (motion, error) {
		room := &change.Room
		if change.Remote() {
			return motion{}, spec.Errorf(spec.Conflict, "only %s, which owns the room, can name its heir", room.OwnerDomain)
		}
		summary, err := s.describeHeir(change, heir, recoverers)
		return motion{"room.name_heir", summary, func(approvers []spec.Address) error {
			room.Governance.Recoverers = recoverers
			_, err := announce(change, room.Ownership, spec.RoomHeir, "", spec.OwnershipContent{Text: summary, From: s.domain, To: heir, Approvers: approvers})
			return err
		}}, err
	})
}

func (s *Service) describeHeir(change *roomserver.Change, heir string, recoverers []spec.PersonID) (string, error) {
	needed := change.Room.Governance.RecoveryThreshold
	switch {
	case slices.Equal(recoverers, change.Room.Governance.Recoverers):
		return "", spec.Errorf(spec.NoChange, "these are the room's recoverers already")
	case heir == "":
		return "Nobody may take the room over if " + s.domain + " is lost.", nil
	case len(recoverers) < needed:
		return "", spec.Errorf(spec.InvalidRequest, "the room's recovery threshold is %d, so name at least that many", needed)
	}
	profiles, err := s.Directory.Profiles(change.Context(), recoverers)
	var names []string
	for _, id := range recoverers {
		if member, err := change.Member(id); err != nil || member.Membership != spec.Joined {
			return "", cmp.Or(err, error(spec.Errorf(spec.Conflict, "each recoverer must have joined the room")))
		}
		names = append(names, profiles[id].Handle)
	}
	return fmt.Sprintf("If %s is lost, %d of %s may take the room over.", s.domain, needed, strings.Join(names, ", ")), err
}

// lost reports whether this domain's administrator has given a room's owner up.
func (s *Service) lost(change *roomserver.Change) bool {
	return givenUp(s.Peers.Current(change.Tx, change.Room.OwnerDomain))
}

func givenUp(peer peers.Peer, err error) bool {
	return spec.CodeOf(err) == spec.UnknownPeer || err == nil && (peer.State == spec.PeerStateSuspended || peer.State == spec.PeerStateRemoved)
}

func errNotLost(change *roomserver.Change) error {
	return spec.Errorf(spec.Conflict, "%s still owns the room; if it is lost for good, an administrator must first suspend or remove the link with it", change.Room.OwnerDomain)
}

// Recover adds the caller's approval to taking over a room whose owner is lost.
func (s *Service) Recover(ctx context.Context, caller *identity.Caller, in *spec.InRoom) (spec.Motion, error) {
	return s.approve(ctx, caller, in.Room, "", func(change *roomserver.Change) (motion, error) {
		room := &change.Room
		lostOwner := room.OwnerDomain
		if room.Standing == spec.Quarantined || room.Standing == spec.Tombstoned {
			return motion{}, spec.Errorf(spec.Conflict, "a room that is %s cannot be recovered", room.Standing)
		} else if !change.Remote() || !s.lost(change) {
			return motion{}, errNotLost(change)
		}
		head, err := change.Head(room.Number)
		if err != nil {
			return motion{}, err
		}
		manifest := spec.Manifest{
			Move: spec.Move{Room: room.ID, From: lostOwner, To: s.domain, Epoch: room.OwnerEpoch + 1, Cutoff: head.Seq}, Link: head.Link, Keys: s.keyring, Recovery: true,
		}
		ownership, err := room.Recover(room.Heir(), manifest.Move)
		summary := fmt.Sprintf("Take the room over from %s, which is lost, as it stands at event %d. Its members from there are put out.", lostOwner, head.Seq)
		return motion{"room.recover", summary, func(approvers []spec.Address) error {
			unwelcome, err := s.unwelcome(change, caller.Person.ID, room.Partners(s.domain))
			if err != nil {
				return err
			}
			server := change.AsWorkload("federation", roomserver.AuditParent(change.Tx))
			server.Room.Ownership = ownership
			return s.host(server, manifest, spec.Handover{Manifest: spec.Sign(s.signer, manifest)}, caller.Person.ID, append(unwelcome, lostOwner), spec.RoomRecover, spec.OwnershipContent{
				Text: s.domain + " has recovered the room from " + lostOwner + ", which is lost.", Approvers: approvers,
			})
		}}, err
	})
}

// Succeed closes the copy of a room that is lost or forked, and starts a room that
// names it. This domain's members are brought along; its history stays where it is.
func (s *Service) Succeed(ctx context.Context, caller *identity.Caller, in *spec.InRoom) (spec.Room, error) {
	var successor spec.RoomID
	err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		old, err := s.Rooms.ChangeAs(tx, caller, in.Room, policy.SucceedRoom)
		if err != nil {
			return err
		}
		record, err := old.Authorize(policy.SucceedRoom)
		switch successor = old.Room.Successor; {
		case err != nil || successor != "":
			return err
		case old.Room.Kind == spec.KindDM:
			return spec.Errorf(spec.Conflict, "a DM has no successor; open a new one")
		case old.Room.Standing != spec.Quarantined && (!old.Remote() || old.Room.Standing == "" && !s.lost(old)):
			return errNotLost(old)
		}
		fresh, err := s.Rooms.FoundIn(tx, caller, spec.RoomSettings{Name: old.Room.Name, Topic: old.Room.Topic, Kind: spec.KindRoom, Class: old.Room.Class})
		if err != nil {
			return err
		}
		successor, old.Room.Successor, record.Details = fresh.Room.ID, fresh.Room.ID, map[string]string{"successor": string(fresh.Room.ID)}
		tx.Record(record)
		closeCopy(old, spec.Tombstoned, spec.Errorf(spec.RoomArchived, "the room was closed before this was delivered"))
		return s.carryOn(old, fresh)
	})
	if err != nil {
		return spec.Room{}, err
	}
	s.Mailbox.Hint(in.Room, "")
	return s.Rooms.Describe(ctx, caller, &spec.InRoom{Room: successor})
}

func (s *Service) carryOn(old, fresh *roomserver.Change) error {
	roster, err := old.Roster()
	if err != nil {
		return err
	}
	for _, member := range roster {
		if id := member.Person; member.Membership == spec.Joined && spec.DomainOf(id) == s.domain && !id.IsAgent() && id != old.Caller.Person.ID {
			if _, err := fresh.Enact(spec.Submission{Type: spec.MemberAdd, Refs: spec.Refs{Subject: id}}, "They were in the room that this one follows."); err != nil {
				return err
			}
		}
	}
	head, err := old.Head(old.Room.Number)
	if err == nil {
		_, err = announce(fresh, fresh.Room.Ownership, spec.RoomSucceed, "", spec.OwnershipContent{
			Text: "This room follows one that " + old.Room.OwnerDomain + " owned.", From: old.Room.OwnerDomain, To: s.domain,
			Predecessor: spec.RoomHead{Domain: old.Room.OwnerDomain, Room: old.Room.ID, OwnerEpoch: old.Room.OwnerEpoch, Seq: head.Seq, Link: head.Link, State: spec.RemoteAccepted},
		})
	}
	return err
}
