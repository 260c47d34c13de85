-- Grants of every kind. Holder, subject, room, parent and ending may be empty, and a limit of 0 is none.
CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    issuer TEXT NOT NULL,
    holder TEXT NOT NULL,
    subject TEXT NOT NULL,
    room TEXT NOT NULL,
    parent TEXT NOT NULL,
    terms BLOB NOT NULL, -- encrypted
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    max_uses INTEGER NOT NULL,
    max_spend_micros INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    ending TEXT NOT NULL,
    uses INTEGER NOT NULL,
    -- These two count a turn's whole allowance until it is settled.
    tokens INTEGER NOT NULL,
    spend_micros INTEGER NOT NULL,
    spent BOOLEAN NOT NULL
);
CREATE UNIQUE INDEX live_seats ON grants (room, holder) WHERE ended_at = 0 AND kind = 'room';
CREATE INDEX live_grants ON grants (room, holder) WHERE ended_at = 0;
CREATE INDEX expiring_grants ON grants (expires_at) WHERE ended_at = 0;
CREATE INDEX live_routes ON grants (expires_at) WHERE ended_at = 0 AND kind = 'a2a.route';
CREATE INDEX grants_by_issuer ON grants (issuer, kind, created_at);
CREATE INDEX live_by_issuer ON grants (issuer, kind, created_at) WHERE ended_at = 0;
CREATE INDEX grants_by_holder ON grants (holder, kind, created_at);
CREATE INDEX live_by_holder ON grants (holder, kind, created_at) WHERE ended_at = 0;
CREATE INDEX grants_by_subject ON grants (subject);
CREATE INDEX grants_by_parent ON grants (parent);
CREATE INDEX ended_grants ON grants (kind, ended_at, id) WHERE ended_at <> 0 AND parent = '';

-- When each turn of a grant was taken, for its hourly rate.
CREATE TABLE grant_turns (
    grant_id TEXT NOT NULL,
    turn INTEGER NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (grant_id, turn)
) WITHOUT ROWID;
