-- A link's secret is sealed with the domain key and is not here: a row can only
-- say that a link is still open. An operator's recovery link gets its row when used.
CREATE TABLE links (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    is_open BOOLEAN NOT NULL,
    -- Whose account the link opens, or for an invitation will make.
    person TEXT NOT NULL,
    email TEXT NOT NULL,
    handle TEXT NOT NULL,
    issuer TEXT NOT NULL,
    issuer_harness TEXT NOT NULL,
    expires_at INTEGER NOT NULL
);
CREATE INDEX links_by_handle ON links (handle);
CREATE INDEX open_links ON links (email) WHERE is_open;
