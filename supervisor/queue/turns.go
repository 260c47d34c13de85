package queue

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"parley/spec"
)

// Stage is how far a turn has got on this machine. Each names what is on the disk.
type Stage string

// The stages.
const (
	Stored    Stage = "stored"    // the mention
	Committed Stage = "committed" // and the server knows so
	Answered  Stage = "answered"  // the answer, with its idempotency key
	Failed    Stage = "failed"    // why there will be no answer, which the server has yet to hear
	Done      Stage = "done"
)

// AwaitsFloor is the reason of an answer that is kept until the agent may speak in a meeting.
const AwaitsFloor = spec.Reason(spec.OutOfTurn)

// AwaitsModel is the reason of a turn whose model could not be reached, while it is still to be tried again.
const AwaitsModel spec.Reason = "model_egress_hold"

// Turn is what the supervisor knows of one mention.
type Turn struct {
	spec.Mention
	Thread   spec.EventID `json:"thread"`
	Outsider bool         `json:"outsider,omitzero"` // a caller of a published agent asked for it
	Stage    Stage        `json:"stage"`
	Due      time.Time    `json:"-"`
	Attempts int          `json:"attempts"` // runs of the harness, counted before each starts
	Failures int          `json:"failures"`
	Used     spec.Usage   `json:"used"` // by all of them
	Reason   spec.Reason  `json:"reason,omitzero"`
	// Detail is what the latest failure said. It can quote the room, so it is for the owner alone.
	Detail string           `json:"detail,omitzero"`
	Answer *spec.Submission `json:"-"`

	deletions int // as many as there had been when its texts were read
}

// Waits reports whether the server has told the turn to wait for something that
// holds others back too. Only one of them keeps asking: see [Inbox.Due].
func (t *Turn) Waits() bool {
	return slices.Contains([]spec.Reason{spec.AgentPaused, spec.AgentsStopped, spec.RateSpent, spec.BudgetReserved}, t.Reason)
}

func (in Inbox) turns(ctx context.Context, where string, args ...any) ([]Turn, error) {
	return collect(ctx, in.Queue, func(row *sql.Rows, t *Turn) error {
		var detail, answer []byte
		err := row.Scan(&t.Room, &t.Event, &t.Thread, &t.Outsider, &t.Stage, &t.Attempts, &t.Failures, &t.Used.Tokens, &t.Used.SpendMicros, &t.Reason, &t.deletions, &detail, &answer)
		if err == nil && detail != nil {
			err = in.sealerOf("detail", t.Room, t.Event).decode(detail, &t.Detail)
		}
		if err == nil && answer != nil {
			err = in.sealerOf("answer", t.Room, t.Event).decode(answer, &t.Answer)
		}
		return err
	}, `SELECT room, event, thread, outsider, stage, attempts, failures, tokens, spend_micros, reason, deletions, detail, answer FROM turns t WHERE agent = ? AND `+where,
		append([]any{in.agent}, args...)...)
}

// Turn returns the turn of a mention, or nil if the mention has not been received.
func (in Inbox) Turn(ctx context.Context, mention spec.Mention) (*Turn, error) {
	turns, err := in.turns(ctx, `room = ? AND event = ?`, mention.Room, mention.Event)
	if len(turns) == 0 {
		return nil, err
	}
	return &turns[0], nil
}

// Uncommitted returns mentions that the server does not yet know to be stored.
func (in Inbox) Uncommitted(ctx context.Context, limit int) ([]spec.Mention, error) {
	return collect(ctx, in.Queue, func(row *sql.Rows, m *spec.Mention) error { return row.Scan(&m.Room, &m.Event) },
		`SELECT room, event FROM turns WHERE agent = ? AND stage = ? LIMIT ?`, in.agent, Stored, limit)
}

// Commit moves mentions from [Stored] to [Committed].
func (in Inbox) Commit(ctx context.Context, mentions []spec.Mention, now time.Time) error {
	return in.write(ctx, func(b *batch) {
		for _, m := range mentions {
			b.exec(`UPDATE turns SET stage = ?, due = ? WHERE agent = ? AND room = ? AND event = ?`, Committed, now.UnixMilli(), in.agent, m.Room, m.Event)
		}
	})
}

// Lane is turns that share places. Outsiders' have their own, so they keep no member waiting.
type Lane struct {
	Stage    Stage
	Outsider bool
}

// Due returns turns in a lane whose time has come and that are first in their
// threads, the longest due first.
//
// One turn that waits stands for the rest. While the agent is paused or stopped,
// no other is due unless it has failed. Of those that a room's rate or reserved
// budget holds back, only the oldest is; but each asks once, since it may be the
// very turn that has the budget reserved.
func (in Inbox) Due(ctx context.Context, lane Lane, now time.Time, limit int) ([]Turn, error) {
	return in.turns(ctx, `stage = ? AND outsider = ? AND due <= ? AND NOT EXISTS (
		SELECT 1 FROM turns e WHERE (e.agent, e.room, e.thread) = (t.agent, t.room, t.thread) AND e.seq < t.seq AND e.stage != 'done')
		AND (stage = 'failed' OR t.rowid = ifnull((
			SELECT min(w.rowid) FROM turns w INDEXED BY turns_waiting WHERE w.agent = ? AND w.reason IN (?, ?) AND w.stage != 'done'), t.rowid))
		AND (reason NOT IN (?, ?) OR NOT EXISTS (
			SELECT 1 FROM turns w INDEXED BY turns_waiting
			WHERE (w.agent, w.room) = (t.agent, t.room) AND w.reason IN (?, ?) AND w.seq < t.seq AND w.stage != 'done'))
		ORDER BY due LIMIT ?`, lane.Stage, lane.Outsider, now.UnixMilli(), in.agent, spec.AgentPaused, spec.AgentsStopped,
		spec.RateSpent, spec.BudgetReserved, spec.RateSpent, spec.BudgetReserved, limit)
}

// NextDue returns when the next waiting turn falls due, or the zero time.
func (in Inbox) NextDue(ctx context.Context, now time.Time) (time.Time, error) {
	var due sql.NullInt64
	err := in.db.QueryRowContext(ctx, `SELECT min(due) FROM turns WHERE agent = ? AND stage IN (?, ?, ?) AND due > ?`,
		in.agent, Committed, Answered, Failed, now.UnixMilli()).Scan(&due)
	if !due.Valid {
		return time.Time{}, err
	}
	return time.UnixMilli(due.Int64), nil
}

// Hasten ends the wait of every turn. One that waited for reserved budget asks
// for itself again, since it may have been granted just before a crash.
func (in Inbox) Hasten(ctx context.Context, now time.Time) error {
	return in.write(ctx, func(b *batch) {
		b.exec(`UPDATE turns SET due = ?1 WHERE agent = ?2 AND stage != 'done' AND due > ?1`, now.UnixMilli(), in.agent)
		b.exec(`UPDATE turns SET reason = '' WHERE agent = ? AND stage != 'done' AND reason = ?`, in.agent, spec.BudgetReserved)
	})
}

// Save records where a turn stands.
func (in Inbox) Save(ctx context.Context, t *Turn) error {
	return in.write(ctx, func(b *batch) { in.save(b, t) })
}

// SaveSent also keeps the answer that was sent, so that the thread's next turn
// sees it even if the server has not delivered it back yet.
func (in Inbox) SaveSent(ctx context.Context, t *Turn, answer *spec.Event) error {
	return in.write(ctx, func(b *batch) {
		if in.save(b, t) {
			in.keep(b, answer, answer.Time)
		}
	})
}

const holdsQuery = `SELECT EXISTS (SELECT 1 FROM messages JOIN turns USING (agent, room, event)
	WHERE agent = ? AND room = ? AND event = ? AND body IS NOT NULL AND deletions = ?)`

// Holds reports whether a turn's mention is stored, and nothing else that it was shown has been deleted.
func (in Inbox) Holds(ctx context.Context, t *Turn) (held bool, err error) {
	err = in.db.QueryRowContext(ctx, holdsQuery, in.agent, t.Room, t.Event, t.deletions).Scan(&held)
	return held, err
}

// save writes no text if something that it may quote was erased while the step ran, and reports whether all is still there.
func (in Inbox) save(b *batch, t *Turn) (kept bool) {
	b.err = b.tx.QueryRowContext(b.ctx, holdsQuery, in.agent, t.Room, t.Event, t.deletions).Scan(&kept)
	stage := t.Stage
	var detail, answer any
	if kept && t.Detail != "" {
		detail = in.sealerOf("detail", t.Room, t.Event).encode(strings.ToValidUTF8(t.Detail, "\ufffd"))
	}
	if kept && stage == Answered {
		answer = in.sealerOf("answer", t.Room, t.Event).encode(t.Answer)
	} else if stage == Answered {
		stage = Committed
	}
	b.exec(`UPDATE turns SET stage = ?, due = ?, attempts = ?, failures = ?, tokens = ?, spend_micros = ?, reason = ?, detail = ?, answer = ?
		WHERE agent = ? AND room = ? AND event = ?`,
		stage, t.Due.UnixMilli(), t.Attempts, t.Failures, t.Used.Tokens, t.Used.SpendMicros, t.Reason, detail, answer, in.agent, t.Room, t.Event)
	return kept
}

// Restore stores a mention again that was pruned, or erased when the agent left a room that it is now back in.
func (in Inbox) Restore(ctx context.Context, mention *spec.Event, now time.Time) error {
	return in.write(ctx, func(b *batch) { in.keep(b, mention, now) })
}
