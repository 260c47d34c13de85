package queue

import (
	"context"

	"parley/spec"
)

// MaxOutgoing is how many messages the outbox holds.
const MaxOutgoing = 100

// Outgoing is a message that no mention prompted, and that the server has yet
// to accept or refuse. An answer is kept with its [Turn] instead.
type Outgoing struct {
	Agent      string          `json:"agent"` // its name
	Room       spec.RoomID     `json:"room_id"`
	Submission spec.Submission `json:"submission"`
}

// PutOutgoing keeps a message, with its idempotency key, before it is first sent.
func (q *Queue) PutOutgoing(ctx context.Context, agent spec.PersonID, message Outgoing) error {
	return q.write(ctx, func(b *batch) {
		key := message.Submission.Key
		if b.exec(`INSERT INTO outbox SELECT ?, ?, ? WHERE (SELECT count(*) FROM outbox) < ?`,
			key, agent, sealer{q, "outgoing " + key}.encode(message), MaxOutgoing) == 0 && b.err == nil {
			b.err = spec.Errorf(spec.Unavailable, "%d messages are waiting for the server already; this one was not sent", MaxOutgoing)
		}
	})
}

// Outbox returns the messages, the oldest first.
func (q *Queue) Outbox(ctx context.Context) ([]Outgoing, error) {
	return unsealAll[Outgoing](ctx, q, "outgoing ", `SELECT key, message FROM outbox ORDER BY rowid`)
}

// RemoveOutgoing erases a message that the server has answered.
func (q *Queue) RemoveOutgoing(ctx context.Context, key string) error {
	return q.write(ctx, func(b *batch) { b.erase(`DELETE FROM outbox WHERE key = ?`, key) })
}
