package rotation

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

const (
	changedID = "keys"
	// In steps of [Service.Watch], which are a second apart.
	confirmEvery = 5
	followEvery  = 3600 // which is what retires an old token key
	// toleratedFailures in a row let a KMS change its leader without holding anything.
	toleratedFailures = 2
)

type watch struct {
	preparing sync.Mutex
	behind    atomic.Bool // the database may name generations that are not in use here
	lacking   atomic.Bool
	// The rest belongs to Watch.
	steps, failures int
	reported        spec.Code
}

// Notice is a ledger's observer. It follows a rotation before the next batch is signed, since a
// replica that was paused through one would otherwise sign with a key that verifiers refuse.
func (s *Service) Notice(commit ledger.Commit) {
	if (commit.Foreign || slices.Contains(commit.Changed, changedID)) && s.follow(context.Background()) != nil {
		s.behind.Store(true)
	}
}

// LacksKey reports whether another replica uses a domain key that is not in this one's file.
func (s *Service) LacksKey() bool { return s.lacking.Load() }

func (s *Service) follow(ctx context.Context) error {
	return s.Key.Follow(ctx, s.Ledger.DB(), s.Ledger.Now())
}

// Watch is a background step for every replica. It begins and ends a [spec.KeyHold], and logs each hold.
func (s *Service) Watch(ctx context.Context) (more bool, err error) {
	s.steps++
	cause := s.confirm(ctx)
	if errors.Is(cause, store.ErrUnavailable) || ctx.Err() != nil {
		return false, cause
	}
	if s.failures++; cause == nil {
		s.failures = 0
	}
	s.lacking.Store(errors.Is(cause, keys.ErrStaleFile))
	s.Ledger.HoldForKeys(s.failures > toleratedFailures || s.LacksKey())
	held := s.Ledger.Held()
	state := spec.CodeOf(held)
	switch {
	case state == s.reported:
	case held == nil:
		slog.Info("held work goes on", "was", s.reported)
	case state == spec.KeyHold:
		slog.Error("work is held", "state", state, "cause", cause)
	default:
		slog.Error("work is held", "state", state, "cause", held)
	}
	s.reported = state
	return false, nil
}

func (s *Service) confirm(ctx context.Context) error {
	if s.behind.Swap(false) || s.steps%followEvery == 0 {
		if err := s.follow(ctx); err != nil {
			s.behind.Store(true)
			return err
		}
	}
	if s.failures == 0 && s.steps%confirmEvery != 0 {
		return nil
	}
	// A plain file is read only to have its next key before another replica uses it.
	if err := s.Key.Reread(ctx); s.Key.InKMS() {
		return err
	}
	return nil
}
