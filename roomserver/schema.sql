-- The events themselves are in the log. Times are Unix milliseconds; 0 means never.
CREATE TABLE rooms (
    number INTEGER PRIMARY KEY, -- the log position at which this domain first knew of it
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    class TEXT NOT NULL,
    governance BLOB NOT NULL,
    created_at INTEGER NOT NULL,
    wrapped_key BLOB NOT NULL,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL,
    topic TEXT NOT NULL,
    visibility TEXT NOT NULL,
    history TEXT NOT NULL,
    shared_from INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    state TEXT NOT NULL,
    owner_domain TEXT NOT NULL,
    owner_epoch INTEGER NOT NULL,
    membership_epoch INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    members INTEGER NOT NULL,
    owners INTEGER NOT NULL,
    sharing BLOB NOT NULL
);
CREATE INDEX open_rooms ON rooms (folded_name, id) WHERE visibility = 'open' AND state = 'active';
CREATE INDEX expiring_rooms ON rooms (owner_domain, expires_at) WHERE expires_at > 0 AND state = 'active';
CREATE INDEX rooms_by_owner ON rooms (owner_domain, id);
CREATE INDEX moved_rooms ON rooms (id) WHERE owner_epoch > 1;
CREATE INDEX ownerless_rooms ON rooms (owner_domain, number) WHERE owners = 0 AND kind <> 'dm';

CREATE TABLE members (
    room INTEGER NOT NULL,
    person TEXT NOT NULL,
    membership TEXT NOT NULL,
    role TEXT NOT NULL,
    intervals BLOB NOT NULL,
    notice_seq INTEGER NOT NULL,
    read_seq INTEGER NOT NULL,
    muted BOOLEAN NOT NULL,
    floor INTEGER NOT NULL,
    revision INTEGER NOT NULL, -- the seq that last changed the row
    home TEXT NOT NULL,
    -- In a copy, one of this domain's own becomes a member only if they have asked to.
    asked BOOLEAN NOT NULL,
    PRIMARY KEY (room, person)
) WITHOUT ROWID;
CREATE INDEX members_by_home ON members (home, room, person);
CREATE INDEX members_by_person ON members (person, room);
-- The sum keeps PostgreSQL from taking this for the primary key, or that for this.
CREATE INDEX members_by_revision ON members ((room + 0), revision);

-- Event seq is a 'reply' in the thread under target, an 'edit' of it, its 'deletion',
-- or a 'follower' that shares its fate. A 'pin' has the target as its seq.
CREATE TABLE relations (
    room INTEGER NOT NULL,
    kind TEXT NOT NULL,
    target INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (room, kind, target, seq)
) WITHOUT ROWID;

-- The emoji is in the payload of event seq; its tag is keyed by the room's key.
CREATE TABLE reactions (
    room INTEGER NOT NULL,
    target INTEGER NOT NULL,
    person TEXT NOT NULL,
    tag BLOB NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (room, target, person, tag)
) WITHOUT ROWID;

-- An empty person is @room.
CREATE TABLE mentions (
    room INTEGER NOT NULL,
    person TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (room, person, seq)
) WITHOUT ROWID;
CREATE INDEX mentions_by_message ON mentions (room, seq);

-- Seqs that are hidden, and whose payloads are still to be erased.
CREATE TABLE purges (
    room INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    PRIMARY KEY (room, last_seq)
) WITHOUT ROWID;

-- The log position up to which sends have moved their senders' read markers.
CREATE TABLE marked_sends (position INTEGER NOT NULL);
INSERT INTO marked_sends VALUES (0);
