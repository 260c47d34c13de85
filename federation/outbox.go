package federation

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// rejectionsKept is how long a sender can still find out that a send was rejected.
const rejectionsKept = 30 * 24 * time.Hour

// queued is a row of the outbox.
type queued struct {
	spec.ForwardedSend
	position int64
	peer     string
	member   spec.PersonID
	harness  spec.HarnessID
	revoked  bool
	last     bool // it only marks the end of what was queued for a room that has moved here
	queuedMS int64
	refusal  *spec.Error
}

// submission returns what the sender sent.
func (q *queued) submission() spec.Submission { return withContent(&q.ForwardedSend) }

func withContent(send *spec.ForwardedSend) spec.Submission {
	sent := send.Submission
	sent.Content = send.Payload
	return sent
}

var errEnough = errors.New("the page is full")

// loadQueued stops early once it has maxBytes.
func (s *Service) loadQueued(ctx context.Context, maxBytes int, where string, args ...any) (rows []*queued, err error) {
	err = s.db.Each(ctx, `
		SELECT o.position, o.peer, o.room, o.member, o.harness, o.sealed, o.queued_at, o.refusal,
			EXISTS (SELECT 1 FROM harnesses h WHERE h.id = o.harness AND h.revoked_at > 0)
		FROM outbox o WHERE `+where, args, func(row store.Row) error {
		var q queued
		var sealed, refusal []byte
		err := row.Scan(&q.position, &q.peer, &q.Room, &q.member, &q.harness, &sealed, &q.queuedMS, &refusal, &q.revoked)
		if q.last = sealed == nil; err == nil && !q.last {
			err = s.sealer.OpenJSON(sealed, &q.ForwardedSend)
		}
		if err == nil && refusal != nil {
			err = json.Unmarshal(refusal, &q.refusal)
		}
		if rows, maxBytes = append(rows, &q), maxBytes-len(sealed); err == nil && maxBytes <= 0 {
			return errEnough
		}
		return err
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return rows, err
}

var outboxTable = store.NewTable("outbox", []store.Column{
	{Name: "position", Type: store.Integer}, {Name: "peer", Type: store.Text}, {Name: "room", Type: store.Text}, {Name: "member", Type: store.Text},
	{Name: "harness", Type: store.Text}, {Name: "once", Type: store.Blob}, {Name: "sealed", Type: store.Blob}, {Name: "queued_at", Type: store.Integer},
})

// Enqueue implements [roomserver.Federation].
func (s *Service) Enqueue(e *roomserver.Event, once []byte) error {
	send := spec.ForwardedSend{Room: e.Room.ID, Submission: e.Submission, Payload: e.Payload()}
	send.From.Label = spec.Label{Address: e.Person.Address(), Name: e.Person.Name}
	send.Submission.Content, send.Submission.Provenance = nil, nil
	var harness spec.HarnessID
	if once == nil {
		send.Submission.Subject = ""
	} else {
		if err := s.bindKey(e); err != nil {
			return err
		}
		harness, send.From.Harness = e.Caller.Harness.ID, e.Caller.Harness.Kind
		s.handed.Add(e.Origin.Claim(e.Room.ID, e.Type, e.Key, e.Refs, spec.Digest(e.Salt, e.Payload())), e.Caller.Sender())
		if e.Caller.Agent() != "" { // Its owner need see only the latest try.
			e.Project(`DELETE FROM outbox WHERE member = $1 AND once = $2 AND refusal IS NOT NULL`, e.Person.PersonID, once)
		}
	}
	if e.Stamp != nil { // The host is not told of other rooms.
		stamp := *e.Stamp
		stamp.Sources, send.Submission.Provenance = nil, &stamp
	}
	s.lastQueued = e.Queued
	e.ProjectRow(outboxTable, e.Queued, e.Room.OwnerDomain, string(e.Room.ID), string(e.Person.PersonID), string(harness), once, s.sealer.SealJSON(&send), e.Now().UnixMilli())
	return nil
}

// bindKey ties the key of a submission to the harness that sent it, the first time that it is seen.
func (s *Service) bindKey(e *roomserver.Event) error {
	fingerprint := e.Origin.Fingerprint()
	harness, err := s.hostKeys.Get(e.Tx, fingerprint, func() (spec.HarnessID, error) { return s.harnessOfKey(e.Context(), fingerprint) })
	switch {
	case err != nil || harness == e.Caller.Harness.ID:
		return err
	case harness != "" || !e.Signed(e.Room.ID):
		return spec.Errorf(spec.ForgedSender, "the origin is not this device's signature on the submission")
	}
	e.Write(`INSERT INTO host_keys VALUES ($1, $2, $3, FALSE)`, fingerprint, e.Caller.Harness.ID, e.Room.OwnerDomain)
	e.Changed(fingerprint)
	return nil
}

// AwaitAgain implements [roomserver.Federation].
func (s *Service) AwaitAgain(ctx context.Context, once []byte, sent spec.Submission, done func(*spec.Receipt, error)) (found bool, err error) {
	rows, err := s.loadQueued(ctx, 1, `o.once = $1 AND o.refusal IS NULL`, once)
	if len(rows) == 0 {
		return false, err
	}
	first := rows[0].submission()
	if first.Refs != sent.Refs || !bytes.Equal(first.Payload(), sent.Payload()) {
		return true, roomserver.ErrKeyReused
	}
	s.await(rows[0].peer, rows[0].position, rows[0].Room, rows[0].member, first, done)
	return true, nil
}

// checkRoom bounds the outbox while a host is away. Counting is slow, so it is done once a second for each member.
func (s *Service) checkRoom(ctx context.Context, member spec.PersonID, host string) error {
	s.mu.Lock()
	l := s.links[host]
	s.mu.Unlock()
	if l == nil || !l.forwarding.failing.Load() && !l.forwarding.stuck() && !l.holding.Load() {
		return nil
	}
	last, _ := s.counted.Get(member)
	if time.Since(last.at) > time.Second {
		waiting, err := store.One(ctx, s.db, store.Value[int64], `SELECT count(*) FROM outbox WHERE member = $1 AND refusal IS NULL`, member)
		if err != nil {
			return err
		}
		last = backlog{waiting, time.Now()}
		s.counted.Add(member, last)
	}
	if last.waiting >= spec.MaxQueuedSends {
		return spec.Errorf(spec.TooLarge, "%d of your sends are waiting for partners; send more once they are delivered", last.waiting)
	}
	return nil
}

type backlog struct {
	waiting int64
	at      time.Time
}

// Outbox lists the sends of the caller and their agents that have not landed.
func (s *Service) Outbox(ctx context.Context, caller *identity.Caller, in *spec.OutboxQuery) (page spec.Outbox, err error) {
	const perPage = 200
	after, _ := strconv.ParseInt(s.openID(in.After), 10, 64)
	rows, err := s.loadQueued(ctx, spec.MaxPageBytes, ownSends+` AND o.position > $2 AND o.sealed IS NOT NULL ORDER BY o.position LIMIT $3`, caller.Member.PersonID, after, perPage)
	if err != nil || len(rows) == 0 {
		return page, err
	}
	// A send can be given up on after an answer was lost, and turn out to have landed.
	landed, err := store.List(ctx, s.db, store.Value[int64], `
		SELECT o.position FROM outbox o WHERE `+ownSends+` AND o.position BETWEEN $2 AND $3 AND o.refusal IS NOT NULL
			AND EXISTS (SELECT 1 FROM log WHERE once = o.once)`, caller.Member.PersonID, rows[0].position, rows[len(rows)-1].position)
	size := 0
	for _, q := range rows {
		sent := q.submission()
		entry := spec.OutboxEntry{
			ID: s.sealer.Encode(strconv.AppendInt(nil, q.position, 10)), Room: q.Room, Type: sent.Type, Key: sent.Key, Refs: sent.Refs, Content: sent.Content,
			Sender: q.member, State: "queued", Host: q.peer, QueuedAt: spec.TimeOf(q.queuedMS), Error: q.refusal,
		}
		if sent.Type.InCustody() {
			entry.Content = nil
		}
		if size += len(sent.Content); q.refusal != nil {
			entry.State = "rejected"
		}
		if page.Next = entry.ID; q.refusal == nil || q.refusal.Code == spec.IdempotencyConflict || !slices.Contains(landed, q.position) {
			page.Entries = append(page.Entries, entry)
		}
	}
	if len(rows) < perPage && size <= spec.MaxPageBytes/2 {
		page.Next = ""
	}
	return page, err
}

const ownSends = `o.member IN (SELECT id FROM people WHERE id = $1 OR owner = $1)`

// An entry's ID is its log position, hidden, since that would tell how busy the domain is.
func (s *Service) openID(id string) string {
	position, _ := s.sealer.Decode(id)
	return string(position)
}

// Dismiss forgets one of the caller's rejected sends. A queued one cannot be taken back: the owner may have it.
func (s *Service) Dismiss(ctx context.Context, caller *identity.Caller, in *spec.ByID) (spec.Empty, error) {
	position, _ := strconv.ParseInt(s.openID(in.ID), 10, 64)
	rows, err := s.loadQueued(ctx, 1, ownSends+` AND o.position = $2`, caller.Member.PersonID, position)
	switch {
	case err != nil:
		return spec.Empty{}, err
	case len(rows) == 0:
		return spec.Empty{}, spec.Errorf(spec.NotFound, "your outbox has no such send")
	case rows[0].refusal == nil:
		return spec.Empty{}, spec.Errorf(spec.Conflict, "the send is still queued, and %s may have it; delete the message once it has landed", rows[0].peer)
	}
	defer s.Mailbox.Hint(rows[0].Room, caller.Member.PersonID)
	return spec.Empty{}, s.db.Save(ctx, store.Exec(`DELETE FROM outbox WHERE position = $1`, position))
}

// ForgetRejections is a background step that deletes old rejected sends, and then a host's old refusals.
func (s *Service) ForgetRejections(ctx context.Context) (more bool, err error) {
	old, err := store.List(ctx, s.db, store.Value[int64],
		`SELECT position FROM outbox WHERE refusal IS NOT NULL AND queued_at < $1 LIMIT 500`, s.Ledger.Now().Add(-rejectionsKept).UnixMilli())
	if err != nil {
		return false, err
	} else if len(old) == 0 {
		return s.forgetRefusals(ctx)
	}
	return true, s.db.Save(ctx, store.Exec(`DELETE FROM outbox WHERE position = ANY($1)`, old))
}
