package federation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"parley/authority"
	"parley/federation/peers"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// The owner's side of a transfer, which runs on the goroutine that relays to the target.

// maxFreeze bounds how long sends wait for a target that does not answer.
const maxFreeze = 10 * time.Second

// move makes one attempt to hand a room over. Whatever goes wrong, the room is thawed.
func (l *link) move(ctx context.Context, sh *share) error {
	if !sh.reachable { // A room is not frozen for a partner that is away.
		if err := l.flush(ctx, sh, &update{CopyUpdate: spec.CopyUpdate{Room: sh.room, Epoch: sh.view.Room.OwnerEpoch, After: sh.Sent}, share: sh, then: sh.progress, parts: sh.parts}); err != nil {
			return err
		}
	}
	var move spec.Move
	err := l.step(ctx, sh.room, "freeze", func(change *roomserver.Change) error {
		head, err := change.Head(change.Room.Number)
		if err == nil && (change.Room.Transfer.ID != sh.CopyFor || change.Room.Standing != "" || change.Room.State == spec.Deleted) {
			err = errors.New("the room is not ready to move")
		}
		if err == nil {
			change.Room.Ownership, err = change.Room.Freeze(l.domain, head.Seq)
		}
		move = change.Room.Move(sh.room)
		return err
	})
	if err != nil {
		return err
	}
	frozen, cancel := context.WithTimeout(ctx, maxFreeze)
	defer cancel()
	err = l.offer(frozen, sh, move)
	if err == nil {
		return l.commit(ctx, sh.room)
	}
	sh.reachable = false
	if refusal, refused := errors.AsType[*declined](err); refused {
		return l.step(ctx, sh.room, "refused", func(change *roomserver.Change) error { return l.abort(change, move.Transfer, refusal.Error()) })
	}
	return errors.Join(err, l.thaw(context.WithoutCancel(ctx), sh.room))
}

// declined is a target's lasting refusal of an offer.
type declined struct{ error }

func (l *link) flush(ctx context.Context, sh *share, next *update) error {
	if err := l.deliver(ctx, []*update{next}); err != nil || sh.reachable {
		return err
	}
	return errors.New("the target's copy is not up to date")
}

// offer brings the target's copy up to the cutoff, and has it accept the manifest.
func (l *link) offer(ctx context.Context, sh *share, move spec.Move) error {
	if err := l.look(ctx, sh); err != nil {
		return err
	}
	for {
		next, err := l.prepare(ctx, sh, &budget{events: spec.MaxRelayedEvents, bytes: relayBytes})
		if err == nil && next == nil {
			break
		} else if err == nil {
			err = l.flush(ctx, sh, next)
		}
		if err != nil {
			return err
		}
	}
	offer, err := l.describe(ctx, sh.view, move)
	if err != nil {
		return err
	}
	acceptance, err := peers.Call(ctx, l.Peers, l.peer, spec.OfferRoom, offer)
	if refusal, ok := errors.AsType[*spec.Error](err); ok && !passing(refusal.Code) && refusal.Code != spec.StaleEpoch {
		return &declined{FromPartner(l.peer, refusal)}
	} else if err != nil {
		return err
	}
	keys, err := l.keysOf(ctx, l.peer)
	if err != nil {
		return err
	}
	if said, err := acceptance.Claim(); err != nil || said.Manifest != offer.Manifest.Hash() || !acceptance.By(keys) {
		return errors.New("the target did not sign for the manifest")
	}
	return l.step(ctx, sh.room, "accepted", func(change *roomserver.Change) (err error) {
		change.Room.Ownership, err = change.Room.Accepted(l.domain, move)
		saveAcceptance(change.Tx, sh.room, accepted{Handover: spec.Handover{Manifest: offer.Manifest, Acceptance: acceptance}})
		return err
	})
}

// describe reads a frozen room. If it was thawed meanwhile, the attempt cannot be committed.
func (l *link) describe(ctx context.Context, view *partnerView, move spec.Move) (*spec.TransferOffer, error) {
	state, err := view.State(ctx, 0)
	if err != nil {
		return nil, err
	}
	if state.Parts, err = view.Parts(ctx, true); err != nil {
		return nil, err
	}
	offer := &spec.TransferOffer{State: spec.MustEncode(state)}
	manifest := spec.Manifest{Move: move, History: view.Room.Transfer.History, State: spec.StateDigest(offer.State)}
	if manifest.Keys, err = l.keysOf(ctx, l.peer); err != nil {
		return nil, err
	}
	link, err := store.One(ctx, l.db, store.Value[[]byte], `SELECT link FROM log WHERE room = $1 AND seq = $2`, view.Room.Number, move.Cutoff)
	copy(manifest.Link[:], link)
	offer.Manifest = spec.Sign(l.signer, manifest)
	return offer, err
}

// accepted is what each side keeps between the target's acceptance and the owner's commit.
type accepted struct {
	spec.Handover
	// The target also keeps the state, and who is to own the room.
	State []byte        `json:"state,omitzero"`
	Owner spec.PersonID `json:"owner,omitzero"`
}

func saveAcceptance(tx *ledger.Tx, room spec.RoomID, a accepted) {
	tx.Write(`INSERT INTO acceptances VALUES ($1, $2) ON CONFLICT (room) DO UPDATE SET accepted = $2`, room, []byte(spec.MustEncode(&a)))
}

func (s *Service) loadAcceptance(ctx context.Context, room spec.RoomID) (a accepted, err error) {
	encoded, err := store.One(ctx, s.db, store.Value[[]byte], `SELECT accepted FROM acceptances WHERE room = $1`, room)
	if err == nil {
		err = json.Unmarshal(encoded, &a)
	}
	return a, err
}

// commit is the point of no return. The signature that lets the target take the room
// exists only in the transaction that makes the room here a copy.
func (s *Service) commit(ctx context.Context, room spec.RoomID) error {
	defer s.Mailbox.Hint(room, "")
	return s.step(ctx, room, "commit", func(change *roomserver.Change) error {
		a, err := s.loadAcceptance(change.Context(), room)
		if err != nil {
			return err
		}
		manifest, err := a.Manifest.Claim()
		if err != nil {
			return err
		}
		if change.Room.Ownership, err = change.Room.Commit(s.domain, manifest.Move); err != nil {
			return err
		}
		a.Commitment = spec.Sign(s.signer, spec.Commitment{Acceptance: a.Acceptance.Hash()})
		saveHandover(change.Tx, room, manifest.Epoch, a.Handover)
		standDown(change)
		if said, _ := a.Acceptance.Claim(); dropped(said, s.domain) {
			change.Room.Standing = spec.Disconnected
		}
		return nil
	})
}

func standDown(change *roomserver.Change) {
	change.Room.Visibility = spec.Private
	authority.EndHosting(change.Tx, change.Room.ID)
	dropMotions(change.Tx, change.Room.ID)
}

func (s *Service) thaw(ctx context.Context, room spec.RoomID) error {
	return s.step(ctx, room, "thaw", func(change *roomserver.Change) error {
		change.Room.Ownership = change.Room.Thaw(s.domain)
		return nil
	})
}

// tidyTransfer finishes or undoes an attempt that this goroutine is not making: one from before
// a restart, or another replica's that has taken too long. It needs no partner to answer.
func (l *link) tidyTransfer(ctx context.Context, sh *share) (acted bool, err error) {
	room := sh.view.Room
	if room.OwnerDomain != l.domain || room.Transfer.To != l.peer || room.State == spec.Deleted {
		return false, nil
	}
	peer, err := l.Peers.Find(ctx, l.peer)
	switch firstLook := !sh.looked; {
	case err != nil:
		return false, err
	case peer.State == spec.PeerStateRemoved:
		return true, l.step(ctx, sh.room, "refused", func(change *roomserver.Change) error {
			return l.abort(change, room.Transfer.ID, "the link with it was removed")
		})
	case room.Transfer.Phase == spec.TargetAccepted:
		return true, l.commit(ctx, sh.room)
	case room.Transfer.Phase != spec.Frozen:
		sh.looked, sh.frozenSince = true, time.Time{}
		return false, nil
	case firstLook || !sh.frozenSince.IsZero() && time.Since(sh.frozenSince) > maxFreeze:
		return true, l.thaw(ctx, sh.room)
	case sh.frozenSince.IsZero():
		sh.frozenSince = time.Now()
	}
	return true, fmt.Errorf("attempt %d to move the room is still under way", room.Transfer.Attempt)
}
