package homeserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"parley/authority/compromise"
	"parley/authority/rotation"
	"parley/homeserver/api"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/spec"
)

func (s *Server) routeKeys() {
	s.rotation = &rotation.Service{
		Ledger: s.ledger, Directory: s.directory, Approvals: s.approvals, Key: s.storage.key, RotateFederationKey: s.peers.RotateAtOnce,
	}
	s.ledger.Observe(s.rotation.Notice)
	api.Handle(s.api, spec.ListKeys, s.rotation.List)
	api.Handle(s.api, spec.RotateDomainKey, s.rotation.Rotate)

	s.compromises = &compromise.Service{
		Ledger: s.ledger, Directory: s.directory, Approvals: s.approvals, Rooms: s.rooms, People: s.people,
		PartnerState: func(tx *ledger.Tx, domain string) (spec.PeerState, error) {
			peer, err := s.peers.Current(tx, domain)
			return peer.State, err
		},
	}
	api.Handle(s.api, spec.DeclareCompromise, s.compromises.Declare)
	api.Handle(s.api, spec.ListCompromises, s.compromises.List)
	api.Handle(s.api, spec.ListSuspects, s.compromises.Suspects)
	api.Handle(s.api, spec.Adjudicate, s.compromises.Adjudicate)
}

// awaitKey loads the domain key, and waits for as long as its KMS is away.
func (o Options) awaitKey(ctx context.Context) (*keys.Domain, error) {
	for try := 0; ; try++ {
		key, err := keys.Load(o.KeyPath())
		if !errors.Is(err, keys.ErrKMS) {
			return key, err
		} else if try%60 == 0 {
			slog.Error("the server waits to start", "state", spec.KeyHold, "cause", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// AcceptClock ends a [spec.ClockHold] that a clock which ran ahead has left behind, and returns by how much it had.
func AcceptClock(ctx context.Context, options Options) (ahead time.Duration, err error) {
	err = options.whileStopped(ctx, func(s *storage) error {
		if err := ledger.SettleDurability(ctx, s.db, options.Durability); err != nil {
			return err
		}
		l, err := ledger.Open(ctx, s.db, s.domain, s.key.Signer(spec.ReceiptKey), time.Now)
		if err == nil {
			ahead, err = l.AcceptClock(ctx)
		}
		return err
	})
	return ahead, err
}

// whileStopped opens the key and the database of a domain that exists, for an operator's command.
func (o Options) whileStopped(ctx context.Context, do func(*storage) error) (err error) {
	if _, err := os.Stat(o.sqlitePath()); o.Database == "" && err != nil {
		return fmt.Errorf("there is no database; give the server's own --data and --database: %w", err)
	}
	s := new(storage)
	if s.key, err = keys.Load(o.KeyPath()); err != nil {
		return fmt.Errorf("this needs the domain key: %w", err)
	}
	if s.lock, err = lockFolder(o.DataDir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if s.db, err = o.openDatabase(ctx); err != nil {
		return err
	}
	if s.domain, err = ledger.ReadDomain(ctx, s.db); err != nil {
		return fmt.Errorf("the database holds no domain: %w", err)
	}
	o.Demo = s.domain.Demo
	if err := s.check(o); err != nil {
		return err
	}
	return do(s)
}
