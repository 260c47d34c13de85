-- Rows are never deleted, so that a handle is never given out twice and old
-- events keep their labels. Times are Unix milliseconds; 0 means never.
CREATE TABLE people (
    id TEXT PRIMARY KEY,
    handle TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    admin BOOLEAN NOT NULL,
    auditor BOOLEAN NOT NULL,
    legal BOOLEAN NOT NULL,
    -- The log position of the last change to the person or their harnesses.
    revision INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    offboarded_at INTEGER NOT NULL,
    -- An agent has a row too, for its name in rooms. It has no rights, only an owner.
    owner TEXT NOT NULL,
    -- So has someone from another domain, with their address as handle. For them,
    -- offboarded means blocked here. For this domain's own people it is empty.
    home TEXT NOT NULL,
    home_handle TEXT NOT NULL
);
CREATE INDEX people_by_home_handle ON people (home_handle, home);
CREATE INDEX people_by_home ON people (home, owner, handle);
CREATE INDEX agents_by_owner ON people (owner);

-- A foreign harness that never acts here, and is known only for its label, counts as revoked.
CREATE TABLE harnesses (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    custody TEXT NOT NULL,
    thumbprint TEXT NOT NULL UNIQUE,
    enrolled_at INTEGER NOT NULL,
    revoked_at INTEGER NOT NULL,
    member TEXT NOT NULL -- who it is in rooms: its person, or their agent
);
CREATE INDEX harnesses_by_person ON harnesses (person);
CREATE INDEX revoked_harnesses ON harnesses (id) WHERE revoked_at > 0;
