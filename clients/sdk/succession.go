package sdk

import (
	"context"
	"crypto/ed25519"
	"errors"
	"time"

	"parley/spec"
)

// Succession returns the keys that the client has seen follow those that it pinned.
func (c *Client) Succession() spec.Succession { return c.succession() }

func (h *harness) succession() spec.Succession {
	if known := h.successors.Load(); known != nil {
		return *known
	}
	return nil
}

// Learn adds to the client's [Client.Succession], or refuses keys that do not follow from it.
func (c *Client) Learn(listed spec.Succession) error { return c.learn(listed) }

func (h *harness) learn(listed spec.Succession) error {
	h.learning.Lock()
	defer h.learning.Unlock()
	extended, err := h.succession().Extend(h.identity.Keys, listed)
	if err != nil {
		return unverified("%w for %s", err, h.identity.Domain)
	}
	h.successors.Store(&extended)
	return nil
}

// InForce checks that one of the home's signatures, which the pinned keys verify, is by a key that was not
// retired by some time. A key that is new to the client is looked up, and kept in its profile.
func (c *Client) InForce(ctx context.Context, purpose spec.KeyPurpose, signature []byte, at time.Time) error {
	const tries, pause = 5, 200 * time.Millisecond // The replica that answers may not be the one that signed.
	err := c.succession().InForce(purpose, signature, at)
	for try := 0; errors.Is(err, spec.ErrUnknownKey) && try < tries; try++ {
		if err := Sleep(ctx, time.Duration(try)*pause); err != nil {
			return err
		}
		if err := c.followKeys(ctx); err != nil {
			return err
		}
		err = c.succession().InForce(purpose, signature, at)
	}
	if err != nil {
		return unverified("%w", err)
	}
	return nil
}

func (c *Client) followKeys(ctx context.Context) error {
	server, err := Call(ctx, c, spec.GetServer, nil)
	if err == nil {
		err = c.learn(server.Succession)
	}
	if err == nil {
		_ = c.saveSuccession(ctx) // A send that was accepted must not fail for this. The next refresh saves them too.
	}
	return err
}

func (c *Client) saveSuccession(ctx context.Context) error {
	select {
	case c.refreshing <- struct{}{}:
		defer func() { <-c.refreshing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if c.dir == "" {
		return nil
	}
	unlock, err := lockProfile(ctx, c.dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := c.reloadTokens(); err != nil {
		return err
	}
	return c.writeProfile(c.dir, c.tokens.Load())
}

// serverTime is the present, by the home's clock.
func (c *Client) serverTime() time.Time { return time.Now().Add(c.ClockSkew()) }

// CheckpointInForce is [Client.InForce] for the home's latest checkpoint.
func (c *Client) CheckpointInForce(ctx context.Context, text string) error {
	return c.InForce(ctx, spec.AuditKey, spec.NoteSigner(text, c.identity.Domain), c.serverTime())
}

func (c *Client) openGuardReceipt(ctx context.Context, receipt spec.GuardReceipt) (spec.GuardStatement, error) {
	statement, err := receipt.Verify(c.identity.Keys)
	if err != nil {
		return statement, unverified("%w", err)
	}
	return statement, c.InForce(ctx, spec.LeaseKey, receipt.Signature, statement.Time)
}

// inForceFor is [Client.InForce] for a head of the home's, at the time of an envelope that leads to it.
func (c *Client) inForceFor(ctx context.Context, signature, envelope []byte) error {
	var at time.Time
	if len(c.succession()) > 0 || len(signature) > ed25519.SignatureSize { // Most domains have never rotated a key.
		if parsed, err := spec.ParseEnvelope(envelope); err == nil && parsed.Domain == c.identity.Domain {
			at = spec.TimeOf(parsed.TimeMS)
		}
	}
	return c.InForce(ctx, spec.ReceiptKey, signature, at)
}
