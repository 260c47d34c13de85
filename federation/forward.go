package federation

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"parley/federation/peers"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

const forwardBytes = 4 << 20

// forward sends one request, with the oldest of what waits for the partner.
func (l *link) forward(ctx context.Context) (rest time.Duration, err error) {
	l.landing.subside(1) // One is being relayed back while the next is decided.
	rest, held := idle, []string{}
	for room, pause := range l.stalled {
		if wait := pause.left(); wait > 0 {
			rest, held = min(rest, wait), append(held, string(room))
		}
	}
	l.holding.Store(len(held) > 0)
	rows, err := l.loadQueued(ctx, forwardBytes, `o.peer = $1 AND o.refusal IS NULL AND NOT (o.room = ANY($2)) ORDER BY o.position LIMIT $3`, l.peer, held, spec.MaxForwarded)
	if err != nil {
		return 0, err
	}
	if revoked := slices.DeleteFunc(slices.Clone(rows), func(q *queued) bool { return !q.revoked }); len(revoked) > 0 {
		return 0, l.settle(ctx, revoked, refuseAll(revoked, spec.Errorf(spec.Forbidden, "the device that sent this was revoked before it was delivered")))
	}
	if l.peer == l.domain {
		if len(rows) == 0 {
			return rest, nil
		}
		results, err := l.land(ctx, rows)
		if err != nil {
			return 0, err
		}
		return 0, l.settle(ctx, rows, results)
	}
	request, told, err := l.loadErrands(ctx)
	if err != nil || len(rows)+len(told) == 0 {
		return rest, err
	}
	results, err := l.send(ctx, request, rows)
	if l.note(err); err != nil {
		l.errands.Store(true)
		if spec.CodeOf(err) == spec.PeerRemoved && len(rows) > 0 {
			return 0, l.settle(ctx, rows, refuseAll(rows, &spec.Error{Code: spec.PeerRemoved, Message: err.Error()}))
		}
		l.waiters.abandon(l.peer)
		return 0, err
	}
	if len(told) > 0 {
		l.errands.Store(true)
		if err := l.db.Commit(ctx, told...); err != nil {
			return 0, err
		}
	}
	return 0, l.settle(ctx, rows, results)
}

func refuseAll(rows []*queued, refusal *spec.Error) []spec.ForwardResult {
	return slices.Repeat([]spec.ForwardResult{{Error: refusal}}, len(rows))
}

// loadErrands returns what the partner must be told besides sends, and the writes that note that it was.
func (l *link) loadErrands(ctx context.Context) (request spec.Forward, told []store.Write, err error) {
	if !l.errands.Swap(false) {
		return request, nil, nil
	}
	request.Revoked, err = store.List(ctx, l.db, store.Value[string], `
		SELECT k.fingerprint FROM host_keys k CROSS JOIN harnesses h WHERE k.host = $1 AND NOT k.told AND h.id = k.harness AND h.revoked_at > 0 LIMIT $2`, l.peer, spec.MaxForwarded)
	if len(request.Revoked) > 0 {
		told = append(told, store.Exec(`UPDATE host_keys SET told = TRUE WHERE fingerprint = ANY($1)`, request.Revoked))
	}
	if err == nil {
		request.Answers, err = store.List(ctx, l.db, func(row store.Row) (a spec.TransferAnswer, err error) {
			err = row.Scan(&a.Room, &a.Transfer, &a.Consent)
			told = append(told, store.Exec(`UPDATE transfer_answers SET told = TRUE WHERE room = $1 AND transfer = $2 AND consent = $3`, a.Room, a.Transfer, a.Consent))
			return a, err
		}, `SELECT room, transfer, consent FROM transfer_answers WHERE peer = $1 AND NOT told LIMIT $2`, l.peer, spec.MaxForwarded)
	}
	if err != nil {
		l.errands.Store(true)
	}
	return request, told, err
}

// subjectOf is how a person is known to one host. Two hosts cannot tell by it that they have the same guest.
func (s *Service) subjectOf(person spec.Address, host string) string {
	mac := hmac.New(sha256.New, s.subjects)
	mac.Write([]byte(host + "\n" + string(person.Owner())))
	return spec.Hash(mac.Sum(nil)).String()
}

// send returns the host's results, with only such receipts as it has signed for exactly what was sent.
func (l *link) send(ctx context.Context, request spec.Forward, rows []*queued) ([]spec.ForwardResult, error) {
	for _, q := range rows {
		q.From.Subject = l.subjectOf(q.From.Address, l.peer)
		request.Sends = append(request.Sends, q.ForwardedSend)
	}
	answer, err := peers.Call(ctx, l.Peers, l.peer, spec.ForwardSends, &request)
	if err != nil {
		return nil, err
	} else if len(answer.Results) != len(rows) {
		return nil, errors.New("the partner did not answer each send")
	}
	keys, verified := l.keyBook(ctx), map[spec.RoomHead]string{}
	for i, q := range rows {
		result := &answer.Results[i]
		if result.Error != nil {
			result.Receipt, result.Error = nil, fromHost(l.peer, result.Error)
		} else if q.harness == "" {
			result.Receipt = nil
		} else if err := checkReceipt(q, result.Receipt, keys, verified); err != nil {
			return nil, fmt.Errorf("the partner's receipt is refused: %w", err)
		}
	}
	return answer.Results, nil
}

func checkReceipt(q *queued, receipt *spec.Receipt, keys func(string) (spec.Keyring, error), verified map[spec.RoomHead]string) error {
	if receipt == nil || len(receipt.Following) > spec.MaxRelayedEvents {
		return errors.New("it is missing or malformed")
	}
	receipt.State, receipt.OwnerState = spec.RemoteAccepted, cmp.Or(receipt.OwnerState, receipt.State)
	head, err := receipt.Head(q.Room, q.submission())
	if err != nil || len(receipt.Signature) > 0 && verified[head] == string(receipt.Signature) {
		return err
	}
	ring, err := keys(head.Domain)
	if err == nil && (head.State == spec.RemoteAccepted || !ring.Verify(spec.ReceiptKey, head.Preimage(), receipt.Signature)) {
		return errors.New("it is not signed by the room's owner")
	}
	verified[head] = string(receipt.Signature)
	return err
}

func passing(code spec.Code) bool {
	return code.Temporary() || code == spec.PeerSuspended || code == spec.Internal
}

// settle takes out of the outbox what has landed. What was rejected stays there for its
// sender to find, unless they were still waiting to hear. An agent's stays for its owner.
func (l *link) settle(ctx context.Context, rows []*queued, results []spec.ForwardResult) error {
	var writes []store.Write
	var gone []int64
	landed := map[spec.RoomID][]landing{}
	stalled := map[spec.RoomID]bool{}
	for i, q := range rows {
		switch result := results[i]; {
		case result.Error == nil:
			gone, landed[q.Room] = append(gone, q.position), append(landed[q.Room], landing{q, result.Receipt})
		case passing(result.Error.Code):
			stalled[q.Room] = true
		default:
			waiting := l.waiters.take(q.position, &outcome{err: result.Error})
			if len(waiting) > 0 && !q.member.IsAgent() || q.last {
				gone = append(gone, q.position)
			} else {
				writes = append(writes, store.Exec(`UPDATE outbox SET refusal = $2 WHERE position = $1`, q.position, []byte(spec.MustEncode(result.Error))))
			}
			defer l.tell(q, waiting, nil, result.Error)
		}
	}
	for _, q := range rows {
		if !stalled[q.Room] {
			delete(l.stalled, q.Room)
		}
	}
	for room := range stalled {
		l.stalled[room] = cmp.Or(l.stalled[room], &backoff{})
		l.stalled[room].fail()
	}
	if len(gone) > 0 {
		writes = append(writes, store.Exec(`DELETE FROM outbox WHERE position = ANY($1)`, gone))
	}
	if len(writes) > 0 {
		if err := l.db.Commit(ctx, writes...); err != nil {
			return err
		}
	}
	var confirming sync.WaitGroup
	for room, sends := range landed {
		confirming.Go(func() { l.confirm(ctx, room, sends) })
	}
	end := l.landing.begin()
	go func() {
		confirming.Wait()
		end()
	}()
	return nil
}

func (l *link) tell(q *queued, waiting []*waiter, receipt *spec.Receipt, err error) {
	for _, w := range waiting {
		w.done(receipt, err)
	}
	if len(waiting) == 0 {
		l.Mailbox.Hint(q.Room, q.member)
		l.tellReplicas(q.position, receipt, err)
	}
}

type landing struct {
	*queued
	receipt *spec.Receipt
}

// confirm answers senders once the copy has their events, so that they read what they
// wrote. A receipt and a relay that disagree are a fork.
func (l *link) confirm(ctx context.Context, room spec.RoomID, sends []landing) {
	waiting, links := make([][]*waiter, len(sends)), map[int64]spec.Hash{}
	var last int64
	for i, send := range sends {
		waiting[i] = l.waiters.take(send.position, &outcome{receipt: send.receipt})
		if r := send.receipt; r != nil {
			links[r.Seq], last = spec.Link(r.Previous, r.Seq, spec.EnvelopeHash(r.Envelope)), max(last, r.Seq)
		}
	}
	l.until(ctx, room, func() bool {
		if sends[0].receipt == nil && sends[0].Submission.Type == spec.MemberAdd {
			return l.seated(ctx, room, sends[0].member)
		}
		head, err := l.copyHead(ctx, room)
		return head >= last || err != nil
	})
	fork, _ := errors.AsType[*roomserver.ForkError](l.Rooms.CheckLinks(ctx, room, links))
	for i, send := range sends {
		if r := send.receipt; fork != nil && r != nil && r.Seq == fork.Seq {
			head, _ := r.Head(room, send.submission())
			l.note(l.quarantine(ctx, room, fork, head, r.Signature))
		}
		l.tell(send.queued, waiting[i], send.receipt, nil)
	}
}

func (s *Service) seated(ctx context.Context, room spec.RoomID, member spec.PersonID) bool {
	joined, err := store.One(ctx, s.db, store.Value[bool], `
		SELECT EXISTS (SELECT 1 FROM members WHERE room = (SELECT number FROM rooms WHERE id = $1) AND person = $2 AND membership = 'joined')`, room, member)
	return joined || err != nil
}

// land sequences, in order, what was queued for rooms that have since moved here.
func (l *link) land(ctx context.Context, rows []*queued) ([]spec.ForwardResult, error) {
	sends := make([]spec.ForwardedSend, len(rows))
	for i, q := range rows {
		sends[i] = q.ForwardedSend
	}
	return l.decide(ctx, sends, func(run *run, i int) {
		switch q := rows[i]; {
		case q.last:
			run.alone(i, q.Room, func() error { return l.Ledger.Do(ctx, func(tx *ledger.Tx) error { return l.openUp(tx, q.Room) }) })
			l.Mailbox.Hint(q.Room, "")
		case q.harness == "":
			run.alone(i, q.Room, func() error { return l.onHomesWord(ctx, l.domain, &q.ForwardedSend) })
		default:
			run.submit(i, &q.ForwardedSend, func() (*identity.Caller, error) { return l.Directory.Caller(ctx, q.harness) })
		}
	})
}

// openUp lets a room that has moved here take new sends.
func (s *Service) openUp(tx *ledger.Tx, room spec.RoomID) error {
	change, err := s.Rooms.ChangeAsRelay(tx, room)
	if err == nil && change.Room.Standing == spec.Moving {
		tx.Record(spec.AuditRecord{Action: "transfer.settle", Allowed: true, Resource: string(room)})
		change.Room.Standing = ""
		change.Save()
	}
	return err
}
