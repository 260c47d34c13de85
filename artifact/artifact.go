// Package artifact keeps the files that messages carry.
//
// The database and the object store share no transaction, so a file is accepted in
// stages, each of which is durable before the next begins:
//
//	reserve → put parts → verify → commit, with its message → scan → release
//
// A crash between any two leaves a private upload that can be resumed, or a file in
// quarantine. Nothing is shared between two files, so an upload can tell nothing of
// another with the same bytes.
package artifact

import (
	"context"
	_ "embed"
	"slices"

	"golang.org/x/sync/singleflight"

	"parley/artifact/objects"
	"parley/internal/fair"
	"parley/internal/identity"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/longpoll"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of files.
var Schema = store.Migration{Name: "artifact/1", SQL: schema}

const (
	uploadAction   policy.Action = "file.upload"
	downloadAction policy.Action = "file.download"
)

// Options is a domain's settings for files.
type Options struct {
	MaxBytes int64
	// The quotas are in bytes.
	PersonQuota, PartnerQuota, DomainQuota int64
	// Allow lists the findings in spite of which a file is released.
	Allow []spec.HoldReason
	// NeedsClamAV refuses a scan that did not look for malware.
	NeedsClamAV bool
}

// Service is the files of one domain. Set its exported fields before the ledger runs.
type Service struct {
	// Scanners starts the role that scans each class. It must not block.
	Scanners map[spec.Class]func()
	// Fetch asks a partner for a part of a file.
	Fetch func(ctx context.Context, domain string, asked *spec.PartQuery) (spec.PartAnswer, error)
	// Lent reports whether an agent may read, as its owner would, a file that came in a message.
	Lent func(ctx context.Context, agent *identity.Caller, id spec.ArtifactID, message spec.EventID) (bool, error)

	options  Options
	db       *store.DB
	ledger   *ledger.Ledger
	rooms    *roomserver.Service
	objects  objects.Store
	wrapping *keys.Wrapper
	tickets  *keys.Opaque

	transfers fair.Slots // bounds the parts that one person keeps in memory
	verifying singleflight.Group
	claims    claims
	waiters   longpoll.Waiters
	due       chan struct{}
	stopped   chan struct{}
}

// New returns a service that ties the files of rooms to their messages.
func New(l *ledger.Ledger, rooms *roomserver.Service, key *keys.Domain, store objects.Store, options Options) *Service {
	s := &Service{
		Scanners: map[spec.Class]func(){}, options: options, db: l.DB(), ledger: l, rooms: rooms, objects: store,
		wrapping: key.Wrapper(keys.FileWrapping), tickets: key.Opaque(keys.FileTickets, l.Domain().Incarnation),
		due: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	s.joinMessages()
	l.Observe(func(commit ledger.Commit) {
		if commit.Foreign || slices.Contains(commit.Changed, anyFile) {
			s.waiters.Wake(anyFile)
			s.nudge()
		}
	})
	return s
}

// anyFile is what a command names as changed when it changes a file.
const anyFile = "files"

// Drain ends the requests that are waiting.
func (s *Service) Drain() { close(s.stopped) }

// await calls look after each change to any file, until it is done or the wait is over.
func (s *Service) await(ctx context.Context, look func() (done bool, err error)) error {
	return s.waiters.Await(ctx, s.stopped, spec.MaxFileWait, func(w *longpoll.Waiter) (bool, error) {
		w.Watch(anyFile)
		return look()
	})
}
