-- A request. Once enough have approved, a grant with the same ID holds its uses and its end.
CREATE TABLE elevations (
    id TEXT PRIMARY KEY,
    requester TEXT NOT NULL,
    beneficiary TEXT NOT NULL,
    harness TEXT NOT NULL,
    request_key TEXT NOT NULL,
    request_digest TEXT NOT NULL,
    exact_text TEXT NOT NULL,
    requested_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    declined BOOLEAN NOT NULL,
    needs_review BOOLEAN NOT NULL,
    review TEXT NOT NULL
);
CREATE UNIQUE INDEX elevations_by_requester ON elevations (requester, request_key);
CREATE INDEX elevations_by_beneficiary ON elevations (beneficiary, expires_at);
CREATE INDEX elevations_by_expiry ON elevations (expires_at);
CREATE INDEX newest_elevations ON elevations (requested_at DESC, id);
CREATE INDEX unreviewed_elevations ON elevations (id) WHERE needs_review;

CREATE TABLE elevation_approvals (
    elevation TEXT NOT NULL,
    approver TEXT NOT NULL,
    harness TEXT NOT NULL,
    approval TEXT NOT NULL UNIQUE, -- the hash that names its receipt
    approved_at INTEGER NOT NULL,
    PRIMARY KEY (elevation, approver)
);
CREATE INDEX elevations_by_approver ON elevation_approvals (approver);

CREATE TABLE elevation_uses (
    elevation TEXT NOT NULL,
    number INTEGER NOT NULL,
    action TEXT NOT NULL,
    resource TEXT NOT NULL,
    used_at INTEGER NOT NULL,
    PRIMARY KEY (elevation, number)
) WITHOUT ROWID;
