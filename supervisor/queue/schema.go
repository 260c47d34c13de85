package queue

import (
	"context"
	"fmt"
)

// migrations only ever grows. A file's user_version is how many it has had.
var migrations = []string{`
CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    settings BLOB NOT NULL,
    cursor TEXT NOT NULL,
    trouble TEXT NOT NULL DEFAULT '',
    attention BLOB -- counts of the tasks that wait
) STRICT;

CREATE TABLE messages (
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE,
    room TEXT NOT NULL,
    event TEXT NOT NULL,
    seq INTEGER NOT NULL,
    thread TEXT NOT NULL,
    sender TEXT NOT NULL,
    own INTEGER NOT NULL,
    sent_at INTEGER NOT NULL,
    stored_at INTEGER NOT NULL,
    body BLOB, -- NULL once deleted, so that a late copy cannot bring it back
    PRIMARY KEY (agent, room, event)
) STRICT;
CREATE INDEX messages_by_thread ON messages (agent, room, thread, seq);

-- A restricted room whose keys were out of reach, and the first seq that the inbox lacks of it.
CREATE TABLE set_aside (
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE,
    room TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (agent, room)
) STRICT;

CREATE TABLE turns (
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE,
    room TEXT NOT NULL,
    event TEXT NOT NULL,
    seq INTEGER NOT NULL,
    thread TEXT NOT NULL, -- where the answer goes
    stage TEXT NOT NULL,
    due INTEGER NOT NULL, -- when to take the next step or, once done, when that was
    attempts INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0,
    spend_micros INTEGER NOT NULL DEFAULT 0,
    reason TEXT NOT NULL DEFAULT '',
    detail BLOB,
    answer BLOB,
    deletions INTEGER NOT NULL DEFAULT 0, -- of messages that it may have been shown
    outsider INTEGER NOT NULL,
    PRIMARY KEY (agent, room, event)
) STRICT;
CREATE INDEX turns_by_stage ON turns (agent, stage, due);
CREATE INDEX turns_open ON turns (agent, room, thread, seq) WHERE stage != 'done';
CREATE INDEX turns_waiting ON turns (agent, reason, room, seq) WHERE stage != 'done';

CREATE TABLE attached (profile TEXT PRIMARY KEY) STRICT;

CREATE TABLE outbox (
    key TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE,
    message BLOB NOT NULL
) STRICT;

CREATE TABLE drafts (id TEXT NOT NULL UNIQUE, draft BLOB NOT NULL) STRICT;

CREATE TABLE tasks (
    agent TEXT NOT NULL REFERENCES agents ON DELETE CASCADE,
    id TEXT NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (agent, id)
) STRICT;

CREATE TABLE proxies (service TEXT PRIMARY KEY, proxy BLOB NOT NULL) STRICT;`}

func (q *Queue) migrate(ctx context.Context) error {
	var version int
	if err := q.db.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&version); err != nil || version == len(migrations) {
		return err
	}
	if version > len(migrations) {
		return fmt.Errorf("a newer release of parley wrote it (schema %d; this one knows %d); use that release", version, len(migrations))
	}
	return q.write(ctx, func(b *batch) {
		for _, migration := range migrations[version:] {
			b.exec(migration)
		}
		b.exec(fmt.Sprint("PRAGMA user_version = ", len(migrations)))
	})
}
