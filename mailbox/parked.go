package mailbox

import (
	"time"

	"parley/spec"
)

// Loading a reader's rights costs as much as they have rooms. So the subscription of
// someone who has many stays in the hub for a while after it closes, where it is given
// nothing but is dropped like any other. If their device returns, it takes up from there.
const (
	minParkedRooms = 32
	parkedFor      = 5 * time.Minute
)

// The hub's lock is held for all of these.

// parked returns a device's parked subscription, if it has one.
func (h *hub) parked(person spec.PersonID, harness spec.HarnessID) *Subscription {
	for sub := range h.byPerson[person] {
		if sub.harness == harness && sub.parking != nil {
			return sub
		}
	}
	return nil
}

// park keeps a subscription that has closed, if that is worth it.
func (sub *Subscription) park() bool {
	hub := &sub.service.hub
	if sub.stale || len(sub.rooms) < minParkedRooms || hub.parked(sub.person, sub.harness) != nil {
		return false
	}
	var parking *time.Timer
	parking = time.AfterFunc(parkedFor, func() {
		hub.mu.Lock()
		defer hub.mu.Unlock()
		if sub.parking == parking {
			sub.leave()
		}
	})
	sub.parking, sub.wake, sub.queue, sub.queuedBytes, sub.signals = parking, func() {}, nil, 0, nil
	return true
}

// resume hands a parked subscription to a new connection, which has missed all since its cursor.
func (sub *Subscription) resume(at cursor, wake func()) {
	sub.parking.Stop()
	sub.parking, sub.at, sub.wake, sub.caughtUp = nil, at, wake, false
	sub.miss()
}
