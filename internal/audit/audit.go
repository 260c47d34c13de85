// Package audit makes the domain's log provable, and lets auditors read it.
//
// Every decision is committed with the change that it allowed. This package
// follows the log a moment behind, adds each entry to a Merkle tree (RFC 6962),
// and signs the tree's root as a checkpoint.
package audit

import (
	"context"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"parley/internal/identity"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// Schema creates the tables of the Merkle tree.
var Schema = store.Migration{Name: "audit/1", SQL: `
CREATE TABLE audit_tiles (
    level INTEGER NOT NULL,
    number INTEGER NOT NULL,
    hashes BLOB NOT NULL,
    PRIMARY KEY (level, number)
);
CREATE TABLE audit_checkpoints (size INTEGER PRIMARY KEY, note TEXT NOT NULL);`}

// Service is one domain's audit log.
type Service struct {
	db         *store.DB
	ledger     *ledger.Ledger
	directory  *identity.Directory
	policy     *policy.Engine
	signer     spec.Signer
	keyring    spec.Keyring
	succession func() spec.Succession
	growing    sync.Mutex
}

// New returns the audit log of the ledger's domain.
func New(l *ledger.Ledger, directory *identity.Directory, engine *policy.Engine, key *keys.Domain) *Service {
	return &Service{
		db: l.DB(), ledger: l, directory: directory, policy: engine,
		signer: key.Signer(spec.AuditKey), keyring: key.Keyring(), succession: key.Succession,
	}
}

func (s *Service) check(ctx context.Context, caller *identity.Caller) error {
	return s.directory.Check(ctx, caller, policy.Question{Action: policy.ReadAudit})
}

// Policies returns the policies in force, by which a recorded decision is read.
func (s *Service) Policies(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (spec.PolicyList, error) {
	return s.policy.List(), s.check(ctx, caller)
}

// Checkpoint returns a checkpoint that covers everything committed before the call.
func (s *Service) Checkpoint(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (spec.Checkpoint, error) {
	if err := s.check(ctx, caller); err != nil {
		return spec.Checkpoint{}, err
	}
	latest, err := s.current(ctx)
	if err != nil {
		return spec.Checkpoint{}, err
	}
	_, verifierKey, err := spec.OpenNote(latest.note, s.ledger.Domain().Name, s.keyring)
	return spec.Checkpoint{Size: latest.size, Note: latest.note, VerifierKey: verifierKey}, err
}

func (s *Service) current(ctx context.Context) (latest checkpoint, err error) {
	head, err := s.ledger.StoredPosition(ctx)
	for err == nil && latest.size < head {
		latest, err = s.grow(ctx)
	}
	if err != nil || latest.size == 0 {
		return latest, err
	}
	// The stored one may be by a key that has been retired since.
	domain := s.ledger.Domain().Name
	opened, _, err := spec.OpenNote(latest.note, domain, s.keyring)
	if err == nil {
		latest.note, err = spec.SignNote(opened.Text, domain, s.keyring, s.signer)
	}
	return latest, err
}

// Prove returns proofs within the tree of a checkpoint.
func (s *Service) Prove(ctx context.Context, caller *identity.Caller, in *spec.AuditProofQuery) (proof spec.AuditProof, err error) {
	if err := s.check(ctx, caller); err != nil {
		return proof, err
	}
	latest, err := s.latest(ctx)
	if err != nil {
		return proof, err
	}
	if in.Size > latest.size || max(in.Position, in.OldSize) > in.Size {
		return proof, spec.Errorf(spec.InvalidRequest, "size must be at most the latest checkpoint's, %d, and position and old_size at most size", latest.size)
	}
	tree := s.newTree(ctx)
	var inclusion, consistency []tlog.Hash
	if in.Position > 0 {
		inclusion, err = tlog.ProveRecord(in.Size, in.Position-1, tree)
	}
	if in.OldSize > 0 && err == nil {
		consistency, err = tlog.ProveTree(in.Size, in.OldSize, tree)
	}
	return spec.AuditProof{Inclusion: specHashes(inclusion), Consistency: specHashes(consistency)}, err
}

func specHashes(hashes []tlog.Hash) (converted []spec.Hash) {
	for _, hash := range hashes {
		converted = append(converted, spec.Hash(hash))
	}
	return converted
}
