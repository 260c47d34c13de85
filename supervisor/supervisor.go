// Package supervisor is the daemon that takes part in rooms for a machine's agents.
//
// It holds their keys, stores what they receive, and runs a harness in a sandbox
// for each mention that the server grants a turn. Nothing that matters is only in
// memory, so starting and recovering from a crash are the same thing.
//
// One goroutine, in [Run], starts and stops profiles and agents. An agent has one
// that receives, one that dispatches turns, a clerk for its tasks, and one for each
// turn or task that is taking a step.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"parley/spec"
	"parley/supervisor/broker"
	"parley/supervisor/foreground"
	"parley/supervisor/queue"
	"parley/supervisor/sandbox"
	"parley/supervisor/update"
)

// DefaultWorkers is how many harnesses run at once. One agent gets at most half.
const DefaultWorkers = 8

// reviewInterval is how often a profile or agent that could not be started is tried again.
const reviewInterval = 30 * time.Second

// Options describe a supervisor.
type Options struct {
	Profile string // an absolute path
	update.Program
	Workers int
	Log     *slog.Logger
	// Ready is called once, when the profiles' local sockets listen. Servers may be down.
	Ready func()
}

type supervisor struct {
	Options
	workers   chan struct{} // holds a token for each running harness
	outsiders chan struct{} // and one more for each that answers an outsider
	bells     *fsnotify.Watcher
	profiles  map[string]*profile
	updates   updates
	served    atomic.Pointer[[]string] // the profiles' folders, for turns to keep out of their sandboxes
}

// profile is a profile that is being served.
type profile struct {
	queue   *queue.Queue
	log     *slog.Logger
	release func() error
	stopIPC func()
	agents  map[spec.HarnessID]func() // each stops one
}

// Run serves a profile, and those attached to it, until ctx ends or with [ErrUpdated].
func Run(ctx context.Context, options Options) (err error) {
	options.Workers = cmp.Or(options.Workers, DefaultWorkers)
	s := &supervisor{Options: options, workers: make(chan struct{}, options.Workers), outsiders: make(chan struct{}, max(1, options.Workers/2)), profiles: map[string]*profile{}}
	if s.bells, err = fsnotify.NewWatcher(); err != nil {
		return err
	}
	defer s.bells.Close()
	defer func() {
		for dir := range s.profiles {
			s.close(dir)
		}
	}()
	if err := s.open(ctx, s.Profile); err != nil {
		return err
	}
	report(ctx, s.Log, "cannot remove what interrupted turns left behind", broker.Sweep())
	if err := sandbox.Check(ctx); err != nil {
		s.Log.Warn("there is no sandbox, so no harness will run, and each mention gets a notice", "cause", err)
	}
	s.review(ctx)
	s.Ready()
	s.updates.done = make(chan struct{}, 1)
	for tick := time.Tick(reviewInterval); !s.reviewUpdates(ctx); s.review(ctx) {
		select {
		case <-s.updates.done:
			s.updates.running = false
		case <-s.bells.Events:
		case err := <-s.bells.Errors: // The review makes up for it.
			report(ctx, s.Log, "a change may have gone unheard", err)
		case <-tick:
		case <-ctx.Done():
			return nil
		}
	}
	s.Log.Info("restarting, since the program was updated")
	return ErrUpdated
}

// review makes what runs agree with what is stored.
func (s *supervisor) review(ctx context.Context) {
	attached, err := s.profiles[s.Profile].queue.Attached(ctx)
	if err != nil {
		report(ctx, s.Log, "cannot read the attached profiles", err)
		return
	}
	s.served.Store(new(append([]string{s.Profile}, attached...)))
	for dir := range s.profiles {
		if dir != s.Profile && !slices.Contains(attached, dir) {
			s.close(dir)
		}
	}
	for _, dir := range attached {
		if s.profiles[dir] == nil && queue.Exists(dir) { // One that was deleted is not made again.
			report(ctx, s.Log, "cannot serve an attached profile", s.open(ctx, dir))
		}
	}
	for _, p := range s.profiles {
		report(ctx, p.log, "cannot start an agent", s.reviewAgents(ctx, p))
	}
}

func (s *supervisor) reviewAgents(ctx context.Context, p *profile) error {
	wanted, err := p.queue.Agents(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(p.agents, func(id spec.HarnessID, stop func()) bool {
		gone := !slices.ContainsFunc(wanted, func(a queue.Agent) bool { return a.HarnessID == id })
		if gone {
			stop()
		}
		return gone
	})
	for _, settings := range wanted {
		if p.agents[settings.HarnessID] == nil {
			a, failed := s.newAgent(p, settings)
			if err = errors.Join(err, failed); failed == nil {
				p.agents[settings.HarnessID] = start(ctx, a.run)
			}
		}
	}
	return err
}

func (s *supervisor) open(ctx context.Context, dir string) (err error) {
	p := &profile{log: s.Log.With("profile", dir), release: func() error { return nil }, stopIPC: func() {}, agents: map[spec.HarnessID]func(){}}
	if p.queue, err = queue.Open(dir); err != nil {
		return err
	}
	s.profiles[dir] = p
	defer func() {
		if err != nil {
			s.close(dir)
		}
	}()
	release, err := p.queue.Claim(ctx, queue.Holder{PID: os.Getpid(), Profile: s.Profile, Release: s.Release, StartedAt: time.Now()})
	if err != nil {
		return err
	}
	p.release = release
	if err := s.bells.Add(p.queue.Bell()); err != nil {
		return err
	}
	local, err := foreground.Listen(dir, p.queue, p.log)
	if err != nil {
		return err
	}
	p.stopIPC = start(ctx, func(ctx context.Context) { report(ctx, p.log, "the local socket failed", local.Serve(ctx)) })
	p.log.Info("serving", "custody", p.queue.Custody())
	return nil
}

func (s *supervisor) close(dir string) {
	p := s.profiles[dir]
	delete(s.profiles, dir)
	p.stopIPC()
	for _, stop := range p.agents {
		stop()
	}
	_ = s.bells.Remove(p.queue.Bell()) // It may not have been added.
	report(context.Background(), p.log, "cannot close the profile", errors.Join(p.queue.Close(), p.release()))
}
