// Package ledger is the sequencer: the one way in which a domain's state changes.
//
// One goroutine takes whatever commands queued during the previous commit, lets
// each decide, and commits all their entries and writes in one transaction. It
// numbers the log, chains and signs each room's events, and finds repeated
// idempotency keys. It knows no event type and no policy.
package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"parley/internal/store"
	"parley/spec"
)

const (
	maxQueued       = 1024
	maxBatchEntries = 512
	maxBatchBytes   = 8 << 20
	// idlePoll is how soon an idle ledger notices another writer's entries if no wake-up arrives.
	idlePoll = time.Second
)

// ErrStopped is the outcome of a command that came too late to be decided.
var ErrStopped = spec.Errorf(spec.Unavailable, "the server is shutting down; retry shortly")

// Command is a request to change the domain's state.
type Command struct {
	// Once, from [OnceKey], makes the command's first entry unique, if that is an event.
	Once []byte
	// Decide runs on the sequencer's goroutine, and again if its batch is retried.
	// It may query but must not wait on anything else. An error refuses the command.
	Decide func(*Tx) error
	// Refused, if set, follows a Decide that refused. What it adds is committed with the denials.
	Refused func(*Tx, error)
	// Done runs once, on the same goroutine and in the order of submission. It
	// must not block. A nil error means that the command's entries are on disk.
	Done func(error)

	queuedAt time.Duration
}

// RepeatedError is the outcome of a command whose Once is already in the log.
type RepeatedError struct {
	Room, Seq int64
}

func (e *RepeatedError) Error() string { return "the idempotency key was used before" }

// Commit tells observers that the log has grown to Position.
type Commit struct {
	Position int64
	Entries  []*Entry
	Changed  []string
	// Elsewhere means that another replica made the entries. They then have no
	// link, signature, payload or Live, and may come from several of its commits.
	Elsewhere bool
	// Foreign means that too much was missed to say what: Entries and Changed are
	// empty, and anything may have changed.
	Foreign bool
}

// Ledger sequences a domain's commands.
type Ledger struct {
	db        *store.DB
	domain    Domain
	signer    spec.Signer
	now       func() time.Time
	observers []func(Commit)
	position  atomic.Int64
	last      atomic.Pointer[Landmark]
	holds     holds

	queue        chan *Command
	urgent       chan *Command
	held, oldest atomic.Int64 // for Queued and Waiting
	lastEvent    atomic.Int64 // its uptime, for Courtesy
	stopped      atomic.Bool  // halted is set
	stopping     chan struct{}
	entering     sync.RWMutex // held for reading while a command is being queued

	grown, askedWay chan struct{} // by other replicas

	// The rest belongs to the sequencer's goroutine.
	timeMS       int64
	heads        map[int64]Head
	caches       []forgetter
	halted       error
	lookUpBefore time.Time // until then, keys are looked up before deciding
}

// Open returns the ledger of db. It reads only the last entry.
func Open(ctx context.Context, db *store.DB, domain Domain, receiptKey spec.Signer, now func() time.Time) (*Ledger, error) {
	l := &Ledger{
		db: db, domain: domain, signer: receiptKey, now: now,
		queue: make(chan *Command, maxQueued), urgent: make(chan *Command, maxUrgent), stopping: make(chan struct{}), heads: map[int64]Head{},
		grown: make(chan struct{}, 1), askedWay: make(chan struct{}, 1),
	}
	l.joinCluster()
	_, err := l.reload(ctx)
	return l, err
}

// Domain returns the domain whose log this is.
func (l *Ledger) Domain() Domain { return l.domain }

// DB returns the database that holds the log.
func (l *Ledger) DB() *store.DB { return l.db }

// Now reads the domain's clock.
func (l *Ledger) Now() time.Time { return l.now() }

// Position returns the position of the last entry known to be committed.
func (l *Ledger) Position() int64 { return l.position.Load() }

// Observe has observer told of each commit, on the sequencer's goroutine,
// before any of its commands is done. Call it before [Ledger.Run].
func (l *Ledger) Observe(observer func(Commit)) { l.observers = append(l.observers, observer) }

// Submit queues a command, waiting for room. Done is called only if it returns nil.
func (l *Ledger) Submit(ctx context.Context, command *Command) error {
	if err := l.Held(); err != nil && !IsUrgent(ctx) {
		return err
	}
	l.entering.RLock()
	defer l.entering.RUnlock()
	select {
	case <-l.stopping:
		return ErrStopped
	default:
	}
	command.queuedAt = uptime()
	select {
	case l.laneOf(ctx) <- command:
		return nil
	case <-l.stopping:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Do runs a command and waits for its outcome.
func (l *Ledger) Do(ctx context.Context, decide func(*Tx) error) error {
	return l.DoOnce(ctx, nil, decide)
}

// DoOnce is [Ledger.Do] for a command with an idempotency key.
func (l *Ledger) DoOnce(ctx context.Context, once []byte, decide func(*Tx) error) error {
	outcome := make(chan error, 1)
	if err := l.Submit(ctx, &Command{Once: once, Decide: decide, Done: func(err error) { outcome <- err }}); err != nil {
		return err
	}
	return <-outcome
}

// Run sequences commands until ctx ends, then finishes those that are queued.
func (l *Ledger) Run(ctx context.Context) {
	work := context.WithoutCancel(ctx)
	var cluster sync.WaitGroup
	defer cluster.Wait()
	watching, stopWatching := context.WithCancel(work)
	defer stopWatching()
	cluster.Go(func() { l.db.Cluster.Run(watching) })
	poll := time.NewTicker(idlePoll)
	defer poll.Stop()
	for {
		select {
		case command := <-l.queue:
			l.sequence(work, take(l.queue, command))
		case command := <-l.urgent:
			l.sequenceUrgent(work, take(l.urgent, command))
		case <-l.grown:
			_, _ = l.catchUp(work) // The next poll reports any fault.
		case <-poll.C:
			if _, err := l.catchUp(work); err != nil && !errors.Is(err, store.ErrNoStandby) {
				slog.Warn("cannot read the log's head", "error", err)
			}
		case <-ctx.Done():
			close(l.stopping)
			l.entering.Lock()
			defer l.entering.Unlock()
			l.sequenceUrgent(work, take(l.urgent))
			l.sequence(work, take(l.queue))
			return
		}
	}
}

// reload is both start-up and recovery: if the database is ahead, memory is
// dropped, and reloads as commands need it.
func (l *Ledger) reload(ctx context.Context) (moved bool, err error) {
	var position, timeMS int64
	var last []byte
	err = l.db.Each(ctx, `SELECT position, time, `+landmarkColumn+` FROM log ORDER BY position DESC LIMIT 1`, nil, func(row store.Row) error {
		return row.Scan(&position, &timeMS, &last)
	})
	switch known := l.Position(); {
	case err != nil || position == known:
		return false, err
	case position < known:
		// Writing on would leave a gap, and sign seqs that were signed before.
		l.halted = errors.Join(store.ErrUnavailable, fmt.Errorf("the log ends at %d, but %d was committed: the database has lost entries", position, known))
		l.stopped.Store(true)
		return false, l.halted
	}
	clear(l.heads)
	for _, cache := range l.caches {
		cache.forgetAll()
	}
	l.timeMS = timeMS
	l.last.Store(&Landmark{position, sha256.Sum256(last)})
	l.publish(Commit{Position: position, Foreign: true})
	return true, nil
}

func (l *Ledger) publish(commit Commit) {
	if len(commit.Entries) > 0 {
		l.last.Store(commit.Entries[len(commit.Entries)-1].landmark())
	}
	if slices.ContainsFunc(commit.Entries, func(e *Entry) bool { return e.Room != 0 }) {
		l.lastEvent.Store(int64(uptime()))
	}
	l.position.Store(commit.Position)
	l.holds.loggedMS.Store(l.timeMS)
	for _, observer := range l.observers {
		observer(commit)
	}
}
