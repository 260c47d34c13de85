-- Transactions under way. An enrolment has no row until a passkey approves it.
CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    -- Who asked, and a digest of what for. Both are empty for an enrolment.
    harness TEXT NOT NULL,
    request TEXT NOT NULL,
    exact_text TEXT NOT NULL, -- encrypted
    state TEXT NOT NULL,
    passkey TEXT NOT NULL,
    code_hash TEXT NOT NULL,
    failed_attempts INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
);
CREATE INDEX approvals_by_person ON approvals (person);
CREATE INDEX approvals_by_expiry ON approvals (expires_at);

-- Kept for good, unless retention erases the lease that one is for. The audit log names each by its transaction's hash.
CREATE TABLE approval_receipts (
    transaction_hash TEXT PRIMARY KEY,
    exact_text TEXT NOT NULL, -- encrypted
    statement BLOB NOT NULL,
    signature BLOB NOT NULL,
    approver TEXT NOT NULL,
    enrols TEXT NOT NULL -- the thumbprint of the key, for an enrolment
);
CREATE INDEX enrolment_receipts ON approval_receipts (enrols, approver);
