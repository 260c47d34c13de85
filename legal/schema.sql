-- Nothing here is in any room's chain, and none of it goes to a partner. Times are Unix milliseconds.
CREATE TABLE legal_matters (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    opened_at INTEGER NOT NULL
);

CREATE TABLE legal_holds (
    position INTEGER PRIMARY KEY, -- of the record that placed it
    id TEXT NOT NULL UNIQUE,
    matter TEXT NOT NULL,
    once BLOB NOT NULL UNIQUE,
    terms BLOB NOT NULL,
    placed_at INTEGER NOT NULL,
    released_at INTEGER NOT NULL,
    locked_until INTEGER NOT NULL
);

CREATE TABLE legal_custody (
    matter TEXT NOT NULL,
    position INTEGER NOT NULL,
    person TEXT NOT NULL,
    entry BLOB NOT NULL,
    PRIMARY KEY (matter, position)
) WITHOUT ROWID;

-- Everyone who has ever been given the legal role.
CREATE TABLE legal_appointees (
    person TEXT PRIMARY KEY
) WITHOUT ROWID;

-- A nomination lapses when the person's revision changes, as it does when their account is recovered.
CREATE TABLE legal_nominees (
    person TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    nominator TEXT NOT NULL
);

-- Only commands write state and export, so each change has its audit record.
CREATE TABLE legal_exports (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    matter TEXT NOT NULL,
    state TEXT NOT NULL,
    export BLOB NOT NULL,
    waiting TEXT NOT NULL,
    swept BOOLEAN NOT NULL, -- its parts have left the store
    scope BLOB,             -- it and lacks outlive the parts, for increments
    lacks BLOB
);
CREATE INDEX legal_exports_unswept ON legal_exports (position) WHERE NOT swept;

-- A step is committed after its parts are stored. Its key orders servers that race.
CREATE TABLE legal_export_steps (
    export TEXT NOT NULL,
    number INTEGER NOT NULL,
    written INTEGER NOT NULL,
    step BLOB NOT NULL,
    PRIMARY KEY (export, number)
);

-- What archive members have decrypted for an export, and which of them have finished.
CREATE TABLE legal_openings (
    export TEXT NOT NULL,
    room TEXT NOT NULL,
    seq INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (export, room, seq)
);
CREATE TABLE legal_archives_heard (
    export TEXT NOT NULL,
    room TEXT NOT NULL,
    harness TEXT NOT NULL,
    PRIMARY KEY (export, room, harness)
) WITHOUT ROWID;

-- Room 0 is the domain.
CREATE TABLE retention (
    room INTEGER PRIMARY KEY,
    seconds INTEGER NOT NULL,
    swept INTEGER NOT NULL,
    due_at INTEGER NOT NULL -- nothing in it can outlive the limit until then
);
CREATE INDEX retention_due ON retention (due_at) WHERE seconds > 0;
