package federation

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/identity/links"
	"parley/internal/identity/passkey"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

var managing = policy.Question{Action: policy.ManageGuests}

// traffic reports what is shared with a partner, and what waits for it.
func (s *Service) traffic(ctx context.Context, peer string) (t spec.PeerTraffic, err error) {
	l := s.link(peer)
	l.mu.Lock()
	t.LastSuccess, t.LastError, t.LastErrorAt = l.lastSuccess, l.lastError, l.lastErrorAt
	l.mu.Unlock()
	if t.Rooms, err = s.inventory(ctx, peer); err != nil {
		return t, err
	}
	for _, room := range t.Rooms {
		if t.SharedRooms++; room.OwnerDomain == s.domain {
			t.Guests += room.Theirs
		}
	}
	var oldestMS int64
	err = s.db.Each(ctx, `SELECT count(*), coalesce(min(queued_at), 0) FROM outbox WHERE peer = $1 AND refusal IS NULL`, []any{peer},
		func(row store.Row) error { return row.Scan(&t.SubmissionsWaiting, &oldestMS) })
	shares, sharesErr := s.loadShares(ctx, `peer = $1`, peer)
	for i := 0; i < len(shares) && err == nil; i++ {
		var waiting, sinceMS int64
		if waiting, sinceMS, err = s.backlog(ctx, shares[i]); waiting > 0 && (oldestMS == 0 || sinceMS < oldestMS) {
			oldestMS = sinceMS
		}
		t.EventsWaiting += waiting
	}
	t.OldestWaiting = spec.TimeOf(oldestMS)
	return t, errors.Join(err, sharesErr)
}

// backlog counts the events that a partner is due, and says when the first was written.
func (s *Service) backlog(ctx context.Context, sh *share) (waiting, sinceMS int64, err error) {
	view, err := s.Rooms.ViewFor(ctx, sh.peer, sh.room)
	if err != nil {
		return 0, 0, err
	}
	if view.Room.OwnerDomain == s.domain && sh.Epoch < view.Room.OwnerEpoch {
		sh.Sent = max(sh.Sent, view.Room.Last.Cutoff)
	}
	for _, r := range view.Ranges() {
		if from := max(r.From, sh.Sent+1); from <= r.Until {
			if waiting += r.Until - from + 1; sinceMS == 0 {
				sinceMS, err = store.One(ctx, s.db, store.Value[int64], `SELECT coalesce(min(time), 0) FROM log WHERE room = $1 AND seq = $2`, view.Room.Number, from)
			}
		}
	}
	return waiting, sinceMS, err
}

// inventory lists the rooms that one of two partners hosts and the other has people in, or keeps a copy of.
func (s *Service) inventory(ctx context.Context, peer string) ([]spec.SharedRoom, error) {
	const present = `(SELECT count(*) FROM members m WHERE m.room = r.number AND m.membership IN ('joined', 'invited') AND m.home = `
	return store.List(ctx, s.db, func(row store.Row) (r spec.SharedRoom, err error) {
		var encoded []byte
		var sharing rules.Sharing
		if err := row.Scan(&r.RoomID, &r.Name, &r.Kind, &r.Class, &r.OwnerDomain, &encoded, &r.Ours, &r.Theirs); err != nil {
			return r, err
		}
		err = json.Unmarshal(encoded, &sharing)
		r.Standing = sharing.Standing
		return r, err
	}, `
		SELECT r.id, r.name, r.kind, r.class, r.owner_domain, r.sharing, `+present+`$2), `+present+`$1) FROM rooms r
		WHERE r.state <> 'deleted' AND r.number IN (
			SELECT number FROM rooms WHERE owner_domain = $1 UNION ALL
			SELECT m.room FROM members m CROSS JOIN rooms hosted
			WHERE m.home = $1 AND m.membership IN ('joined', 'invited') AND hosted.number = m.room AND hosted.owner_domain = $2)
		ORDER BY r.folded_name, r.number`, peer, s.domain)
}

// Guests lists a partner's people who have been invited here.
func (s *Service) Guests(ctx context.Context, caller *identity.Caller, in *spec.OfPeer) (list spec.GuestList, err error) {
	if err := s.Directory.Check(ctx, caller, managing); err != nil {
		return list, err
	}
	peer, err := s.Peers.Find(ctx, in.Domain)
	if err != nil {
		return list, err
	}
	list.Guests, err = store.List(ctx, s.db, func(row store.Row) (g spec.KnownGuest, err error) {
		err = row.Scan(&g.PersonID, &g.Handle, &g.Name, &g.Blocked, &g.Rooms, &g.Keys)
		return g, err
	}, `
		SELECT p.id, p.handle, p.name, p.offboarded_at > 0,
			(SELECT count(*) FROM members m CROSS JOIN rooms r
				WHERE m.person = p.id AND m.membership IN ('joined', 'invited') AND r.number = m.room AND r.owner_domain = $2 AND r.state <> 'deleted'),
			(SELECT count(*) FROM harnesses WHERE person = p.id AND revoked_at = 0)
		FROM people p WHERE p.home = $1 AND p.owner = '' AND (p.offboarded_at > 0 OR p.id IN (SELECT holder FROM grants))
		ORDER BY p.handle`, peer.Domain, s.domain)
	return list, err
}

// Block is the kill switch for one guest. It holds from the next decision on.
func (s *Service) Block(ctx context.Context, caller *identity.Caller, in *spec.ToPerson[spec.Block]) (spec.Empty, error) {
	return spec.Empty{}, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.Directory.Authorize(tx, caller, managing)
		if err != nil {
			return err
		}
		guest, err := s.Directory.Find(tx.Context(), in.Person)
		switch {
		case err != nil:
			return err
		case spec.DomainOf(guest.PersonID) == s.domain || guest.PersonID.IsAgent():
			return spec.Errorf(spec.InvalidRequest, "%s is not a person from another domain", guest.Handle)
		case guest.Offboarded == in.Body.Blocked:
			return spec.Errorf(spec.NoChange, "that is so already")
		}
		record.Resource, record.Details = string(guest.PersonID), map[string]string{"guest": guest.Handle, "blocked": strconv.FormatBool(in.Body.Blocked)}
		tx.Record(record)
		account.Touch(tx, guest.PersonID)
		if !in.Body.Blocked {
			tx.Write(`UPDATE people SET offboarded_at = 0 WHERE id = $1`, guest.PersonID)
			return nil
		}
		tx.Write(`UPDATE people SET offboarded_at = $2 WHERE id = $1`, guest.PersonID, tx.Now().UnixMilli())
		return s.Rooms.LeaveAll(tx, guest.PersonID)
	})
}

// disconnect puts a removed partner's people out of this domain's rooms, and leaves the copies of its rooms to be read.
func (s *Service) disconnect(tx *ledger.Tx, peer string) error {
	guests, err := store.List(tx.Context(), s.db, store.Value[spec.PersonID], `SELECT id FROM people WHERE home = $1 AND owner = ''`, peer)
	if err != nil {
		return err
	}
	tx.Write(`DELETE FROM guests WHERE person = ANY($1)`, store.Strings(guests))
	for _, guest := range guests { // Their names may pass to others before the next link.
		passkey.RemoveAll(tx, guest)
		links.VoidAll(tx, guest)
	}
	if err := s.Rooms.LeaveAll(tx, guests...); err != nil {
		return err
	}
	copies, err := store.List(tx.Context(), s.db, store.Value[spec.RoomID], `SELECT id FROM rooms WHERE owner_domain = $1`, peer)
	for _, id := range copies {
		change, err := s.Rooms.ChangeAsRelay(tx, id)
		if err != nil {
			return err
		} else if change.Room.Standing == "" {
			closeCopy(change, spec.Disconnected, spec.Errorf(spec.PeerRemoved, "the link with %s was removed before this was delivered", peer))
		}
	}
	return err
}

// Incidents lists the latest forks.
func (s *Service) Incidents(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.IncidentList, err error) {
	if err := s.Directory.Check(ctx, caller, managing); err != nil {
		return list, err
	}
	list.Incidents, err = store.List(ctx, s.db, func(row store.Row) (incident spec.Incident, err error) {
		var encoded []byte
		var name string
		if err = row.Scan(&encoded, &name); err == nil {
			err = json.Unmarshal(encoded, &incident)
		}
		incident.Name = name
		return incident, err
	}, `SELECT i.incident, r.name FROM incidents i CROSS JOIN rooms r WHERE r.id = i.room ORDER BY i.position DESC LIMIT 200`)
	return list, err
}

// Sharing tells a member who else has a part in a room.
func (s *Service) Sharing(ctx context.Context, caller *identity.Caller, in *spec.InRoom) (sharing spec.Sharing, err error) {
	view, err := s.Rooms.View(ctx, caller, in.Room)
	if err != nil {
		return sharing, err
	}
	governance := view.Room.Governance
	profiles, err := s.Directory.Profiles(ctx, slices.Concat(governance.Approvers, governance.Recoverers))
	if err != nil {
		return sharing, err
	}
	for _, id := range governance.Approvers {
		sharing.Approvers = append(sharing.Approvers, profiles[id])
	}
	for _, id := range governance.Recoverers {
		sharing.Recoverers = append(sharing.Recoverers, profiles[id])
	}
	if sharing.Motions, err = s.motions(ctx, in.Room, s.Ledger.Now()); err != nil || view.Room.OwnerDomain != s.domain {
		return sharing, err
	}
	if sharing.Guests, err = s.guestsIn(ctx, view.Room); err != nil {
		return sharing, err
	}
	shares, err := s.loadShares(ctx, `room = $1`, in.Room)
	for _, sh := range shares {
		if err == nil && view.Room.Guests[sh.peer] > 0 {
			var waiting int64
			waiting, _, err = s.backlog(ctx, sh)
			sharing.Partners = append(sharing.Partners, spec.PartnerShare{Domain: sh.peer, Head: sh.Head, Signature: sh.Signature, Waiting: waiting > 0})
		}
	}
	return sharing, err
}

func (s *Service) guestsIn(ctx context.Context, room rules.Room) ([]spec.Guest, error) {
	return store.List(ctx, s.db, func(row store.Row) (g spec.Guest, err error) {
		var expiresMS int64
		err = row.Scan(&g.PersonID, &g.Handle, &g.Name, &g.Membership, &g.Sponsor.PersonID, &g.Sponsor.Handle, &g.Sponsor.Name, &expiresMS, &g.Unsponsored)
		g.ExpiresAt = spec.TimeOf(expiresMS)
		return g, err
	}, `
		SELECT p.id, p.handle, p.name, m.membership, sponsor.id, sponsor.handle, sponsor.name, g.expires_at,
			NOT EXISTS (SELECT 1 FROM members WHERE room = $2 AND person = g.issuer AND membership = 'joined')
		FROM grants g CROSS JOIN people p CROSS JOIN people sponsor CROSS JOIN members m
		WHERE g.room = $1 AND g.kind = 'room' AND g.ended_at = 0 AND p.id = g.holder AND p.owner = '' AND sponsor.id = g.issuer AND m.room = $2 AND m.person = p.id
		ORDER BY p.handle`, room.ID, room.Number)
}
