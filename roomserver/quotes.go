package roomserver

import "parley/roomserver/rules"

// A reply usually answers a recent message, which the sequencer then need not load.

// quotable is all that decides whether someone may answer an event. None of it ever changes.
type quotable struct{ room, targetSeq int64 }

// checkQuote refuses a reply to an event that its sender cannot see.
func (e *Event) checkQuote() error {
	e.state.quoted = true
	quoted, err := e.service.quotables.Get(e.Tx, string(e.ReplyTo), func() (quotable, error) {
		stored, err := e.committedEvent(e.ReplyTo)
		if err != nil {
			return quotable{}, err
		}
		return quotable{stored.Room, stored.Target.Seq()}, nil
	})
	if err != nil {
		return err
	} else if quoted.room != e.Room.Number {
		return errNoSuchEvent
	}
	return e.checkSight(rules.Fact{Seq: e.ReplyTo.Seq(), TargetSeq: quoted.targetSeq})
}

// keepQuotable remembers a message in a room where people quote. Its command may yet fail, and
// then nobody learns its ID. But a sender who chose the salt could work it out.
func (e *Event) keepQuotable() {
	if e.state.quoted && e.Origin == nil {
		_, _ = e.service.quotables.Get(e.Tx, string(e.ID), func() (quotable, error) { return quotable{room: e.Room.Number}, nil })
	}
}
