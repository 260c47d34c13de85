package artifact

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"parley/artifact/inspect"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

const (
	// A statement is handed in as it is made; this allows for the two clocks.
	maxStatementAge = 5 * time.Minute
	// attestationLifetime is how long a scan stands before signatures are taken to have moved on.
	attestationLifetime = 30 * 24 * time.Hour
)

// evidence is the attestation on which a file was released or held.
type evidence struct {
	Attestation spec.Attestation `json:"attestation"`
	Scan        spec.Scan        `json:"scan"`
	Workload    string           `json:"workload"`
	Settings    string           `json:"settings"`
}

// quarantine moves on a file whose bytes are verified and whose message is sent.
func (s *Service) quarantine(f *file) {
	if f.Evidence = nil; f.seq != 0 {
		f.expiresMS = 0
	}
	if spec.ClassOf(f.roomID) == spec.Sealed {
		f.become(spec.FileReleased, "")
	} else {
		f.become(spec.FileScanning, "")
	}
}

// openAttestation returns the statement that the key with the thumbprint signed.
func openAttestation(attestation *spec.Attestation, thumbprint string) (statement spec.ScanStatement, err error) {
	envelope := &attestation.Envelope
	parsed, _ := x509.ParsePKIXPublicKey(attestation.PublicKey)
	key, ok := parsed.(*ecdsa.PublicKey)
	if ok {
		actual, err := spec.Thumbprint(key)
		ok = err == nil && actual == thumbprint
	}
	if !ok || len(envelope.Signatures) != 1 || !ecdsa.VerifyASN1(key, envelope.Digest(), envelope.Signatures[0].Sig) {
		return statement, spec.Errorf(spec.InvalidRequest, "the attestation is not signed by the workload that hands it in")
	}
	err = spec.Decode(envelope.Payload, &statement)
	if err == nil && (envelope.PayloadType != spec.InTotoPayload || statement.Type != spec.InTotoStatement || statement.PredicateType != spec.ScanPredicate) {
		err = spec.Errorf(spec.InvalidRequest, "the attestation is not an in-toto statement of the type %s", spec.ScanPredicate)
	}
	return statement, err
}

// accept refuses a statement that is about other bytes, is stale, or did not check enough.
func (o Options) accept(statement spec.ScanStatement, file spec.Attachment, now time.Time) error {
	scan, subjects := statement.Predicate, statement.Subject
	switch _, verdict := o.verdict(scan); {
	case len(subjects) != 1 || subjects[0].Name != file.ArtifactID || subjects[0].Digest["sha256"] != file.SHA256:
		return spec.Errorf(spec.InvalidRequest, "the attestation is about another file")
	case now.Sub(scan.ScannedAt).Abs() > maxStatementAge:
		return spec.Errorf(spec.Expired, "the scan is dated %s, and it is now %s", scan.ScannedAt.Format(time.RFC3339), now.Format(time.RFC3339))
	case scan.Rules < inspect.Rules:
		return spec.Errorf(spec.InvalidRequest, "the scanner has version %d of the rules, and this server needs %d; upgrade it", scan.Rules, inspect.Rules)
	case o.NeedsClamAV && scan.ClamAV == "" && verdict == "":
		return spec.Errorf(spec.InvalidRequest, "this server needs ClamAV's verdict; start the scanner with --clamav")
	}
	return nil
}

// gravest orders findings, so that a file is held for the worst.
var gravest = []spec.HoldReason{spec.FoundMalware, spec.FoundBomb, spec.FoundDisguise}

// verdict is the release policy. A finding that it does not know holds the file.
func (o Options) verdict(scan spec.Scan) (spec.FileState, spec.HoldReason) {
	var holding []spec.HoldReason
	for _, finding := range scan.Findings {
		if finding.Kind != spec.FoundTypeMismatch && !slices.Contains(o.Allow, finding.Kind) {
			holding = append(holding, finding.Kind)
		}
	}
	if len(holding) == 0 {
		return spec.FileReleased, ""
	}
	if worst := slices.IndexFunc(gravest, func(kind spec.HoldReason) bool { return slices.Contains(holding, kind) }); worst >= 0 {
		return spec.FileHeld, gravest[worst]
	}
	return spec.FileHeld, holding[0]
}

// fingerprint changes with whatever would change a verdict.
func (o Options) fingerprint() string {
	return fmt.Sprint(inspect.Rules, o.NeedsClamAV, slices.Sorted(slices.Values(o.Allow)))
}

// stale reports whether a file's verdict rests on an attestation that no longer stands.
func (s *Service) stale(ctx context.Context, f *file) (bool, error) {
	if f.Evidence == nil || f.damaged() {
		return false, nil
	}
	if f.Evidence.Settings != s.options.fingerprint() || s.ledger.Now().Sub(f.Evidence.Scan.ScannedAt) > attestationLifetime {
		return true, nil
	}
	return store.One(ctx, s.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM workloads WHERE id = $1 AND revoked_at > 0)`, f.Evidence.Workload)
}

// refresh puts a file that someone wants back in quarantine, if its attestation is stale.
func (s *Service) refresh(ctx context.Context, f *file) (*file, error) {
	if stale, err := s.stale(ctx, f); !stale {
		return f, err
	}
	return s.change(ctx, f.ArtifactID, byServer("file.quarantine"), func(tx *ledger.Tx, f *file) error {
		if stale, err := s.stale(tx.Context(), f); !stale {
			return cmp.Or(err, errMovedOn)
		}
		s.quarantine(f)
		return nil
	})
}
