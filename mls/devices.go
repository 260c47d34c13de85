package mls

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

var manageDevice = policy.Question{Action: "device.manage", Own: true}

func scanDevice(row store.Row) (device spec.OfferedDevice, err error) {
	var credential []byte
	if err := row.Scan(&credential, &device.LastResort); err != nil {
		return device, err
	}
	err = json.Unmarshal(credential, &device.Credential)
	return device, err
}

func (s *Service) devicesOf(ctx context.Context, member spec.PersonID) ([]spec.OfferedDevice, error) {
	return store.List(ctx, s.db, scanDevice, `
		SELECT d.credential, d.last_resort FROM devices d CROSS JOIN harnesses h
		WHERE d.member = $1 AND h.id = d.harness AND h.revoked_at = 0 ORDER BY h.enrolled_at, d.id`, member)
}

// deviceOf returns "" for a harness that has not published.
func (s *Service) deviceOf(ctx context.Context, caller *identity.Caller) (spec.DeviceID, error) {
	id, err := store.One(ctx, s.db, store.Value[spec.DeviceID], `SELECT id FROM devices WHERE harness = $1`, caller.Harness.ID)
	if errors.Is(err, store.ErrNoRows) {
		return "", nil
	}
	return id, err
}

// checkDevice makes the checks that hold for a device of any domain.
func checkDevice(device *spec.OfferedDevice) error {
	c := &device.Credential
	switch isAgent := c.Address.IsAgent(); {
	case !c.Address.Valid() || spec.CheckName("", c.Name) != nil || len(c.SignatureKey) != ed25519.PublicKeySize,
		!slices.Contains([]spec.HarnessKind{spec.Browser, spec.CLI, spec.SDK, spec.Agent}, c.Kind) || isAgent != (c.Kind == spec.Agent):
		return spec.Errorf(spec.InvalidRequest, "the credential's address, name, kind or signature key is malformed")
	case isAgent != (c.Provider != "") || isAgent && !spec.ValidDomain(c.Provider):
		return spec.Errorf(spec.InvalidRequest, "an agent's credential names its provider's host or %s, and a person's names none", spec.LocalProvider)
	case !c.Signed():
		return spec.Errorf(spec.ForgedSender, "the credential is not signed by its harness's key")
	}
	return checkKeyPackage(device.LastResort)
}

func checkKeyPackage(keyPackage []byte) error {
	if len(keyPackage) == 0 || len(keyPackage) > spec.MaxKeyPackageBytes {
		return spec.Errorf(spec.InvalidRequest, "a KeyPackage is from 1 to %d bytes", spec.MaxKeyPackageBytes)
	}
	return nil
}

func checkPublication(caller *identity.Caller, offer *spec.Publication) error {
	c := &offer.Credential
	if err := checkDevice(&spec.OfferedDevice{Credential: *c, LastResort: offer.LastResort.Package}); err != nil {
		return err
	}
	key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), c.HarnessKey)
	if err != nil {
		return err
	}
	thumbprint, err := spec.Thumbprint(key)
	if err != nil {
		return err
	}
	if thumbprint != caller.Thumbprint || c.Address != caller.Member.Address() || c.Name != caller.HarnessName || c.Kind != caller.Harness.Kind {
		return spec.Errorf(spec.ForgedSender, "the credential's key, address, name or kind is not that of this harness")
	}
	for _, keyPackage := range offer.SingleUse {
		if err := errors.Join(checkKeyPackage(keyPackage.Package), spec.CheckKey(keyPackage.Ref)); err != nil {
			return err
		}
	}
	return nil
}

// Publish stores a harness's credential and KeyPackages.
func (s *Service) Publish(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.Publication]) (spec.Stock, error) {
	offer, id, replaced := &in.Body, in.Body.Credential.ID(), false
	if err := checkPublication(caller, offer); err != nil {
		return spec.Stock{}, err
	}
	err := s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.directory.Authorize(tx, caller, manageDevice)
		if err != nil {
			return err
		}
		stock, err := s.stock(tx.Context(), caller)
		if err != nil {
			return err
		}
		if replaced = stock.Device != id; replaced {
			tx.Write(`DELETE FROM key_packages WHERE device = $1`, stock.Device)
			tx.Changed(string(caller.Person.ID))
			stock.SingleUse = nil
		}
		offered := len(offer.SingleUse)
		for _, ref := range stock.SingleUse {
			if slices.Contains(offer.Withdraw, ref) {
				tx.Write(`DELETE FROM key_packages WHERE device = $1 AND ref = $2`, id, ref)
			} else {
				offered++
			}
		}
		if offered > spec.MaxKeyPackages {
			return spec.Errorf(spec.TooLarge, "a device can have %d KeyPackages on offer", spec.MaxKeyPackages)
		}
		record.Resource, record.Details = string(caller.Harness.ID), map[string]string{"device": string(id)}
		tx.Record(record)
		tx.Write(`INSERT INTO devices VALUES ($1, $2, $3, $4, $5) ON CONFLICT (harness) DO UPDATE SET id = $1, credential = $4, last_resort = $5`,
			id, caller.Harness.ID, caller.Member.PersonID, []byte(spec.MustEncode(&offer.Credential)), offer.LastResort.Package)
		for _, keyPackage := range offer.SingleUse {
			tx.Write(`INSERT INTO key_packages VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, id, keyPackage.Ref, keyPackage.Package)
		}
		return nil
	})
	if err != nil {
		return spec.Stock{}, err
	}
	if replaced {
		s.tellNow(ctx, caller.Member.PersonID)
	}
	return s.stock(ctx, caller)
}

// Stock lists what is left of a harness's single-use KeyPackages.
func (s *Service) Stock(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (spec.Stock, error) {
	if err := s.directory.Check(ctx, caller, manageDevice); err != nil {
		return spec.Stock{}, err
	}
	return s.stock(ctx, caller)
}

func (s *Service) stock(ctx context.Context, caller *identity.Caller) (stock spec.Stock, err error) {
	stock = spec.Stock{Address: caller.Member.Address(), Name: caller.HarnessName, Kind: caller.Harness.Kind}
	if stock.Device, err = s.deviceOf(ctx, caller); err == nil {
		stock.SingleUse, err = store.List(ctx, s.db, store.Value[string], `SELECT ref FROM key_packages WHERE device = $1 ORDER BY ref`, stock.Device)
	}
	return stock, err
}

// OwnDevices lists the devices that act as the caller does.
func (s *Service) OwnDevices(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (own spec.OwnDevices, err error) {
	if err := s.directory.Check(ctx, caller, manageDevice); err != nil {
		return own, err
	}
	own.Devices, err = s.devicesOf(ctx, caller.Member.PersonID)
	return own, err
}

// claim gives out a single-use KeyPackage of each of this domain's devices that has one.
// It is a command, so that no two claims are given the same.
func (s *Service) claim(ctx context.Context, record spec.AuditRecord, devices []spec.DeviceID) (claimed map[spec.DeviceID][]byte, err error) {
	if len(devices) == 0 {
		return map[spec.DeviceID][]byte{}, nil
	}
	record.Action, record.Allowed, record.Reason = "sealed.claim", true, "A member of the room is adding devices to its group."
	err = s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		claimed = map[spec.DeviceID][]byte{}
		tx.Record(record)
		return s.db.Each(tx.Context(), `
			SELECT device, ref, package FROM key_packages k
			WHERE device = ANY($1) AND ref = (SELECT min(ref) FROM key_packages WHERE device = k.device)`,
			[]any{store.Strings(devices)}, func(row store.Row) error {
				var device spec.DeviceID
				var keyPackage spec.KeyPackage
				err := row.Scan(&device, &keyPackage.Ref, &keyPackage.Package)
				claimed[device] = keyPackage.Package
				tx.Write(`DELETE FROM key_packages WHERE device = $1 AND ref = $2`, device, keyPackage.Ref)
				return err
			})
	})
	return claimed, err
}
