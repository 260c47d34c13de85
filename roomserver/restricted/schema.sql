-- No row holds a key that the core could use.
CREATE TABLE room_keys (
    room INTEGER NOT NULL,
    id TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    -- The fingerprint of the enclave that can use it. It is empty while a copy still has to fetch it.
    enclave TEXT NOT NULL,
    -- A key that came from a partner, wrapped to that enclave, which derives its own from their IDs.
    wrapped BLOB,
    -- The state of the room for which it was made. It is empty for all but the room's latest.
    audience TEXT NOT NULL,
    PRIMARY KEY (room, id)
) WITHOUT ROWID;
CREATE INDEX room_keys_in_order ON room_keys (room, first_seq);
-- Unless it covers the query, SQLite reads all of the room's keys instead.
CREATE INDEX latest_room_keys ON room_keys (room, id, epoch, first_seq, enclave, audience) WHERE audience <> '';
CREATE INDEX wanted_room_keys ON room_keys (room) WHERE enclave = '';

-- This domain's devices that may hold a room's latest key.
CREATE TABLE key_holders (
    room INTEGER NOT NULL,
    harness TEXT NOT NULL,
    PRIMARY KEY (room, harness)
) WITHOUT ROWID;

-- One row.
CREATE TABLE known_enclave (fingerprint TEXT NOT NULL, wrapping_key BLOB);
INSERT INTO known_enclave VALUES ('', NULL);
