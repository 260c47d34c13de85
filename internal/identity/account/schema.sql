-- Every address that a person has had. Nothing is ever looked up by one in
-- order to grant a right.
CREATE TABLE email_aliases (
    person TEXT NOT NULL,
    position INTEGER NOT NULL,
    address TEXT NOT NULL,
    from_at INTEGER NOT NULL,
    until_at INTEGER NOT NULL,
    PRIMARY KEY (person, position)
);
CREATE INDEX email_aliases_by_address ON email_aliases (address);

-- Who the identity provider says that a person is. Someone who is invited back
-- after offboarding is a new person with the same subject.
CREATE TABLE provider_subjects (
    person TEXT PRIMARY KEY,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL
);
CREATE INDEX provider_subjects_by_subject ON provider_subjects (issuer, subject);

-- Those whom a restore has brought back, and for whom nobody has vouched since.
CREATE TABLE awaiting_readmission (person TEXT PRIMARY KEY);
