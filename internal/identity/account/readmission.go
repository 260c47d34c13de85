package account

import (
	"context"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// ErrAwaitsReadmission is the refusal for a passkey that a restore has brought back.
var ErrAwaitsReadmission = spec.Errorf(spec.Forbidden,
	"the server was restored from a backup, and you can sign in once an administrator has readmitted you; the first of those needs a link from 'parley recover'")

// BarAll makes everyone await readmission. A restore cannot know who has left since its backup.
func BarAll(tx *ledger.Tx) {
	tx.Write(`INSERT INTO awaiting_readmission SELECT id FROM people WHERE owner = '' AND home = '' AND offboarded_at = 0 ON CONFLICT DO NOTHING`)
}

// EndWait takes people off the list of those who await readmission.
func EndWait(tx *ledger.Tx, people ...spec.PersonID) {
	tx.Write(`DELETE FROM awaiting_readmission WHERE person = ANY($1)`, store.Strings(people))
}

// Awaiting lists those who await readmission, by handle and without their addresses.
func Awaiting(ctx context.Context, db *store.DB) ([]Account, error) {
	return store.List(ctx, db, scanAccount, accountQuery+`AND p.id IN (SELECT person FROM awaiting_readmission) ORDER BY p.handle`)
}
