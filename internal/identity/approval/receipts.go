package approval

import (
	"context"
	"errors"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

func (s *Service) keep(tx *ledger.Tx, a Approval, receipt spec.ApprovalReceipt) {
	var enrols string
	if a.isEnrolment() {
		enrols = a.Harness.Thumbprint
	}
	tx.Write(`INSERT INTO approval_receipts VALUES ($1, $2, $3, $4, $5, $6)`, a.Hash(), s.texts.Encode([]byte(a.Text)), receipt.Statement, receipt.Signature, a.Approver, enrols)
}

// Proof returns the receipt of the approval that has a hash.
func (s *Service) Proof(ctx context.Context, hash string) (spec.ProvenApproval, error) {
	return s.proof(ctx, `transaction_hash = $1`, hash)
}

// ProofOfEnrolment returns the receipt of a person's approval of a harness's key.
func (s *Service) ProofOfEnrolment(ctx context.Context, person spec.PersonID, thumbprint string) (spec.ProvenApproval, error) {
	return s.proof(ctx, `enrols = $1 AND approver = $2`, thumbprint, person)
}

func (s *Service) proof(ctx context.Context, where string, args ...any) (spec.ProvenApproval, error) {
	proof, err := store.One(ctx, s.db, func(row store.Row) (p spec.ProvenApproval, err error) {
		if err = row.Scan(&p.Transaction, &p.Receipt.Statement, &p.Receipt.Signature); err == nil {
			err = s.decrypt(&p.Transaction)
		}
		return p, err
	}, `SELECT exact_text, statement, signature FROM approval_receipts WHERE `+where, args...)
	if errors.Is(err, store.ErrNoRows) {
		return proof, spec.Errorf(spec.Forbidden, "there is no receipt to show that a passkey approved this")
	}
	return proof, err
}

// EraseReceipts goes with the erasure of what they approved. The audit log still has their hashes.
func EraseReceipts(tx *ledger.Tx, hashes ...string) {
	if len(hashes) > 0 {
		tx.Write(`DELETE FROM approval_receipts WHERE transaction_hash = ANY($1)`, hashes)
	}
}
