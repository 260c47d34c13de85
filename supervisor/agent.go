package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"parley/clients/sdk"
	"parley/mls/member"
	"parley/spec"
	"parley/supervisor/queue"
	"parley/supervisor/tools"
)

const (
	presenceInterval = spec.PresenceLease / 3
	maxReconnectWait = 15 * time.Second
	// The inbox is pruned this often, and whenever it has grown by this much.
	pruneInterval, pruneBytes = time.Hour, queue.RetainBytes / 8
)

// agent is one agent at work.
type agent struct {
	queue.Agent
	inbox     queue.Inbox
	client    *sdk.Client // never retries: the turn's next step does
	keys      *member.Member
	log       *slog.Logger
	release   string
	proxies   func(context.Context) ([]tools.Proxy, error)
	workers   chan struct{}             // shared by all agents
	outsiders chan struct{}             // likewise
	served    *atomic.Pointer[[]string] // likewise
	poked     chan struct{}             // tells the dispatcher that a turn may have fallen due
	hinted    chan struct{}             // tells the clerk that a task may have changed
	pages     atomic.Int64              // how many have arrived

	storing   sync.Mutex  // held while a page is opened and stored; guards grown
	grown     int         // bytes received since the last pruning
	noneAside atomic.Bool // spares an idle agent the look for rooms that are set aside
}

func (s *supervisor) newAgent(p *profile, settings queue.Agent) (*agent, error) {
	client, keys, err := p.queue.Client(settings, sdk.Options{Program: "parley-supervisor/" + s.Release, RetryFor: sdk.NoRetry})
	return &agent{
		Agent: settings, inbox: p.queue.Inbox(settings.ID), client: client, keys: keys,
		log: s.Log.With("agent", settings.Handle+"@"+spec.DomainOf(settings.ID)), workers: s.workers, outsiders: s.outsiders, served: &s.served,
		poked: make(chan struct{}, 1), hinted: make(chan struct{}, 1), release: s.Release, proxies: p.queue.Proxies,
	}, err
}

func (a *agent) address() spec.Address { return a.client.Identity().Agent.Address() }

// places is how many of its mentions, and again of its tasks, an agent works on at once.
func (a *agent) places() int { return max(1, cap(a.workers)/2) }

func (a *agent) poke() { nudge(a.poked) }

// run works until ctx ends or the agent is revoked. A harness that is running
// outlasts a broken connection, so the dispatcher and the clerk do too.
func (a *agent) run(ctx context.Context) {
	defer a.keys.Close()
	stopPruning := start(ctx, func(ctx context.Context) { every(ctx, pruneInterval, a.prune) })
	d := &dispatcher{agent: a}
	stopDispatching := start(ctx, d.run)
	stopClerk := start(ctx, (&clerk{agent: a}).run)
	revoked := a.stayConnected(ctx, d)
	stopClerk()
	stopDispatching()
	stopPruning()
	if revoked {
		report(ctx, a.log, "cannot erase the inbox", a.inbox.Reset(ctx))
	}
}

func (a *agent) stayConnected(ctx context.Context, d *dispatcher) (revoked bool) {
	waits := &backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 1.5, MaxInterval: maxReconnectWait}
	for trouble := ""; ; {
		connected, err := a.receive(ctx, d)
		if ctx.Err() != nil {
			return false
		}
		if connected && errors.Is(err, sdk.ErrUnreachable) {
			waits.Reset()
		}
		if connected || err.Error() != trouble { // An outage is logged once.
			trouble = err.Error()
			a.log.Warn("not receiving", "cause", err)
			report(ctx, a.log, "cannot write the inbox", a.inbox.SetTrouble(ctx, trouble))
		}
		switch spec.CodeOf(err) {
		case spec.Revoked:
			return true
		case spec.InvalidCursor: // The server was restored from a backup.
			report(ctx, a.log, "cannot erase the inbox", a.inbox.Reset(ctx))
		}
		if sdk.Sleep(ctx, waits.NextBackOff()) != nil {
			return false
		}
	}
}

// receive stores what one connection delivers, and returns why that ended.
func (a *agent) receive(ctx context.Context, d *dispatcher) (connected bool, err error) {
	cursor, err := a.inbox.Cursor(ctx)
	if err != nil {
		return false, err
	}
	defer d.caughtUp.Store(false)
	options := sdk.SocketOptions{Since: cursor, GiveUpAfter: sdk.NoRetry, OnChanged: func(spec.RoomID) { a.hint() }}
	options.OnSync = func(page *spec.SyncPage) error {
		a.storing.Lock()
		defer a.storing.Unlock()
		err := a.open(ctx, page)
		if err == nil {
			err = a.store(ctx, page)
		}
		d.caughtUp.Store(err == nil && !page.More)
		a.poke()
		if slices.ContainsFunc(page.Events, func(e spec.Event) bool { return e.Type == spec.TaskFactEvent }) {
			a.hint()
		}
		return err
	}
	socket, err := a.client.WithKeys(nil).Connect(ctx, options)
	if err != nil {
		return false, err
	}
	defer socket.Close()
	if err := errors.Join(a.inbox.SetTrouble(ctx, ""), a.inbox.Hasten(ctx, time.Now())); err != nil {
		return false, err
	}
	a.log.Info("connected")
	a.poke()
	a.hint()
	defer start(ctx, func(ctx context.Context) { every(ctx, presenceInterval, func(context.Context) { socket.Present() }) })()
	defer start(ctx, func(ctx context.Context) { every(ctx, takeUpInterval, a.takeUp) })()
	select {
	case <-socket.Done():
		return true, socket.Err()
	case <-ctx.Done():
		return true, ctx.Err()
	}
}

func (a *agent) store(ctx context.Context, page *spec.SyncPage) error {
	a.pages.Add(1)
	if err := a.inbox.Store(ctx, page, time.Now()); err != nil {
		return err
	}
	for i := range page.Events {
		a.grown += queue.RowBytes + len(page.Events[i].Content)
	}
	if a.grown > pruneBytes {
		a.grown = 0
		a.prune(ctx)
	}
	return nil
}

var errBehind = errors.New("the inbox has yet to receive what may be a deletion")

// checkCurrent fails if the server has a deletion in a room that the inbox has
// not. A socket can seem to be open, and caught up, for a while after a sleep.
func (a *agent) checkCurrent(ctx context.Context, room spec.RoomID) error {
	cursor, err := a.inbox.Cursor(ctx)
	if err != nil {
		return err
	}
	page, err := sdk.Call(ctx, a.client.WithKeys(nil), spec.Sync, &spec.SyncQuery{Since: cursor})
	if refused(err) || page.More || slices.ContainsFunc(page.Events, func(e spec.Event) bool { return e.RoomID == room && e.Type == spec.MessageDelete }) {
		return errBehind // A refusal is of the cursor, and is the socket's to mend.
	}
	return err
}

func (a *agent) prune(ctx context.Context) {
	report(ctx, a.log, "cannot prune the inbox", a.inbox.Prune(ctx, time.Now(), queue.RetainBytes, queue.MaxTurns))
	a.poke()
}

// refused reports whether the server has judged a request itself, and would say
// the same again. Anything else is worth repeating.
func refused(err error) bool {
	switch spec.CodeOf(err) {
	case "", spec.Internal, spec.Unauthenticated, spec.InvalidProof, spec.TokenExpired, spec.Revoked:
		return false
	}
	return !sdk.Temporary(err)
}
