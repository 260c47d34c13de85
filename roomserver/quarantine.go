package roomserver

import (
	"context"
	"math"
	"slices"
	"time"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// QuarantineSchema creates the table that says which events are in quarantine. The log's own
// column only repeats it, so that a read needs no join.
var QuarantineSchema = store.Migration{Name: "quarantine/1", SQL: `
CREATE TABLE quarantined (
    room INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    compromise TEXT NOT NULL, -- empty if it is the room's owner that says so
    event TEXT NOT NULL,
    position INTEGER NOT NULL,
    judgment TEXT NOT NULL,
    PRIMARY KEY (room, seq, compromise)
);
CREATE INDEX quarantined_by_compromise ON quarantined (compromise, position);`}

// inQuarantine is seqs of the room $1.
const inQuarantine = `(SELECT seq FROM quarantined WHERE room = $1 AND judgment <> 'released')`

// ErrQuarantined is the refusal of work that rests on an event in quarantine.
var ErrQuarantined = spec.Errorf(spec.InQuarantine, "this came from a device that may have been compromised, and is held unless an administrator releases it")

// Quarantined reports whether the event lies in a compromise window, and has not been released.
func (e *Stored) Quarantined() bool { return e.hidden == ledger.Quarantined }

// isWords is true of what quarantine hides. Any other event has changed the room, and is only marked.
func isWords(t spec.EventType) bool {
	return t.Spoken() && t != spec.MeetingAgenda && t != spec.RoundOpen && t != spec.VoteOpen
}

var quarantineNotice = EventType{
	Name: spec.RoomQuarantine, Internal: true, WhileArchived: true, Reread: true,
	Parse: Content(func(notice *spec.QuarantineContent) error {
		if max(len(notice.Events), len(notice.Edited)) > spec.MaxJudged {
			return spec.Errorf(spec.TooLarge, "a notice names at most %d events", spec.MaxJudged)
		}
		return OneOf("judgment", notice.Judgment, spec.JudgmentPending, spec.JudgmentReleased, spec.JudgmentRejected)
	}),
	Apply: func(*Event) error { return nil },
	Mirror: func(e *Event) error {
		if notice, ok := e.Parsed.(*spec.QuarantineContent); ok {
			for _, id := range notice.Events {
				if id.Seq() < e.entry.Seq {
					e.judge("", id, 0, notice.Judgment)
				}
			}
			e.applyQuarantine()
		}
		return nil
	},
}

func (c *Change) judge(compromise string, id spec.EventID, position int64, judgment spec.Judgment) {
	c.Write(`INSERT INTO quarantined VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (room, seq, compromise) DO UPDATE SET judgment = $6`,
		c.Room.Number, id.Seq(), compromise, string(id), position, string(judgment))
}

// applyQuarantine leaves alone what is deleted, and what is withheld until that ends.
func (c *Change) applyQuarantine() {
	c.Write(`UPDATE log SET hidden = CASE WHEN seq IN `+inQuarantine+` THEN CAST($2 AS BIGINT) ELSE 0 END
		WHERE room = $1 AND seq IN (SELECT seq FROM quarantined WHERE room = $1) AND hidden IN (0, $2)`, c.Room.Number, int64(ledger.Quarantined))
}

// Judge records how events stand in a compromise window, and tells their rooms. The command has just added its record.
func (s *Service) Judge(tx *ledger.Tx, compromise string, events []*Stored, judgment spec.Judgment) error {
	parent := AuditParent(tx)
	events = slices.SortedStableFunc(slices.Values(events), func(a, b *Stored) int { return int(a.Room - b.Room) })
	for len(events) > 0 {
		change, err := s.ChangeAsWorkload(tx, events[0].Envelope.Room, "quarantine", parent)
		if err != nil {
			return err
		}
		notice := spec.QuarantineContent{Judgment: judgment}
		for ; len(events) > 0 && events[0].Room == change.Room.Number; events = events[1:] {
			event := events[0]
			change.judge(compromise, event.ID, event.Position, judgment)
			if notice.Events = append(notice.Events, event.ID); event.Type == spec.MessageEdit {
				notice.Edited = append(notice.Edited, event.Target)
			}
		}
		change.applyQuarantine()
		if change.Room.State == spec.Deleted || change.Room.Sequences(s.domain()) != nil {
			continue // Only this domain's readers can be protected.
		}
		if _, err := change.Enact(spec.Submission{Type: spec.RoomQuarantine, Content: spec.MustEncode(&notice)}, "It follows from a compromise window."); err != nil {
			return err
		}
	}
	return nil
}

// Window is whose events to look for, and of when: a person's and their agents', or a partner's people's.
type Window struct {
	Person      spec.PersonID
	Partner     string
	Harness     spec.HarnessID // if only one of the person's
	From, Until time.Time
}

// Suspects returns a window's events that no window has yet, from the log's positions after one and up to another.
// If there are too many for one command, it says how far it came.
func (s *Service) Suspects(ctx context.Context, w Window, after, until int64) (found []*Stored, reached int64, err error) {
	events, err := store.List(ctx, s.db, scanStored, selectEnvelopes+`WHERE position > $1 AND position <= $2 AND room + 0 <> 0 AND time >= $4
		AND person IN (SELECT id FROM people WHERE $3 <> '' AND (id = $3 OR owner = $3) OR $6 <> '' AND home = $6)
		AND NOT EXISTS (SELECT 1 FROM quarantined q WHERE q.room = log.room AND q.seq = log.seq AND q.compromise <> '') ORDER BY position LIMIT $5`,
		after, until, string(w.Person), w.From.Add(-ledger.ClockTolerance).UnixMilli(), int64(spec.MaxJudged), w.Partner)
	if len(events) == spec.MaxJudged {
		until = events[len(events)-1].Position
	}
	return slices.DeleteFunc(events, func(e *Stored) bool { // What came in the window counts, however a partner dated it.
		return w.Harness != "" && e.Actor.Harness != w.Harness || max(e.sentMS(), e.loggedMS) < w.From.UnixMilli() || !w.Until.IsZero() && e.sentMS() > w.Until.UnixMilli()
	}), until, err
}

// Unjudged returns those of a window's events that are named, and that have not been released or given this judgment.
func (s *Service) Unjudged(ctx context.Context, compromise string, ids []spec.EventID, judgment spec.Judgment) ([]*Stored, error) {
	return store.List(ctx, s.db, scanStored, selectEnvelopes+`WHERE position IN (
		SELECT position FROM quarantined WHERE compromise = $1 AND event = ANY($2) AND judgment NOT IN ('released', $3)) ORDER BY position`,
		compromise, store.Strings(ids), string(judgment))
}

// Review returns a page of a window's events. Quarantine aside, the caller sees of each what they would have.
func (s *Service) Review(ctx context.Context, caller *identity.Caller, compromise string, after int64) (page spec.SuspectPage, err error) {
	judgments := map[int64]spec.Judgment{}
	positions, err := store.List(ctx, s.db, func(row store.Row) (position int64, err error) {
		var judgment spec.Judgment
		err = row.Scan(&position, &judgment)
		judgments[position] = judgment
		return position, err
	}, `SELECT position, judgment FROM quarantined WHERE compromise = $1 AND position > $2 ORDER BY position LIMIT $3`, compromise, after, int64(spec.MaxJudged))
	if err != nil {
		return page, err
	} else if len(positions) == spec.MaxJudged {
		page.Next = positions[len(positions)-1]
	}
	stored, err := store.List(ctx, s.db, scanStored, selectStored+`WHERE position = ANY($1) ORDER BY position`, positions)
	if err != nil {
		return page, err
	}
	events := make([]spec.Event, len(stored))
	for i, source := range stored {
		events[i] = eventOf(source.Envelope, source.Seq, source.ID)
		events[i].Sender.HarnessID, events[i].Deleted = source.Actor.Harness, source.Deleted()
		view, err := s.Peek(ctx, caller, source.Envelope.Room)
		if view != nil && (view.Room.Class == spec.Managed || !source.Type.Spoken()) {
			view.SeesQuarantined = true
			events[i].Content, _, err = view.Open(source)
		}
		if err != nil {
			return page, err
		} else if events[i].Content == nil {
			events[i].Mentions, events[i].MentionsRoom = nil, false
		}
	}
	err = s.Label(ctx, events)
	for i, event := range events {
		page.Events = append(page.Events, spec.Suspect{Event: event, Judgment: judgments[stored[i].Position]})
	}
	return page, err
}

// markEdited is for an encrypted room, where devices apply edits themselves: a message stands as its edits do.
func (v *View) markEdited(ctx context.Context, messages map[int64]*spec.Event) error {
	seqs, err := store.List(ctx, v.service.db, store.Value[int64], `
		SELECT q.seq FROM quarantined q CROSS JOIN log l WHERE q.room = $1 AND l.room = $1 AND l.seq = q.seq AND l.type = $2 AND l.hidden = $3 ORDER BY q.seq`,
		v.Room.Number, string(spec.MessageEdit), int64(ledger.Quarantined))
	if err != nil {
		return err
	}
	edits, err := v.service.loadSeqs(ctx, v.Room.Number, slices.Compact(seqs), math.MaxInt)
	for _, edit := range edits {
		if message := messages[edit.Target.Seq()]; message != nil {
			message.Quarantined = true
		}
	}
	return err
}
