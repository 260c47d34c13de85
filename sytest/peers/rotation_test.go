package peers_test

import (
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

func TestALinkWorksAtEveryStepOfARotation(t *testing.T) {
	t.Parallel()
	domains := rig.MustFederate(t, rig.Mixed(2)...)
	for i, a := range domains {
		b := domains[1-i]
		mustWork := func() {
			t.Helper()
			require.NoError(t, testLink(t, a.MustAdmin(t), b.Name))
			require.NoError(t, testLink(t, b.MustAdmin(t), a.Name))
		}
		var own spec.PeerList
		for _, fate := range []rig.Fate{rig.Lose, rig.LoseAnswer, rig.Hold} {
			b.Inbound.Set(func(packet rig.Packet) rig.Fate {
				return map[bool]rig.Fate{true: fate, false: rig.Deliver}[packet.Operation == spec.RotatePartnerKey.Name]
			})
			own = rig.MustCall(t, a.MustAdmin(t), spec.RotateKey, &spec.WithBody[spec.Rotation]{Body: spec.Rotation{OverlapSeconds: 3600}})
			if peer := own.Peers[0]; !peer.KeyPending || len(peer.Warnings) != 1 {
				t.Errorf("with no acknowledgement, the link is %+v", peer)
			}
			mustWork()
		}
		a.Kill()
		b.Inbound.Heal()
		a.MustRestart(t)
		admin := a.MustAdmin(t)
		rig.Eventually(t, "the key is acknowledged", func() bool { return !rig.MustCall(t, admin, spec.GetPeer, &spec.OfPeer{Domain: b.Name}).KeyPending })
		if held := rig.MustCall(t, b.MustAdmin(t), spec.GetPeer, &spec.OfPeer{Domain: a.Name}).Fingerprint; held != own.Fingerprint {
			t.Errorf("%s holds %s, and %s has %s", b.Name, held, a.Name, own.Fingerprint)
		}
		mustWork()
	}
}

// successor returns the partner as it is with a new federation key.
func successor(t *testing.T, p *rig.Partner) *rig.Partner {
	next := rig.MustPartner(t, p.Card.Domain)
	next.Card.Keys, next.Host = p.Card.Keys, p.Host
	return next
}

func rotate(t *testing.T, sender, endorser, next *rig.Partner, overlap time.Duration) error {
	rotation := spec.KeyRotation{File: next.NewPeer().File, OverlapSeconds: int64(overlap.Seconds())}
	rotation.Endorsements = [][]byte{ed25519.Sign(endorser.FederationKey, rotation.Preimage())}
	_, err := rig.CallAs(t.Context(), sender, spec.RotatePartnerKey, &rotation)
	return err
}

func TestARotationChangesOnlyTheKey(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		h := startHost(t, db)
		first := h.link(t)
		before := h.show(t, first)
		second, stolen, renamed := successor(t, first), successor(t, first), successor(t, first)
		renamed.Card.Domain = h.link(t).Card.Domain
		rig.MustBeRefused(t, "no endorsement", rotate(t, first, second, second, 0), spec.BadSignature, "not endorsed")
		rig.MustBeRefused(t, "another domain's key", rotate(t, first, first, renamed, 0), spec.InvalidRequest, "only the federation key")
		rig.MustBeRefused(t, "new receipt keys", rotate(t, first, first, rig.MustPartner(t, first.Card.Domain), 0), spec.InvalidRequest, "only the federation key")
		rig.MustBeRefused(t, "no end of overlap", rotate(t, first, first, second, 1000*time.Hour), spec.InvalidRequest, "overlap")
		rig.MustBeRefused(t, "a key that was not taken", ping(t, second), spec.BadSignature, "on file")

		second.Card.ExpiresAt = second.Card.ExpiresAt.AddDate(1, 0, 0)
		for range 2 { // as after a lost answer
			require.NoError(t, rotate(t, first, first, second, time.Hour))
		}
		after := h.show(t, first)
		if after.Fingerprint != second.Card.Fingerprint() || after.Endpoint != before.Endpoint || !after.ExpiresAt.Equal(before.ExpiresAt) {
			t.Errorf("the link went from %+v to %+v", before, after)
		}
		if records := rig.MustAudit(t, h.admin, "peer.take_key"); len(records) != 1 || records[0].Details["previous_fingerprint"] != before.Fingerprint {
			t.Errorf("the audit log has %+v", records)
		}
		require.NoError(t, ping(t, second))
		require.NoError(t, ping(t, first))
		rig.MustBeRefused(t, "a successor of the old key", rotate(t, first, first, stolen, 0), spec.BadSignature, "not endorsed")

		third, fourth := successor(t, second), successor(t, second)
		require.NoError(t, rotate(t, second, second, third, time.Second))
		rig.MustBeRefused(t, "the key before the old one", ping(t, first), spec.BadSignature, "on file")
		rig.Eventually(t, "the overlap has ended", func() bool { return spec.CodeOf(ping(t, second)) == spec.BadSignature })
		require.NoError(t, rotate(t, third, third, fourth, 0))
		rig.MustBeRefused(t, "an old key with no overlap", ping(t, third), spec.BadSignature, "on file")
		require.NoError(t, ping(t, fourth))
	})
}
