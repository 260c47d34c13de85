package artifact

import (
	"context"
	"io"
	"sync"
	"time"

	"parley/internal/identity/workloads"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

var errNotScanning = spec.Errorf(spec.NotFound, "no such file is waiting for this role's scan")

// awaitsScan is true of the files of the class $1 that a scanner may have.
var awaitsScan = `class = $1 AND state = 'scanning' AND NOT ` + isDeleted

// claims keeps two scanners from taking the same file. It is only an economy, so it
// lives in memory, and a restart offers every waiting file at once.
type claims struct {
	mu    sync.Mutex
	until map[spec.ArtifactID]time.Time
}

func (c *claims) current(now time.Time) (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, until := range c.until {
		if until.After(now) {
			ids = append(ids, string(id))
		} else {
			delete(c.until, id)
		}
	}
	return ids
}

func (c *claims) take(f *file, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.until[f.ArtifactID].After(now) {
		return false
	}
	if c.until == nil {
		c.until = map[spec.ArtifactID]time.Time{}
	}
	c.until[f.ArtifactID] = now.Add(15*time.Second + time.Duration(f.Size>>24)*time.Second)
	return true
}

func (c *claims) end(id spec.ArtifactID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.until, id)
}

// wakeScanners starts the roles that have work waiting.
func (s *Service) wakeScanners(ctx context.Context) error {
	for class, wake := range s.Scanners {
		waiting, err := store.One(ctx, s.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM artifacts WHERE `+awaitsScan+`)`, class)
		if err != nil {
			return err
		}
		if waiting {
			wake()
		}
	}
	return nil
}

// Scans is the files of one class, as the role that scans them may use them.
type Scans struct {
	service *Service
	class   spec.Class
}

// Scans returns the queue of a class.
func (s *Service) Scans(class spec.Class) Scans { return Scans{s, class} }

// Claim waits for a file to scan.
func (q Scans) Claim(ctx context.Context, _ *workloads.Caller, _ *spec.Empty) (claim spec.ScanClaim, err error) {
	s := q.service
	var next *file
	err = s.await(ctx, func() (bool, error) {
		now := s.ledger.Now()
		waiting, err := s.find(ctx, awaitsScan+` AND NOT (id = ANY($2)) LIMIT 8`, q.class, append(s.claims.current(now), ""))
		for _, f := range waiting {
			if s.claims.take(f, now) {
				next = f
				break
			}
		}
		return next != nil, err
	})
	if next == nil {
		return claim, err
	}
	claim.Job = &spec.ScanJob{Attachment: next.Attachment, RoomID: next.roomID}
	if q.class == spec.Restricted {
		claim.Job.Content = next.Message
	}
	return claim, nil
}

// Read writes a file that is waiting for its scan, once that is in the audit log.
func (q Scans) Read(ctx context.Context, caller *workloads.Caller, id spec.ArtifactID, open func(size int64) io.Writer) error {
	s := q.service
	var f *file
	err := s.ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
		if f, err = s.load(tx.Context(), id); err != nil {
			return err
		}
		if err := q.require(tx, f); err != nil {
			return err
		}
		tx.Record(f.describedIn(caller.Record("file.scan", "")))
		return nil
	})
	if err != nil {
		return err
	}
	return s.send(ctx, open(f.Size), f, 0, f.Size)
}

func (q Scans) require(tx *ledger.Tx, f *file) error {
	waiting, err := store.One(tx.Context(), q.service.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM artifacts WHERE id = $2 AND `+awaitsScan+`)`, q.class, f.ArtifactID)
	if err == nil && !waiting {
		return errNotScanning
	}
	return err
}

// Report takes a scanner's statement, and decides from it whether the file is released.
func (q Scans) Report(ctx context.Context, caller *workloads.Caller, in *spec.ScanReport) (spec.Empty, error) {
	s := q.service
	statement, err := openAttestation(&in.Body, caller.Thumbprint)
	if err != nil {
		return spec.Empty{}, err
	}
	_, err = s.change(ctx, in.Artifact, caller.Record("file.judge", ""), func(tx *ledger.Tx, f *file) error {
		if err := q.require(tx, f); err != nil {
			return err
		}
		if err := s.options.accept(statement, f.Attachment, tx.Now()); err != nil {
			return err
		}
		f.Evidence = &evidence{Attestation: in.Body, Scan: statement.Predicate, Workload: caller.ID, Settings: s.options.fingerprint()}
		f.become(s.options.verdict(statement.Predicate))
		return nil
	})
	if err == nil {
		s.claims.end(in.Artifact)
	}
	return spec.Empty{}, err
}
