-- Facts about one mention of one agent. They are only ever added.
CREATE TABLE delivery_facts (
    agent TEXT NOT NULL,
    event TEXT NOT NULL,
    state TEXT NOT NULL,
    room TEXT NOT NULL,
    reason TEXT NOT NULL,
    answer TEXT NOT NULL,
    time INTEGER NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (agent, event, state)
) WITHOUT ROWID;
CREATE INDEX delivery_facts_by_time ON delivery_facts (agent, position);

-- What a turn was allowed, and what it used once that is known.
CREATE TABLE turn_accounts (
    agent TEXT NOT NULL,
    event TEXT NOT NULL,
    grant_id TEXT NOT NULL,
    harness TEXT NOT NULL,
    allowed_tokens INTEGER NOT NULL,
    allowed_micros INTEGER NOT NULL,
    running BOOLEAN NOT NULL,
    settled BOOLEAN NOT NULL,
    used_tokens INTEGER NOT NULL,
    used_micros INTEGER NOT NULL,
    PRIMARY KEY (agent, event)
); -- With a rowid, or SQLite would rather walk the primary key than use the index.
CREATE INDEX running_turns ON turn_accounts (agent) WHERE running;

-- What a room has been told of already: a chain's root, or a grant.
CREATE TABLE agent_notices (about TEXT PRIMARY KEY);

-- An empty agent stands for all of them.
CREATE TABLE paused_agents (agent TEXT PRIMARY KEY);
