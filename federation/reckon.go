package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"parley/federation/peers"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

const reportsPerPage = 100

// Reckon is a background step of a domain that has been restored. It asks each partner that has not
// answered yet about every room, since one may have been shared, and have moved, after the backup.
func (s *Service) Reckon(ctx context.Context) (more bool, err error) {
	if s.Ledger.Domain().RestoredMS == 0 {
		return false, nil
	}
	waiting, err := s.unreckoned(ctx)
	if err != nil {
		return false, err
	}
	var asking sync.WaitGroup
	failures := make(chan error, len(waiting))
	for peer := range waiting {
		asking.Go(func() {
			if err := s.reckonWith(ctx, peer); err != nil {
				failures <- fmt.Errorf("%s has not confirmed its rooms since the restore: %w", peer, err)
			}
		})
	}
	asking.Wait()
	close(failures)
	if waiting, err = s.unreckoned(ctx); err == nil {
		err = s.thawConfirmed(ctx, waiting)
	}
	return false, cmp.Or(err, <-failures)
}

// unreckoned leaves out the partners that an administrator has given up. One that is resumed is asked then.
func (s *Service) unreckoned(ctx context.Context) (map[string]bool, error) {
	reckoned, reckonedErr := store.List(ctx, s.db, store.Value[string], `SELECT domain FROM reckoned_peers`)
	all, err := s.Peers.All(ctx)
	waiting := map[string]bool{}
	for _, peer := range all {
		if !givenUp(peer, nil) && !slices.Contains(reckoned, peer.Domain) {
			waiting[peer.Domain] = true
		}
	}
	return waiting, errors.Join(reckonedErr, err)
}

func (s *Service) reckonWith(ctx context.Context, peer string) error {
	incarnations, err := ledger.Incarnations(ctx, s.db)
	if err != nil {
		return err
	}
	question := spec.Reckoning{Incarnation: incarnations[len(incarnations)-1]}
	for {
		answer, err := peers.CallPromptly(ctx, s.Peers, peer, spec.Reckon, &question)
		switch {
		case err != nil:
			return err
		case answer.Next == "":
			return s.db.Save(ctx, store.Exec(`INSERT INTO reckoned_peers VALUES ($1) ON CONFLICT DO NOTHING`, peer))
		case answer.Next <= question.After || len(answer.Rooms) > reportsPerPage:
			return errors.New("its pages are out of order, or too long")
		}
		question.After, question.Lost = answer.Next, nil
		for _, report := range answer.Rooms {
			lost, err := s.weigh(ctx, peer, report)
			if err != nil {
				return fmt.Errorf("%.80s: %w", report.Room, err)
			} else if lost {
				question.Lost = append(question.Lost, report.Room)
			}
		}
	}
}

// weigh acts on a partner's report, and says whether its copy has lost its owner.
func (s *Service) weigh(ctx context.Context, peer string, report spec.RoomReport) (lost bool, err error) {
	keys := s.keyBook(ctx)
	var moves []spec.Manifest
	for _, handover := range report.Handovers {
		manifest, proven, err := openHandover(report.Room, handover, keys)
		if err != nil || !proven {
			break
		}
		moves = append(moves, manifest)
	}
	lost = report.Owner == s.domain // Unless this domain turns out to have the room.
	err = s.changeRoom(ctx, report.Room, func(change *roomserver.Change) error {
		room := &change.Room
		if at := slices.IndexFunc(moves, func(move spec.Manifest) bool { return move.Epoch == room.OwnerEpoch+1 }); at >= 0 && !change.Remote() {
			lost = false
			return s.movedAway(change, moves[at], report.Handovers[at])
		}
		if report.Owner != s.domain || room.Standing == spec.Quarantined || room.Standing == spec.Tombstoned {
			return nil
		}
		held, err := linkAt(change, report.Seq)
		if lost = held != report.Link; change.Remote() {
			lost = room.Unconfirmed // It has moved here, and all of that is lost.
		}
		// A partner that has no known part in the room closes only its own copy.
		if err != nil || !lost || !room.Unconfirmed || !slices.Contains(room.Partners(s.domain), peer) {
			return err
		}
		raise(change, spec.Incident{
			Domain: peer, Summary: peer + " holds events of the room, or a move of it, that " + s.domain + " lost when it was restored.",
			Seq: report.Seq, Held: held, Claimed: report.Link,
		})
		change.Because()
		change.Write(`DELETE FROM reckoned_peers`) // The room's other partners must hear of it too.
		return s.release(change)
	})
	if err == nil && report.Owner != s.domain && len(moves) > 0 {
		if err = s.follow(ctx, report.Room, report.Handovers[:len(moves)]); spec.CodeOf(err) != "" && !spec.CodeOf(err).Temporary() {
			return false, nil // The copy stays as it is, and the owner's relay will show why.
		}
	}
	return lost, err
}

// linkAt returns zeros for a seq that the room does not have.
func linkAt(change *roomserver.Change, seq int64) (link spec.Hash, err error) {
	stored, err := store.One(change.Context(), change.DB(), store.Value[[]byte], `SELECT link FROM log WHERE room = $1 AND seq = $2`, change.Room.Number, seq)
	if copy(link[:], stored); errors.Is(err, store.ErrNoRows) {
		return link, nil
	}
	return link, err
}

// movedAway makes a room a copy, on a handover that this domain has no memory of.
func (s *Service) movedAway(change *roomserver.Change, manifest spec.Manifest, handover spec.Handover) (err error) {
	room := &change.Room
	recordRestore(change, "room.moved", "It had moved to "+manifest.To+" after the backup was taken.")
	heir := room.Heir()
	if !manifest.Recovery { // This domain has signed it.
		heir = manifest.To
	}
	if room.Ownership, err = room.Recover(heir, manifest.Move); err != nil {
		return err
	}
	saveHandover(change.Tx, room.ID, manifest.Epoch, handover)
	standDown(change)
	head, err := change.Head(room.Number)
	if err != nil {
		return err
	}
	if head.Seq > manifest.Cutoff || head.Seq == manifest.Cutoff && head.Link != manifest.Link {
		raise(change, spec.Incident{
			Domain: manifest.To, Summary: "The room went on here after the restore, though it had moved to " + manifest.To + ".",
			Seq: manifest.Cutoff, Held: head.Link, Claimed: manifest.Link,
		})
	}
	return s.release(change)
}

// answerReckoning tells a restored partner how the rooms stand that it owns or has owned, or has a copy of.
func (s *Service) answerReckoning(ctx context.Context, peer peers.Peer, in *spec.Reckoning) (answer spec.RoomReports, err error) {
	if said := in.Incarnation; said.Domain != peer.Domain || !peer.Keys.Verify(spec.ReceiptKey, said.Preimage(), said.Signature) {
		return answer, spec.Errorf(spec.BadSignature, "the incarnation is not one that %s has signed", peer.Domain)
	} else if len(in.Lost) > reportsPerPage {
		return answer, spec.Errorf(spec.TooLarge, "a reckoning names at most %d rooms", reportsPerPage)
	}
	for _, room := range in.Lost {
		if err := s.changeRoom(ctx, room, func(change *roomserver.Change) error { return orphan(change, peer.Domain) }); err != nil {
			return answer, err
		}
	}
	answer.Rooms, err = store.List(ctx, s.db, func(row store.Row) (report spec.RoomReport, err error) {
		var link []byte
		err = row.Scan(&report.Room, &report.Owner, &report.Seq, &link)
		copy(report.Link[:], link)
		return report, err
	}, `
		SELECT r.id, r.owner_domain, coalesce(l.seq, 0), l.link FROM rooms r
		LEFT JOIN log l ON r.owner_domain = $1 AND l.room = r.number AND l.seq = (SELECT max(seq) FROM log WHERE room = r.number)
		WHERE r.id IN (
			SELECT id FROM rooms WHERE owner_domain = $1 AND id > $2 UNION
			SELECT id FROM rooms WHERE owner_epoch > 1 AND id > $2 AND (id LIKE '%:' || $1 OR id IN (SELECT room FROM shares WHERE peer = $1))
			ORDER BY 1 LIMIT $3)
		ORDER BY r.id`, peer.Domain, in.After, int64(reportsPerPage))
	for i := 0; err == nil && i < len(answer.Rooms); i++ {
		answer.Next = answer.Rooms[i].Room
		answer.Rooms[i].Handovers, err = s.handovers(ctx, answer.Next, 0)
	}
	if err != nil || answer.Next != "" {
		return answer, err
	}
	l := s.link(peer.Domain)
	l.forgetful.Store(true)
	l.retryNow()
	return answer, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		tx.Record(spec.AuditRecord{Action: "peer.restored", Allowed: true, Resource: peer.Domain, Details: map[string]string{"incarnation": string(spec.MustEncode(&in.Incarnation))}})
		return nil
	})
}

// orphan closes a copy whose owner says that it cannot go on with the room.
func orphan(change *roomserver.Change, owner string) error {
	head, err := change.Head(change.Room.Number)
	if err == nil && change.Room.OwnerDomain == owner && change.Room.Standing != spec.Tombstoned {
		raise(change, spec.Incident{
			Domain: owner, Summary: owner + " was restored from a backup that lacks some of what this domain holds of the room.", Seq: head.Seq, Held: head.Link,
		})
	}
	return err
}
