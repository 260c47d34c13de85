// Package legal decides what is kept and what is handed over: retention, holds,
// and exports that can be checked offline.
//
// It reads rooms only through a [roomserver.HeldView], and erases nothing itself:
// retention hides, and the purge erases whatever no hold covers. Administrators
// read the audit log and can be custodians, so its records here hold only salted
// digests; each matter's chain of custody opens them.
package legal

import (
	"context"
	_ "embed"
	"io"

	"github.com/go-json-experiment/json"

	"parley/artifact/objects"
	"parley/authority/effect"
	"parley/authority/lease"
	"parley/internal/audit"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/legal/bundle"
	"parley/roomserver"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of matters, holds, exports and retention.
var Schema = store.Migration{Name: "legal/1", SQL: schema}

const (
	custodySalts keys.Purpose = "custody-salts"
	exportParts  keys.Purpose = "export-parts"
)

// Files is the domain's files, whatever their state.
type Files interface {
	Stat(ctx context.Context, id spec.ArtifactID) (spec.FileState, error)
	Copy(ctx context.Context, w io.Writer, id spec.ArtifactID) error
	Count(ctx context.Context, room, firstSeq, lastSeq int64) (int64, error)
}

// Opener sets Opened in those of an encrypted room's entries that it can. The
// export has been approved, and a hold covers them. After an error the export waits.
type Opener func(ctx context.Context, export *spec.Export, room spec.RoomID, entries []*bundle.Entry) error

// Service is the legal functions of one domain. Fill in its exported fields, then call [Service.Attach].
type Service struct {
	Ledger    *ledger.Ledger
	Directory *identity.Directory
	Approvals *approval.Service
	Audit     *audit.Service
	Rooms     *roomserver.Service
	Key       *keys.Domain
	Files     Files
	Objects   objects.Store
	Leases    *lease.Service
	Effects   *effect.Service
	// Enclave opens restricted rooms, and Archives finds the devices that can open a sealed one.
	Enclave  Opener
	Archives func(context.Context, spec.RoomID) ([]spec.HarnessID, error)
	// PartnerKeys returns another domain's keys, or none if it has never been a partner.
	PartnerKeys func(ctx context.Context, domain string) (spec.Keyring, error)
	// Admit refuses while the audit log is too far behind its witnesses.
	Admit  func(context.Context) error
	Origin string

	db         *store.DB
	active     *ledger.Cache[[]roomserver.Hold]
	leasePurge leasePurge
}

// Attach makes rooms respect holds and declare their retention. Call it before the ledger runs.
func (s *Service) Attach() {
	s.db, s.active = s.Ledger.DB(), ledger.NewCache[[]roomserver.Hold](s.Ledger)
	s.leasePurge.startOver = ledger.NewChore(s.Ledger, allHolds)
	s.Rooms.Respect(s.activeHolds)
	s.Rooms.AddPart(roomserver.Part{Name: "retention", Live: true, Read: s.declareRetention, Adopt: s.adoptRetention})
}

var reading = policy.Question{Action: policy.ReadMatters}

// scanJSON scans a row whose first column is JSON.
func scanJSON(row store.Row, first any, rest ...any) error {
	var data []byte
	if err := row.Scan(append([]any{&data}, rest...)...); err != nil {
		return err
	}
	return json.Unmarshal(data, first)
}
