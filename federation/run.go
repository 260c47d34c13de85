package federation

import (
	"cmp"
	"context"
	"sync"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/roomserver"
	"parley/spec"
)

// run takes forwarded sends to the sequencer together. Once one must be tried again,
// so must all later ones for its room, which keeps them in order.
type run struct {
	ctx     context.Context
	link    *link
	refused map[string]*spec.Error
	lanes   map[spec.RoomID]*roomserver.Lane
	pending sync.WaitGroup

	mu      sync.Mutex
	results []spec.ForwardResult
	stalled map[spec.RoomID]*spec.Error
}

// decide has each send go through a run, and returns the results.
func (l *link) decide(ctx context.Context, sends []spec.ForwardedSend, each func(r *run, i int)) ([]spec.ForwardResult, error) {
	l.running.Lock()
	defer l.running.Unlock()
	defer l.deciding.begin()()
	refused, err := l.refusedBefore(ctx, sends)
	if err != nil {
		return nil, err
	}
	r := &run{
		ctx: ctx, link: l, refused: refused,
		lanes: map[spec.RoomID]*roomserver.Lane{}, results: make([]spec.ForwardResult, len(sends)), stalled: map[spec.RoomID]*spec.Error{},
	}
	for i := range sends {
		each(r, i)
	}
	r.pending.Wait()
	return r.results, nil
}

func (r *run) answer(i int, room spec.RoomID, receipt *spec.Receipt, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.results[i].Error = forPartner(r.ctx, err); err == nil {
		r.results[i].Receipt = receipt
	} else if passing(r.results[i].Error.Code) {
		r.stalled[room] = r.results[i].Error
	}
}

func (r *run) blocked(i int, room spec.RoomID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.results[i].Error = r.stalled[room]
	return r.results[i].Error != nil
}

// submit queues a send as the caller that find returns.
func (r *run) submit(i int, send *spec.ForwardedSend, find func() (*identity.Caller, error)) {
	l, room := r.link, send.Room
	if refusal := r.refused[saltOf(&send.Submission)]; refusal != nil {
		r.answer(i, room, nil, refusal)
		return
	} else if r.blocked(i, room) {
		return
	}
	if r.lanes[room] == nil {
		r.lanes[room] = &roomserver.Lane{Carried: l.peer == l.domain, Refused: func(tx *ledger.Tx, sent *spec.Submission, err error) { l.keepRefusal(tx, room, sent, err) }}
	}
	r.pending.Add(1)
	done := func(receipt *spec.Receipt, err error) {
		r.answer(i, room, receipt, err)
		r.pending.Done()
	}
	caller, err := find()
	if err == nil {
		err = l.Rooms.Queue(r.ctx, caller, room, withContent(send), r.lanes[room], done)
	}
	if refusal := err; final(refusal) {
		err = cmp.Or(l.Ledger.Do(r.ctx, func(tx *ledger.Tx) error {
			l.keepRefusal(tx, room, &send.Submission, refusal)
			return nil
		}), refusal)
	}
	if err != nil {
		done(nil, err)
	}
}

// alone does something that is not a submission, after all that came before it.
func (r *run) alone(i int, room spec.RoomID, do func() error) {
	if r.pending.Wait(); !r.blocked(i, room) {
		r.answer(i, room, nil, do())
	}
}
