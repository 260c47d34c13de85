package tokens

import (
	"context"

	"parley/internal/ledger"
)

// A request that changes nothing but by one command can spend its proof in that
// command's commit, and so waits for the disk once and not twice.

type lateKey struct{}

// late is a request's proof, while it is verified and not yet spent.
type late struct {
	service *Service
	proof   Proof
}

// SpendLate returns the context for a request whose every change goes through [Do], or comes after [Settle].
func SpendLate(ctx context.Context) context.Context {
	return context.WithValue(ctx, lateKey{}, new(late))
}

func lateOf(ctx context.Context) *late {
	held, _ := ctx.Value(lateKey{}).(*late)
	return held
}

// Do runs a command. If the request's proof is unspent, the two commit together or not at all.
func Do(ctx context.Context, l *ledger.Ledger, decide func(*ledger.Tx) error) error {
	held, carried := lateOf(ctx), false
	if held == nil || held.service == nil {
		return l.Do(ctx, decide)
	}
	err := l.Do(ctx, func(tx *ledger.Tx) error {
		before := tx.NextPosition()
		err := decide(tx)
		if carried = err == nil && tx.NextPosition() > before; carried {
			digest := digestOf(held.proof.name())
			tx.Project(insertProof, held.proof.issuedAt, digest[:])
		}
		return err
	})
	if err == nil && carried {
		held.service = nil
	}
	return err
}

// Settle spends a proof that no command has. It comes before the answer, which its error replaces.
func Settle(ctx context.Context) error {
	held := lateOf(ctx)
	if held == nil || held.service == nil {
		return nil
	}
	defer func() { held.service = nil }()
	return held.service.spend(ctx, held.proof)
}
