package federation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"parley/federation/peers"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// The room's log is the relay's outbox: a share is only a cursor into it.

// relayBytes leaves room in a request for base64, a roster and a round's contributions.
const relayBytes = 2 << 20

func startSharing(tx *ledger.Tx, peer string, room spec.RoomID) {
	tx.Write(`INSERT INTO shares VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, peer, room, []byte("{}"))
	tx.Changed(sharesChanged + peer + " " + string(room))
}

func (s *Service) loadShares(ctx context.Context, where string, args ...any) ([]*share, error) {
	return store.List(ctx, s.db, func(row store.Row) (*share, error) {
		sh := &share{due: true}
		var progress []byte
		if err := row.Scan(&sh.peer, &sh.room, &progress); err != nil {
			return nil, err
		}
		return sh, json.Unmarshal(progress, &sh.progress)
	}, `SELECT peer, room, progress FROM shares WHERE `+where+` ORDER BY peer, room`, args...)
}

// takeStock notes which shares are due.
func (l *link) takeStock(ctx context.Context) error {
	l.mu.Lock()
	scan, touched := l.scan, l.touched
	l.scan, l.touched = false, map[spec.RoomID]bool{}
	l.mu.Unlock()
	if l.forgetful.Swap(false) { // It is sent each room's state, and then says what it lacks.
		for _, sh := range l.shares {
			sh.rewind(sh.Sent+1, true)
			sh.due, sh.parts = true, spec.Hash{}
		}
	}
	var fresh []string
	for room := range touched {
		if sh := l.shares[room]; sh != nil {
			sh.due = true
		} else {
			fresh = append(fresh, string(room))
		}
	}
	where, args := `peer = $1 AND room = ANY($2)`, []any{l.peer, fresh}
	if scan {
		where, args = `peer = $1`, args[:1]
	} else if len(fresh) == 0 {
		return nil
	}
	stored, err := l.loadShares(ctx, where, args...)
	if err != nil {
		l.rescan()
		return err
	}
	l.Service.mu.Lock()
	defer l.Service.mu.Unlock()
	for _, sh := range stored {
		if known := l.shares[sh.room]; known == nil {
			l.shares[sh.room], l.sharers[sh.room] = sh, append(l.sharers[sh.room], l)
		} else {
			known.due, known.trouble.next = true, time.Time{}
		}
	}
	return nil
}

// relay sends one request, with a page of each room that is due. Map order shares
// out a full request among the rooms.
func (l *link) relay(ctx context.Context) (rest time.Duration, err error) {
	l.deciding.subside(0)
	if err := l.takeStock(ctx); err != nil {
		return 0, err
	}
	var batch []*update
	rest, left := idle, budget{events: spec.MaxRelayedEvents, bytes: relayBytes}
	for _, sh := range l.shares {
		if !sh.due {
			continue
		}
		if wait := sh.trouble.left(); wait > 0 {
			rest = min(rest, wait)
			continue
		}
		if rest = 0; left.events <= 0 || left.bytes <= 0 || len(batch) == spec.MaxRelayedRooms {
			break
		}
		next, err := l.attend(ctx, sh, &left)
		if err != nil {
			l.trouble(sh, err)
		} else if next != nil {
			batch = append(batch, next)
		}
	}
	if len(batch) == 0 {
		return rest, nil
	}
	return 0, l.deliver(ctx, batch)
}

// attend returns a share's next update. Once there is none, it may be time to hand the room over.
func (l *link) attend(ctx context.Context, sh *share, left *budget) (*update, error) {
	if err := l.look(ctx, sh); err != nil {
		return nil, err
	}
	if room := sh.view.Room; room.Unconfirmed || room.OwnerDomain == l.domain && room.Standing != "" && room.Standing != spec.Moving {
		sh.due = false // After a restore, what this domain has may contradict the partner's copy.
		l.reach(sh.room, sh.view.AsOf)
		return nil, nil
	}
	if acted, err := l.tidyTransfer(ctx, sh); acted || err != nil {
		return nil, err
	}
	if sh.readyToMove() {
		return nil, l.move(ctx, sh)
	}
	next, err := l.prepare(ctx, sh, left)
	if err == nil && next == nil && !sh.readyToMove() {
		sh.due = false
		l.reach(sh.room, sh.view.AsOf)
	}
	return next, err
}

func (l *link) look(ctx context.Context, sh *share) error {
	renew := sh.view.Renew
	if sh.view == nil {
		renew = func(ctx context.Context) (*partnerView, error) { return l.Rooms.ViewFor(ctx, l.peer, sh.room) }
	}
	view, err := renew(ctx)
	if err == nil {
		sh.view = view
	}
	return err
}

// trouble holds one room back, so that the others go on.
func (l *link) trouble(sh *share, err error) {
	sh.trouble.fail()
	l.note(fmt.Errorf("%s: %w", sh.room, err))
	if sh.view != nil {
		l.reach(sh.room, sh.view.AsOf)
	}
}

func (l *link) deliver(ctx context.Context, batch []*update) error {
	request := spec.Relay{Rooms: make([]spec.CopyUpdate, len(batch))}
	for i, next := range batch {
		request.Rooms[i] = next.CopyUpdate
	}
	answer, err := peers.Call(ctx, l.Peers, l.peer, spec.RelayRooms, &request)
	if err == nil && len(answer.Rooms) != len(batch) {
		err = errors.New("the partner did not acknowledge each room")
	}
	if l.note(err); err != nil {
		for _, next := range batch {
			next.share.reachable = false
			l.reach(next.Room, next.share.view.AsOf)
			if spec.CodeOf(err) == spec.TooLarge { // Each is tried again in other company.
				next.share.trouble.fail()
			}
		}
		return err
	}
	keys, err := l.keysOf(ctx, l.peer)
	if err != nil {
		return err
	}
	var writes []store.Write
	for i, next := range batch {
		sh := next.share
		if err := l.acknowledged(ctx, next, answer.Rooms[i], keys); err != nil {
			l.trouble(sh, err)
		}
		writes = append(writes, store.Exec(`UPDATE shares SET progress = $3 WHERE peer = $1 AND room = $2`, l.peer, sh.room, []byte(spec.MustEncode(&sh.progress))))
	}
	return l.db.Commit(ctx, writes...)
}

func (l *link) acknowledged(ctx context.Context, sent *update, ack spec.RoomAck, keys spec.Keyring) error {
	sh := sent.share
	if ack.Error != nil {
		sh.reachable = false
		if ack.Resend > 0 && ack.Resend <= sh.Sent {
			sh.rewind(ack.Resend, true)
			return nil
		}
		if len(ack.Handovers) > 0 { // The room has gone on without this domain.
			if err := l.follow(ctx, sh.room, ack.Handovers); err != nil {
				return err
			}
		}
		return FromPartner(l.peer, ack.Error)
	}
	if head, page := ack.Head, sent.Page.Head; page.Seq != 0 {
		if head.Domain != l.peer || head.Room != page.Room || head.Seq != page.Seq || head.Link != page.Link || head.State != spec.RemoteAccepted ||
			!keys.Verify(spec.ReceiptKey, head.Preimage(), ack.Signature) {
			return errors.New("the partner did not sign for what it was sent")
		}
		if head.Seq >= sent.then.Head.Seq {
			sent.then.Head, sent.then.Signature = head, ack.Signature
		}
	}
	sh.progress, sh.parts, sh.trouble, sh.reachable = sent.then, sent.parts, backoff{}, true
	if ack.Resend > 0 && ack.Resend <= sh.Sent {
		sh.rewind(ack.Resend, false)
	}
	l.reach(sh.room, sh.Sent) // A busy room is never without an update that is due.
	return nil
}
